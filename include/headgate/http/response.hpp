#pragma once

#include <cstdint>
#include <string_view>

#include "headgate/http/body.hpp"
#include "headgate/http/request.hpp"

namespace headgate::http {

struct ResponseHead {
  uint32_t size = 0;        ///< In bytes, with the empty line that ends it.
  uint32_t fields_end = 0;  ///< Where that empty line starts.
  uint16_t status = 0;
  Body body;  ///< None after HEAD and for 1xx, 204 and 304 (RFC 9112 §6.3).
};

/// Reads only what framing needs, since it runs on every response.
Scan scan_response(std::string_view bytes, bool answers_head, ResponseHead& head);

/// Whether a whole head, of either kind, has a field of this name, in any letter case.
bool has_field(std::string_view head, std::string_view name);

}  // namespace headgate::http
