#pragma once

#include <cstdint>
#include <string_view>

#include "headgate/http/body.hpp"

namespace headgate::http {

/// A request head, as views into the bytes that were scanned.
struct RequestHead {
  std::string_view method;
  std::string_view target;  ///< As sent.
  std::string_view host;    ///< From an absolute target or else Host; as sent, without the port.
  uint32_t size = 0;        ///< In bytes, with any empty lines before it and the one that ends it.
  Body body;                ///< Ready to skip the body that follows.
  bool is_head = false;
  bool is_connect = false;
  bool wants_upgrade = false;  ///< It has an Upgrade field.
  bool expects_continue = false;
  bool keeps_alive = false;  ///< HTTP/1.1 without "Connection: close".
};

enum class Scan : uint8_t {
  complete,
  incomplete,  ///< What there is could still become a head.
  malformed,   ///< Also ambiguous framing. Never for a request that nginx serves.
  http2,       ///< The first line of the HTTP/2 preface.
};

/// Reads the head at the start of `bytes`, in place. Reads nothing outside `bytes`.
Scan scan_request(std::string_view bytes, RequestHead& head);

/// Whether a segment met in the middle of a stream could begin a request: any empty lines, then a
/// plausible method and a space, or as much of that as there is.
bool may_start_request(std::string_view bytes);

}  // namespace headgate::http
