#include "headgate/net/packet.hpp"

#include <netinet/in.h>

#include <algorithm>

namespace headgate::net {
namespace {

using base::load_be16;
using Kind = Packet::Kind;

/// Offsets are 16 bits wide. No link's frames come near this, and a capture's headers do not.
constexpr uint32_t max_header_offset = 0xff00;

struct Fragment {
  uint32_t offset = 0;
  bool more = false;
};

void parse_transport(Packet& packet, uint8_t protocol, uint32_t at, Fragment fragment) {
  const uint32_t claimed_end = packet.ip_at + packet.ip_size;
  const uint32_t end = std::min(claimed_end, packet.frame.size);
  const bool is_tcp = protocol == protocol_tcp;
  packet.protocol = protocol;
  packet.is_fragment = fragment.more || fragment.offset > 0;
  packet.transport_at = fragment.offset == 0 ? at : 0;
  if (!is_tcp && protocol != protocol_udp) return;
  if (is_tcp && (fragment.offset == 8 || (fragment.more && fragment.offset == 0 && at + 4 > end))) {
    packet.kind = Kind::hiding_fragment;
    return;
  }
  if (fragment.offset > 0 || at + 4 > end) return;

  packet.source_port = load_be16(packet.frame.data + at);
  packet.destination_port = load_be16(packet.frame.data + at + 2);
  if (!is_tcp) {
    packet.kind = Kind::udp;
  } else if (fragment.more) {
    packet.kind = Kind::tcp_fragment;
  } else if (at + tcp_bytes > end || end != claimed_end || packet.link_size() > max_link_bytes) {
    packet.kind = Kind::broken_tcp;
  } else {
    detail::parse_tcp(packet, at, end);
  }
}

void parse_ipv4(Packet& packet) {
  const uint8_t* ip = packet.ip();
  packet.kind = Kind::other_ip;
  packet.v6 = false;
  packet.ip_size = load_be16(ip + 2);
  const uint32_t header_size = (ip[0] & 15) * 4;
  if (header_size < ipv4_bytes) return;
  const uint16_t fragment = load_be16(ip + 6);
  parse_transport(packet, ip[9], packet.ip_at + header_size,
                  {(fragment & 0x1fffU) * 8, (fragment & 0x2000) != 0});
}

bool is_extension(uint8_t next) {
  return next == IPPROTO_HOPOPTS || next == IPPROTO_ROUTING || next == IPPROTO_FRAGMENT ||
         next == IPPROTO_DSTOPTS || next == IPPROTO_AH;
}

void parse_ipv6(Packet& packet) {
  packet.kind = Kind::other_ip;
  packet.v6 = true;
  packet.ip_size = ipv6_bytes + load_be16(packet.ip() + 4);
  const uint32_t end =
      std::min({packet.ip_at + packet.ip_size, packet.frame.size, max_header_offset});
  uint8_t next = packet.ip()[6];
  uint32_t at = packet.ip_at + ipv6_bytes;
  Fragment fragment;
  while (is_extension(next) && at + 8 <= end && fragment.offset == 0) {
    const uint8_t* header = packet.frame.data + at;
    if (next == IPPROTO_FRAGMENT) {
      fragment = {load_be16(header + 2) & 0xfff8U, fragment.more || (header[3] & 1) != 0};
      at += 8;
    } else {
      at += next == IPPROTO_AH ? (header[1] + 2) * 4 : (header[1] + 1) * 8;
    }
    next = header[0];
  }
  if (is_extension(next) || at > max_header_offset) {
    // A first fragment must hold the whole chain of headers (RFC 7112).
    if (fragment.more && fragment.offset == 0) packet.kind = Kind::hiding_fragment;
    return;
  }
  parse_transport(packet, next, at, fragment);
}

}  // namespace

void detail::parse_ip(Packet& packet, bool v6) {
  packet.protocol = IPPROTO_NONE;
  packet.is_fragment = false;
  v6 ? parse_ipv6(packet) : parse_ipv4(packet);
}

void detail::parse_any(Packet& packet) {
  const uint8_t* data = packet.frame.data;
  const uint32_t size = std::min(packet.frame.size, max_header_offset);
  packet.kind = Kind::not_ip;
  packet.vlans = 0;
  packet.outer_at = 0;
  packet.protocol = IPPROTO_NONE;
  packet.is_fragment = false;
  uint32_t at = ethernet_bytes;
  for (; at + 4 <= size && is_vlan_type(load_be16(data + at - 2)); at += 4) {
    // Id 0 only carries a priority: the frame belongs to the untagged network.
    const uint32_t id = load_be16(data + at) & 0xfff;
    if (id != 0) packet.vlans = std::rotl(packet.vlans, 12) ^ id;
  }
  if (at + ipv4_bytes > size) return;
  packet.ip_at = at;
  const uint16_t type = load_be16(data + at - 2);
  if (type == 0x0800 && data[at] >> 4 == 4) parse_ipv4(packet);
  if (type == 0x86dd && data[at] >> 4 == 6 && at + ipv6_bytes <= size) parse_ipv6(packet);
}

}  // namespace headgate::net
