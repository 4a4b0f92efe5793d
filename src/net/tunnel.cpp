#include "headgate/net/tunnel.hpp"

#include <netinet/in.h>

#include <array>
#include <bit>

namespace headgate::net {
namespace {

namespace ether_type {
constexpr uint16_t ipv4 = 0x0800, ipv6 = 0x86dd, ethernet = 0x6558, mpls = 0x8847,
                   mpls_multicast = 0x8848, pppoe_session = 0x8864, erspan_2 = 0x88be,
                   erspan_3 = 0x22eb;
}

namespace udp_port {
constexpr uint16_t vxlan = 4789, vxlan_linux = 8472, geneve = 6081, mpls = 6635, gre = 4754;
}

constexpr uint32_t udp_header_bytes = 8;

/// Each method reads the header that starts at `at`.
class TunnelReader {
  using Content = Tunnel::Content;
  using Kind = Tunnel::Kind;

 public:
  explicit TunnelReader(const Frame& frame) : data_(frame.data), size_(frame.size) {}

  [[nodiscard]] std::optional<Tunnel> link(uint32_t at) const {
    while (is_vlan_type(word(at - 2))) at += 4;
    switch (word(at - 2)) {
      case ether_type::mpls:
      case ether_type::mpls_multicast: return mpls(at);
      case ether_type::pppoe_session: return pppoe(at);
      default: return std::nullopt;
    }
  }

  [[nodiscard]] Tunnel ip(Kind kind, uint32_t at, unsigned version) const {
    if (byte(at) >> 4 != version || (version != 4 && version != 6)) return {kind};
    if (at + (version == 4 ? ipv4_bytes : ipv6_bytes) > size_) return {kind};
    return {kind, version == 4 ? Content::ipv4 : Content::ipv6, at};
  }

  /// RFC 2784 and RFC 2890. Version 1 is PPTP, and routing was withdrawn.
  [[nodiscard]] Tunnel gre(uint32_t at) const {
    constexpr uint16_t checksum = 0x8000, routing = 0x4000, key = 0x2000, sequence = 0x1000;
    const uint16_t flags = word(at);
    const uint16_t type = word(at + 2);
    if ((flags & (routing | 7)) != 0) return {Kind::gre};
    at += 4 + 4 * std::popcount<uint16_t>(flags & (checksum | key | sequence));
    // ERSPAN's type I has no header of its own, and is told from type II by having no sequence.
    if (type == ether_type::erspan_2)
      return ethernet(Kind::erspan, at + ((flags & sequence) != 0 ? 8 : 0));
    if (type == ether_type::erspan_3) return erspan_3(at);
    return typed(Kind::gre, at, type);
  }

  [[nodiscard]] std::optional<Tunnel> udp(uint32_t at) const {
    const uint32_t payload = at + udp_header_bytes;
    if (const auto found = gue(payload, at + word(at + 4))) return found;
    switch (word(at + 2)) {
      case udp_port::vxlan:
      case udp_port::vxlan_linux: return vxlan(payload);
      case udp_port::geneve: return geneve(payload);
      case udp_port::mpls: return mpls(payload);
      case udp_port::gre: return gre(payload);
      default: return std::nullopt;
    }
  }

 private:
  /// Past the frame's end everything is zero.
  [[nodiscard]] uint8_t byte(uint32_t at) const { return at < size_ ? data_[at] : 0; }
  [[nodiscard]] uint16_t word(uint32_t at) const { return byte(at) << 8 | byte(at + 1); }

  [[nodiscard]] Tunnel ethernet(Kind kind, uint32_t at) const {
    return at + ethernet_bytes + ipv4_bytes > size_ ? Tunnel{kind}
                                                    : Tunnel{kind, Content::ethernet, at};
  }

  [[nodiscard]] Tunnel typed(Kind kind, uint32_t at, uint16_t type) const {
    switch (type) {
      case ether_type::ipv4: return ip(kind, at, 4);
      case ether_type::ipv6: return ip(kind, at, 6);
      case ether_type::ethernet: return ethernet(kind, at);
      case ether_type::mpls: return mpls(at);
      default: return {kind};
    }
  }

