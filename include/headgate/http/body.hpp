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
  static constexpr uint64_t max_run_bytes = (1ULL << 56) - 1;

  constexpr Body() = default;

  /// Saturates at max_run_bytes.
  static constexpr Body of_length(uint64_t bytes) {
    return {State::plain, bytes < max_run_bytes ? bytes : max_run_bytes};
  }
  static constexpr Body chunked() { return {State::size_start, 0}; }
  static constexpr Body until_close() { return {State::until_close, max_run_bytes}; }

  [[nodiscard]] constexpr bool done() const { return bits_ == 0; }
  [[nodiscard]] constexpr bool is_chunked() const { return state() >= State::size_start; }
  [[nodiscard]] constexpr bool is_until_close() const { return state() == State::until_close; }

  /// Bytes of data that come next. Zero, when not done, means that framing comes next.
  [[nodiscard]] constexpr uint64_t data_left() const {
    return state() >= State::size ? 0 : count();
  }
  /// At most data_left().
  constexpr void skip_data(uint64_t bytes) { bits_ -= bytes; }

  /// Reads chunk framing and trailers, cut anywhere, until data or the body's end comes next.
  /// Returns the bytes read, or nothing if they are malformed.
  std::optional<size_t> read_framing(std::string_view bytes);

  friend constexpr bool operator==(Body, Body) = default;

 private:
  enum class State : uint8_t {
    plain,
    until_close,
    size_start,
    data,  // With a count of zero, the line end after a chunk comes next.
    data_cr,
    trailer_start,
    trailer,
    trailer_cr,
    last_cr,
    // From here on the count is a chunk size whose line has not ended.
    size,
    extension,
    size_cr,
  };

  constexpr Body(State state, uint64_t count) : bits_(static_cast<uint64_t>(state) << 56 | count) {}

  [[nodiscard]] constexpr State state() const { return static_cast<State>(bits_ >> 56); }
  [[nodiscard]] constexpr uint64_t count() const { return bits_ & max_run_bytes; }
  [[nodiscard]] std::optional<Body> after(char byte) const;

  uint64_t bits_ = 0;  // The state in the top byte, and a count of bytes below it.
};

}  // namespace headgate::http
