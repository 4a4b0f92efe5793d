#pragma once

#include <cstdint>
#include <string_view>

#include "headgate/base/address.hpp"
#include "headgate/base/bytes.hpp"
#include "headgate/net/frame.hpp"

namespace headgate::net {

namespace tcp {
constexpr uint8_t fin = 0x01, syn = 0x02, rst = 0x04, psh = 0x08, ack = 0x10, urg = 0x20;
}

constexpr uint32_t ethernet_bytes = 14, ipv4_bytes = 20, ipv6_bytes = 40, tcp_bytes = 20;
constexpr uint8_t protocol_tcp = 6, protocol_udp = 17;

/// An Ethernet header with four VLAN tags. Segments under more cannot be answered.
constexpr uint32_t max_link_bytes = ethernet_bytes + 4 * 4;

constexpr bool is_vlan_type(uint16_t type) {
  return type == 0x8100 || type == 0x88a8 || type == 0x9100;
}

/// Where the layers of a frame lie, and the fields that every stage needs.
struct Packet {
  enum class Kind : uint8_t {
    not_ip,
    other_ip,         ///< Another protocol, a later fragment, or too broken to have ports.
    hiding_fragment,  ///< Of TCP, and cut so that the ports or flags cannot be trusted (RFC 1858).
    udp,              // From here on, the ports are set.
    tcp_fragment,     ///< The first of several.
    broken_tcp,
    tcp,
  };

  Frame frame;
  uint32_t ip_size;  ///< Header and all, without the link's padding.
  uint32_t vlans;    ///< The tags' ids, folded.
  uint32_t payload_size;
  uint32_t seq;
  uint32_t ack;
  uint16_t outer_at;  ///< Of the IP header of a balancer's tunnel around it. Otherwise zero.
  uint16_t ip_at;
  uint16_t transport_at;
  uint16_t payload_at;
  uint16_t source_port;
  uint16_t destination_port;
  uint8_t flags;
  Kind kind;
  bool v6;
  // These two are set for `other_ip` and `udp`, with `transport_at`: zero in a later fragment.
  uint8_t protocol;
  bool is_fragment;

  [[nodiscard]] uint8_t* ip() const { return frame.data + ip_at; }
  [[nodiscard]] uint8_t* transport() const { return frame.data + transport_at; }
  [[nodiscard]] uint8_t* payload() const { return frame.data + payload_at; }
  [[nodiscard]] std::string_view text() const { return base::as_text({payload(), payload_size}); }

  [[nodiscard]] uint32_t link_size() const { return outer_at != 0 ? outer_at : ip_at; }
  [[nodiscard]] uint32_t option_bytes() const { return payload_at - transport_at - tcp_bytes; }
  [[nodiscard]] bool has_ports() const { return kind >= Kind::udp; }
  [[nodiscard]] bool has(uint8_t flag) const { return (flags & flag) != 0; }
  /// ACK is set, and no flag that opens, ends or interrupts a stream.
  [[nodiscard]] bool only_acknowledges() const {
    return (flags & (tcp::ack | tcp::syn | tcp::fin | tcp::rst | tcp::urg)) == tcp::ack;
  }
  [[nodiscard]] uint16_t window() const { return base::load_be16(transport() + 14); }
  [[nodiscard]] uint32_t data_end() const { return seq + payload_size; }
  /// Past the data and a FIN.
  [[nodiscard]] uint32_t end() const { return data_end() + (flags & tcp::fin); }

  [[nodiscard]] base::Address source() const {
    return v6 ? base::Address::v6(ip() + 8) : base::Address::v4(base::load_be32(ip() + 12));
  }
  [[nodiscard]] base::Address destination() const {
    return v6 ? base::Address::v6(ip() + 24) : base::Address::v4(base::load_be32(ip() + 16));
  }
};

namespace detail {

/// Reads the TCP header at `at`, in a packet that ends at `end`.
inline void parse_tcp(Packet& packet, uint32_t at, uint32_t end) {
  const uint8_t* header = packet.frame.data + at;
  const uint32_t payload_at = at + (header[12] >> 4) * 4;
  packet.transport_at = at;
  packet.source_port = base::load_be16(header);
  packet.destination_port = base::load_be16(header + 2);
  packet.seq = base::load_be32(header + 4);
  packet.ack = base::load_be32(header + 8);
  packet.flags = header[13];
  packet.payload_at = payload_at;
  packet.payload_size = end - payload_at;
  const bool sound = payload_at >= at + tcp_bytes && payload_at <= end;
  packet.kind = sound ? Packet::Kind::tcp : Packet::Kind::broken_tcp;
}

/// From `ip_at` on, where the frame holds a whole fixed header.
void parse_ip(Packet& packet, bool v6);
void parse_any(Packet& packet);

}  // namespace detail

/// For an untagged, whole TCP packet in plain IPv4, as most are. False for any other.
inline bool parse_plain(const Frame& frame, Packet& packet) {
  const uint8_t* data = frame.data;
  if (frame.size < ethernet_bytes + ipv4_bytes + tcp_bytes ||
      (base::load_be32(data + 12) & 0xffff'ff00) != 0x0800'4500 ||
      (base::load_be32(data + 20) & 0x3fff'00ff) != protocol_tcp) {
    return false;
  }
  const uint32_t ip_size = base::load_be16(data + 16);
  if (ethernet_bytes + ip_size > frame.size) return false;
  packet.frame = frame;
  packet.ip_size = ip_size;
  packet.vlans = 0;
  packet.outer_at = 0;
  packet.ip_at = ethernet_bytes;
  packet.v6 = false;
  detail::parse_tcp(packet, ethernet_bytes + ipv4_bytes, ethernet_bytes + ip_size);
  return packet.kind == Packet::Kind::tcp;
}

/// Sees through VLAN tags, IPv4 options and IPv6 extension headers. Reads only the frame's bytes.
inline void parse(const Frame& frame, Packet& packet) {
  if (parse_plain(frame, packet)) return;
  packet.frame = frame;
  detail::parse_any(packet);
}

}  // namespace headgate::net