  /// Variant 0 has a header that names the protocol; variant 1 is the bare IP packet.
  [[nodiscard]] std::optional<Tunnel> gue(uint32_t at, uint32_t end) const {
    unsigned version = byte(at) >> 4;
    if (byte(at) < 0x20) {
      version = byte(at + 1) == IPPROTO_IPIP ? 4 : byte(at + 1) == IPPROTO_IPV6 ? 6 : 0;
      at += 4 + 4 * byte(at);
    }
    const Tunnel tunnel = ip(Kind::gue, at, version);
    const uint32_t ip_size = version == 4 ? word(at + 2) : ipv6_bytes + word(at + 4);
    if (tunnel.content == Content::unreadable || at + ip_size != end) return std::nullopt;
    return tunnel;
  }

  [[nodiscard]] Tunnel erspan_3(uint32_t at) const {
    constexpr uint16_t has_platform_header = 1;
    const uint16_t flags = word(at + 10);
    const unsigned frame_type = flags >> 10 & 0x1f;
    at += (flags & has_platform_header) != 0 ? 20 : 12;
    return frame_type == 0 ? ethernet(Kind::erspan, at) : ip(Kind::erspan, at, byte(at) >> 4);
  }

  /// RFC 7348.
  [[nodiscard]] Tunnel vxlan(uint32_t at) const {
    constexpr uint8_t has_identifier = 0x08;
    return (byte(at) & has_identifier) != 0 ? ethernet(Kind::vxlan, at + 8) : Tunnel{Kind::vxlan};
  }

  /// RFC 8926. The first two bits are its version.
  [[nodiscard]] Tunnel geneve(uint32_t at) const {
    if (byte(at) >= 0x40) return {Kind::geneve};
    return typed(Kind::geneve, at + 8 + 4 * byte(at), word(at + 2));
  }

  /// Nothing names what follows the last label. Four zero bits are a pseudowire's (RFC 4385).
  [[nodiscard]] Tunnel mpls(uint32_t at) const {
    while (at < size_ && (byte(at + 2) & 1) == 0) at += 4;
    at += 4;
    const unsigned version = byte(at) >> 4;
    return version == 0 ? ethernet(Kind::mpls, at + 4) : ip(Kind::mpls, at, version);
  }

  /// RFC 2516. PPP may leave out the protocol's leading zero (RFC 1661 §6.5).
  [[nodiscard]] Tunnel pppoe(uint32_t at) const {
    constexpr uint8_t ppp_ipv4 = 0x21, ppp_ipv6 = 0x57;
    at += byte(at + 6) == 0 ? 7 : 6;
    return ip(Kind::pppoe, at + 1, byte(at) == ppp_ipv4 ? 4 : byte(at) == ppp_ipv6 ? 6 : 0);
  }

  const uint8_t* data_;
  uint32_t size_;
};

}  // namespace

std::optional<Tunnel> find_tunnel(const Packet& packet) {
  const TunnelReader reader(packet.frame);
  if (packet.kind == Packet::Kind::not_ip) return reader.link(ethernet_bytes);
  if (packet.kind == Packet::Kind::udp) return reader.udp(packet.transport_at);
  if (packet.kind != Packet::Kind::other_ip) return std::nullopt;
  // A header that this fragment does not hold is read as if past the frame's end.
  const uint32_t at = packet.transport_at == 0 ? packet.frame.size : packet.transport_at;
  switch (packet.protocol) {
    case IPPROTO_IPIP: return reader.ip(Tunnel::Kind::ip_in_ip, at, 4);
    case IPPROTO_IPV6: return reader.ip(Tunnel::Kind::ip_in_ip, at, 6);
    case IPPROTO_GRE: return reader.gre(at);
    default: return std::nullopt;
  }
}

std::string_view name(Tunnel::Kind kind) {
  constexpr std::array<std::string_view, 8> names{"IP in IP", "GRE",    "GUE",  "ERSPAN",
                                                  "VXLAN",    "Geneve", "MPLS", "PPPoE"};
  return names[static_cast<size_t>(kind)];
}

}  // namespace headgate::net
