#include "headgate/http/proxy_protocol.hpp"

#include "headgate/base/bytes.hpp"
#include "text.hpp"

// "The PROXY protocol, Versions 1 & 2", by HAProxy Technologies.
namespace headgate::http {
namespace {

constexpr std::string_view proxy_v1_signature = "PROXY ";
constexpr std::string_view proxy_v2_signature{"\r\n\r\n\0\r\nQUIT\n", 12};
constexpr size_t proxy_v1_most_bytes = 107;
constexpr size_t proxy_v2_fixed_bytes = 16;

bool could_start_with(std::string_view bytes, std::string_view signature) {
  return signature.starts_with(bytes.substr(0, signature.size()));
}

Scan wait_for(size_t size, ProxyHeader& header) {
  header.size = size;
  return Scan::incomplete;
}

// Like nginx, this does not judge the destination and the ports.
Scan scan_proxy_v1(std::string_view bytes, ProxyHeader& header) {
  const size_t end = bytes.substr(0, proxy_v1_most_bytes).find("\r\n");
  if (end == bytes.npos) {
    return bytes.size() < proxy_v1_most_bytes ? wait_for(bytes.size() + 1, header)
                                              : Scan::malformed;
  }
  header.size = end + 2;
  std::string_view words = bytes.substr(0, end).substr(proxy_v1_signature.size());
  if (words.starts_with("UNKNOWN")) return Scan::complete;
  const std::string_view family = take_until(words, ' ');
  if (family != "TCP4" && family != "TCP6") return Scan::malformed;
  header.client = base::parse_address(take_until(words, ' '));
  return header.client && !words.empty() ? Scan::complete : Scan::malformed;
}

Scan scan_proxy_v2(std::string_view bytes, ProxyHeader& header) {
  constexpr uint8_t proxy_command = 0x21;
  constexpr uint8_t tcp_over_ipv4 = 0x11;
  constexpr uint8_t tcp_over_ipv6 = 0x21;

  if (bytes.size() < proxy_v2_fixed_bytes) return wait_for(bytes.size() + 1, header);
  const uint8_t* wire = base::as_bytes(bytes).data();
  if (wire[12] >> 4 != 2) return Scan::malformed;
  const size_t length = base::load_be16(wire + 14);
  header.size = proxy_v2_fixed_bytes + length;
  if (bytes.size() < header.size) return Scan::incomplete;
  if (wire[12] != proxy_command) return Scan::complete;

  const uint8_t* source = wire + proxy_v2_fixed_bytes;
  if (wire[13] == tcp_over_ipv4) {
    if (length < 12) return Scan::malformed;
    header.client = base::Address::v4(base::load_be32(source));
  } else if (wire[13] == tcp_over_ipv6) {
    if (length < 36) return Scan::malformed;
    header.client = base::Address::v6(source);
  }
  return Scan::complete;
}

}  // namespace

Scan scan_proxy_header(std::string_view bytes, ProxyHeader& header) {
  header = {};
  if (could_start_with(bytes, proxy_v1_signature)) return scan_proxy_v1(bytes, header);
  if (could_start_with(bytes, proxy_v2_signature)) return scan_proxy_v2(bytes, header);
  return Scan::malformed;
}

}  // namespace headgate::http
