#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace headgate::http {

/// Finds the requests that directly follow another, in a stream that is joined at an unknown place.
///
/// There a request cannot be told from text in an upload. But a server reads each request from
/// where the last one ended, and stops at anything else. So the watch takes every line that ends in
/// an HTTP version for the start of a message, and notes each place where that could end. If no
/// request line passes at such a boundary, the server gets two requests at most: the one that was
/// under way, and the next.
///
/// Where servers differ, it assumes a boundary. Any bytes are a valid state, so it can be saved.
class PipelineWatch {
 public:
  /// Returns how many bytes it has read. It stops early at a boundary, and for good before the line
  /// feed of a request line that began at one.
  size_t read(std::string_view bytes);
  /// For a whole head that is accounted for, and so may begin at a boundary. False if another
  /// request could begin inside it.
  bool read_judged(std::string_view head);

  /// Whether a message could have ended here, or before the empty lines that lead here.
  [[nodiscard]] bool at_boundary() const { return has(boundary); }

 private:
  enum Flag : uint8_t {
    boundary = 1,
    in_head = 2,     ///< Or in a chunked body's trailers.
    bodiless = 4,    ///< A message could end with this head.
    chunked = 8,     ///< A chunked body could be under way, from now on.
    anywhere = 16,   ///< A body has an end that cannot be worked out.
    in_method = 32,  ///< This line has had a boundary, and only a token since.
    follows = 64,    ///< This line has had a boundary, a token and a space.
    is_get = 128,    ///< And the token was GET, which needs no version in HTTP/0.9.
  };

  [[nodiscard]] bool has(unsigned flags) const { return (flags_ & flags) != 0; }
  void set(unsigned flags, bool on = true) { flags_ = on ? flags_ | flags : flags_ & ~flags; }

  void add_to_line(std::string_view piece);
  void read_method(std::string_view piece);
  bool end_line();
  void read_field(std::string_view line, bool is_whole);
  void end_head();
  void advance(size_t bytes);

  std::array<uint64_t, 8> bytes_to_ends_{};  ///< Of bodies with a Content-Length. Zero is unused.
  uint64_t length_ = 0;                      ///< This head's.
  uint64_t line_tail_ = 0;  ///< Its last bytes, leaving out digits, dots and white space.
  uint32_t method_tail_ = 0;
  std::array<char, 42> line_{};  ///< Its first bytes.
  uint8_t line_size_ = 0;
  uint8_t flags_ = 0;
};

}  // namespace headgate::http
