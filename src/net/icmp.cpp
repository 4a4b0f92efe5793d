#include "headgate/net/icmp.hpp"

#include <netinet/icmp6.h>
#include <netinet/in.h>
#include <netinet/ip_icmp.h>

#include <algorithm>

#include "headgate/net/checksum.hpp"

namespace headgate::net {
namespace {

constexpr uint32_t icmp_bytes = 8;
/// The ports and the sequence number, which every error holds (RFC 792).
constexpr uint32_t quoted_tcp_bytes = 8;

uint32_t header_bytes(const uint8_t* ip, bool v6) { return v6 ? ipv6_bytes : (ip[0] & 15) * 4; }

/// Whether the header of `protocol` comes straight after this IP header.
bool leads_to(const uint8_t* ip, bool v6, uint8_t protocol) {
  if (v6) return ip[6] == protocol;
  return ip[9] == protocol && header_bytes(ip, false) >= ipv4_bytes &&
         (base::load_be16(ip + 6) & 0x1fff) == 0;
}

bool is_error(uint8_t type, bool v6) {
  if (v6) return (type & ICMP6_INFOMSG_MASK) == 0;
  return type == ICMP_DEST_UNREACH || type == ICMP_TIME_EXCEEDED || type == ICMP_PARAMETERPROB;
}

/// RFC 1191 §4, RFC 4443 §3.2.
uint32_t reported_mtu(const uint8_t* icmp, bool v6) {
  if (v6) return icmp[0] == ICMP6_PACKET_TOO_BIG ? base::load_be32(icmp + 4) : 0;
  return icmp[0] == ICMP_DEST_UNREACH && icmp[1] == ICMP_FRAG_NEEDED ? base::load_be16(icmp + 6)
                                                                     : 0;
}

}  // namespace

void Quote::set_seq(uint32_t seq) const {
  uint8_t* const field = segment.transport() + 4;
  const uint32_t before = base::load<uint32_t>(field);
  base::store_be32(field, seq);
  adjust_checksum(checksum, fold(uint64_t{~before} + base::load<uint32_t>(field)));
}

bool is_neighbour_discovery(const Packet& packet) {
  if (!packet.v6 || packet.ip_at + ipv6_bytes >= packet.frame.size) return false;
  const uint8_t* const ip = packet.ip();
  constexpr uint8_t router_solicitation = 133, redirect = 137;
  return ip[6] == IPPROTO_ICMPV6 && ip[7] == 255 && ip[ipv6_bytes] >= router_solicitation &&
         ip[ipv6_bytes] <= redirect;
}

std::optional<Quote> quote_in(const Packet& packet) {
  const bool v6 = packet.v6;
  if (!leads_to(packet.ip(), v6, v6 ? +IPPROTO_ICMPV6 : +IPPROTO_ICMP) ||
      packet.link_size() > max_link_bytes) {
    return std::nullopt;
  }
  const uint32_t end = std::min(packet.ip_at + packet.ip_size, packet.frame.size);
  const uint32_t inner_at = packet.ip_at + header_bytes(packet.ip(), v6) + icmp_bytes;
  if (inner_at + ipv4_bytes > end) return std::nullopt;
  uint8_t* const inner = packet.frame.data + inner_at;
  uint8_t* const icmp = inner - icmp_bytes;
  const uint32_t tcp_at = inner_at + header_bytes(inner, v6);
  if (!is_error(icmp[0], v6) || !leads_to(inner, v6, protocol_tcp) ||
      tcp_at + quoted_tcp_bytes > end) {
    return std::nullopt;
  }

  const uint8_t* const header = packet.frame.data + tcp_at;
  const uint32_t overhead = tcp_at - inner_at + tcp_bytes;
  return Quote{.segment = {.frame = packet.frame,
                           .vlans = packet.vlans,
                           .seq = base::load_be32(header + 4),
                           .ip_at = static_cast<uint16_t>(inner_at),
                           .transport_at = static_cast<uint16_t>(tcp_at),
                           .source_port = base::load_be16(header),
                           .destination_port = base::load_be16(header + 2),
                           .kind = Packet::Kind::tcp,
                           .v6 = v6},
               .checksum = icmp + 2,
               .path_mss = std::max(reported_mtu(icmp, v6), overhead) - overhead};
}

}  // namespace headgate::net
