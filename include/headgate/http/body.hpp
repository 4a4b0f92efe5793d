#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace headgate::http {

/// Where a stream stands within a body. A body is runs of data, which need not be read, and for
/// chunks the framing between them, which must. Eight bytes; all zero means no body is left.
class Body {
 public:
  static Body of_length(uint64_t bytes);  ///< Saturates at 2^56 - 1.
  static Body chunked();
  static Body until_close();

  [[nodiscard]] bool done() const;
  [[nodiscard]] bool is_chunked() const;

  /// Bytes of data that come next. Zero, when not done, means that framing comes next.
  [[nodiscard]] uint64_t data_left() const;
  void skip_data(uint64_t bytes);  ///< At most data_left().

  /// Reads chunk framing and trailers, cut anywhere, until data or the body's end comes next.
  /// Returns the bytes read, or nothing if they are malformed.
  std::optional<size_t> read_framing(std::string_view bytes);

 private:
  uint64_t left_ : 56 = 0;
  uint64_t state_ : 8 = 0;
};

}  // namespace headgate::http
