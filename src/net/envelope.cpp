#include "headgate/net/envelope.hpp"

#include <netinet/in.h>

#include <cstring>

#include "headgate/net/checksum.hpp"

namespace headgate::net {

std::optional<Packet> unwrap(const Packet& outer, const Tunnel& tunnel) {
  if (!tunnel.is_balancers_kind() || tunnel.at > sizeof Envelope::bytes) return std::nullopt;
  Packet inner = outer;
  inner.frame.tcp_checksum_verified = false;
  inner.outer_at = outer.ip_at;
  inner.ip_at = tunnel.at;
  detail::parse_ip(inner, tunnel.content == Tunnel::Content::ipv6);
  return inner;
}

Envelope envelope_of(const Packet& inner) {
  Envelope envelope{.size = inner.ip_at, .outer_at = inner.outer_at};
  std::memcpy(envelope.bytes.data(), inner.frame.data, envelope.size);
  return envelope;
}

void wrap(const Envelope& envelope, uint32_t link_size, Frame& frame) {
  std::memmove(frame.data + envelope.size, frame.data + link_size, frame.size - link_size);
  std::memcpy(frame.data, envelope.bytes.data(), envelope.size);
  frame.size += envelope.size - link_size;
  reseal(frame, envelope.outer_at, envelope.size);
}

void reseal(const Frame& frame, uint32_t outer_at, uint32_t inner_at) {
  Packet outer{.frame = frame, .ip_at = static_cast<uint16_t>(outer_at)};
  const bool v6 = outer.ip()[0] >> 4 == 6;
  base::store_be16(outer.ip() + (v6 ? 4 : 2), frame.size - outer_at - (v6 ? ipv6_bytes : 0));
  detail::parse_ip(outer, v6);
  if (outer.transport_at == 0 || outer.transport_at > inner_at) return;
  if (!v6) {
    base::store<uint16_t>(outer.ip() + 10, 0);
    base::store<uint16_t>(outer.ip() + 10, ~fold(ip_sum(outer)));
  }
  uint8_t* const header = outer.transport();
  const uint32_t size = frame.size - outer.transport_at;
  if (outer.protocol == IPPROTO_GRE && (header[0] & 0x80) != 0) {
    base::store<uint16_t>(header + 4, 0);
    base::store<uint16_t>(header + 4, ~fold(sum(header, size)));
  } else if (outer.protocol == protocol_udp) {
    base::store_be16(header + 4, size);
    if (base::load<uint16_t>(header + 6) == 0) return;  // Its sender computes none.
    base::store<uint16_t>(header + 6, 0);
    const uint16_t checksum =
        ~fold(address_sum(outer) + __builtin_bswap32(size + protocol_udp) + sum(header, size));
    base::store<uint16_t>(header + 6, checksum == 0 ? 0xffff : checksum);  // RFC 768
  }
}

}  // namespace headgate::net
