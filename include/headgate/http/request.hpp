#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "headgate/http/body.hpp"

namespace headgate::http {

/// Where a head's field lines start, as offsets from `base`. Read it through fields.hpp.
struct FieldIndex {
  /// Lines past this many, or past 64 KiB, are found by reading on from the last indexed one.
  static constexpr unsigned capacity = 47;

  const char* base = nullptr;
  uint32_t end = 0;    ///< Of the last field line.
  uint32_t count = 0;  ///< Lines indexed. Line i runs from starts[i] to starts[i + 1].
  std::array<uint16_t, capacity + 1> starts{};
  /// tags[i + 1] is tag_of() line i. With them, a look-up reads few lines but the one it wants.
  std::array<uint8_t, capacity + 2> tags{};

  /// The low five bits, which are all that count, are the same in either letter case.
  static constexpr uint8_t tag_of(const char* line) { return line[0] + line[2]; }
  static constexpr uint8_t tag_bits = 0x1f;
};

/// A request head, as views into the bytes that were scanned. A complete scan sets every member,
/// so keep one and reuse it; after any other result the members mean nothing.
struct RequestHead {
  std::string_view method;
  std::string_view target;  ///< As sent.
  std::string_view path;    ///< The target's path as sent, or "/" if it has none. See target.hpp.
  /// From an absolute target or else Host; in the case sent, without the port or a trailing dot.
  /// An IPv6 literal keeps its brackets.
  std::string_view host;
  Body body;          ///< Ready to skip the body that follows.
  uint32_t size = 0;  ///< In bytes, with any empty lines before it and the one that ends it.
  bool is_head = false;
  bool is_connect = false;
  bool wants_upgrade = false;  ///< It has an Upgrade field.
  bool expects_continue = false;
  bool keeps_alive = false;    ///< HTTP/1.1 without "Connection: close".
  bool path_is_normal = true;  ///< `path` has no "%", "//" or "/.".
  bool host_is_lower = true;   ///< `host` has no capital letter.
  FieldIndex fields;
};

enum class Scan : uint8_t {
  complete,
  incomplete,  ///< What there is could still become a head.
  malformed,   ///< Also ambiguous framing. Never for a request that nginx serves.
  http2,       ///< The first line of the HTTP/2 preface.
};

/// Reads the head at the start of `bytes`, in place. Reads nothing outside `bytes`, which
/// must be under 4 GiB.
Scan scan_request(std::string_view bytes, RequestHead& head);

/// Whether a segment met in the middle of a stream could begin a request: any empty lines, then a
/// plausible method and a space, or as much of that as there is.
bool may_start_request(std::string_view bytes);

}  // namespace headgate::http
