#include "tunnels.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <net/ethernet.h>
#include <netinet/in.h>

#include <algorithm>

#include "headgate/net/tunnel.hpp"

namespace headgate::replay {
namespace {

constexpr int max_tunnel_depth = 8;
constexpr size_t max_kinds_named = 8;

/// What could hide requests in a frame that has no tunnel that is known. Empty for ARP and the
/// like.
std::string closed_kind_of(const net::Packet& packet) {
  if (packet.kind == net::Packet::Kind::other_ip) {
    switch (packet.protocol) {
      case IPPROTO_ESP: return "IPsec";
      case IPPROTO_AH: return "IPsec AH";
      case IPPROTO_ICMP:
      case IPPROTO_ICMPV6:
      case IPPROTO_IGMP:
      case IPPROTO_NONE:
      case IPPROTO_TCP:
      case IPPROTO_UDP: return "";
      default: return fmt::format("IP protocol {}", packet.protocol);
    }
  }
  if (packet.kind == net::Packet::Kind::udp) {
    constexpr std::pair<uint16_t, const char*> ports[] = {{443, "QUIC"},   {1194, "OpenVPN"},
                                                          {1701, "L2TP"},  {2152, "GTP"},
                                                          {4500, "IPsec"}, {51820, "WireGuard"}};
    for (const auto& [port, name] : ports) {
      if (packet.destination_port == port) return name;
    }
  }
  if (packet.kind != net::Packet::Kind::not_ip || packet.frame.size < net::ethernet_bytes)
    return "";
  constexpr uint16_t least_type = 0x0600, lldp = 0x88cc;
  const uint16_t type = base::load_be16(packet.frame.data + net::ethernet_bytes - 2);
  const bool is_known = type < least_type || type == ETHERTYPE_ARP || type == lldp ||
                        type == ETHERTYPE_IP || type == ETHERTYPE_IPV6 || net::is_vlan_type(type);
  return is_known ? "" : fmt::format("EtherType 0x{:04x}", type);
}

}  // namespace

void Tunnels::unwrap(std::vector<uint8_t>& frame) {
  using Content = net::Tunnel::Content;
  for (int depth = 0;; ++depth) {
    const auto size = static_cast<uint32_t>(frame.size());
    net::Packet packet{};
    net::parse({frame.data(), nullptr, size, size}, packet);
    const std::optional<net::Tunnel> tunnel = net::find_tunnel(packet);
    if (!tunnel) {
      if (const std::string kind = closed_kind_of(packet); !kind.empty()) ++unread_[kind];
      return;
    }
    if (packet.is_fragment || tunnel->content == Content::unreadable || depth == max_tunnel_depth) {
      ++unread_[fmt::format("{} {}", net::name(tunnel->kind),
                            packet.is_fragment ? "in fragments" : "of another protocol")];
      return;
    }
    // Tags go with the outer headers, since the replies may come outside the tunnel.
    const bool is_ip = tunnel->content != Content::ethernet;
    frame.erase(frame.begin(), frame.begin() + tunnel->at - (is_ip ? net::ethernet_bytes : 0));
    if (is_ip) {
      base::store_be16(&frame[net::ethernet_bytes - 2],
                       tunnel->content == Content::ipv4 ? ETHERTYPE_IP : ETHERTYPE_IPV6);
    }
  }
}

std::optional<std::string> Tunnels::note() const {
  if (unread_.empty()) return std::nullopt;
  std::vector<std::pair<std::string, uint64_t>> kinds(unread_.begin(), unread_.end());
  std::ranges::stable_sort(kinds, std::greater(), &std::pair<std::string, uint64_t>::second);
  kinds.resize(std::min(kinds.size(), max_kinds_named));
  std::vector<std::string> named;
  named.reserve(kinds.size());
  for (const auto& [kind, packets] : kinds) named.push_back(fmt::format("{} ({})", kind, packets));
  return fmt::format("replay cannot read inside these packets: {}", fmt::join(named, ", "));
}

}  // namespace headgate::replay
