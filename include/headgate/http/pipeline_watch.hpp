#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "headgate/http/body.hpp"

namespace headgate::http {

/// Finds the requests that directly follow another, in a stream that is joined at an unknown place.
///
/// There a request cannot be told from text in an upload. But a server reads each request from
/// where the last one ended, and stops at anything else. So the watch takes every line that ends as
/// a request line does for the start of a message, and notes each place where that could end. If no
/// request line passes at such a boundary, the server gets two requests at most: the one that was
/// under way, and the next.
///
/// Where servers differ, it assumes a boundary. Any bytes are a valid state, so it can be saved.
class PipelineWatch {
 public:
  /// Returns how many bytes it has read. It stops early at a boundary, and for good before the line
  /// feed of a request line that began at one.
  size_t read(std::string_view bytes);
  /// For a whole head, from its request line on, that is accounted for and so may begin at a
  /// boundary. False if another request could begin inside it.
  bool read_judged(std::string_view head);

  /// Whether a message could have ended here, or before the empty lines that lead here.
  [[nodiscard]] bool at_boundary() const { return has(boundary); }

 private:
  enum Flag : uint8_t {
    boundary = 1,
    in_head = 2,
    bodiless = 4,  ///< A message could end with this head.
    chunked = 8,
    length_may_fold = 16,  ///< The last line was a Content-Length without a value.
    versionless = 32,      ///< The request line had no version, as a line of binary data may seem.
    of_head = in_head | bodiless | chunked | length_may_fold | versionless,
    in_method = 64,  ///< This line has had a boundary, and only a token since.
    follows = 128,   ///< This line could be a request that began at a boundary.
  };

  /// A line's last word so far.
  struct Word {
    void add(char byte);
    [[nodiscard]] bool is_version() const;
    [[nodiscard]] bool is_target() const { return follows_method && may_be_target; }

    uint64_t letters = 0;  ///< Its last bytes, leaving out digits and dots.
    uint8_t capitals = 0;  ///< At its end.
    uint8_t is_open = false;
    uint8_t follows_method = false;
    uint8_t may_be_target = false;
  };

  [[nodiscard]] bool has(unsigned flags) const { return (flags_ & flags) != 0; }
  void set(unsigned flags, bool on = true) { flags_ = on ? flags_ | flags : flags_ & ~flags; }

  void add_to_line(std::string_view piece);
  bool end_line();
  void read_field(std::string_view line, bool is_whole);
  uint64_t read_length(std::string_view value, bool is_whole);
  void end_head();
  void follow(Body body);
  void expect_an_end_within(uint64_t from, uint64_t to);
  [[nodiscard]] size_t next_step(size_t most) const;
  void advance(std::string_view step);

  std::array<Body, 8> bodies_{};
  // Bodies that have no place above end between these two distances from here.
  uint64_t vague_from_ = 0;
  uint64_t vague_to_ = 0;
  uint64_t length_ = 0;  ///< This head's.
  Word word_;
  std::array<char, 46> line_{};  ///< Its first bytes.
  uint8_t line_size_ = 0;
  uint8_t flags_ = 0;
};

}  // namespace headgate::http
