#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "headgate/base/address.hpp"
#include "headgate/http/request.hpp"

namespace headgate::http {

struct ProxyHeader {
  uint32_t size = 0;  ///< When incomplete: the least size at which another scan can say more.
  std::optional<base::Address> client;  ///< None for LOCAL, UNKNOWN and other address families.
};

/// Reads a PROXY header of version 1 or 2 at the start of `bytes`.
Scan scan_proxy_header(std::string_view bytes, ProxyHeader& header);

}  // namespace headgate::http
