#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "headgate/net/packet.hpp"

namespace headgate::net {

/// A packet that carries another.
struct Tunnel {
  enum class Kind : uint8_t { ip_in_ip, gre, gue, erspan, vxlan, geneve, mpls, pppoe };
  enum class Content : uint8_t {
    unreadable,  ///< Another protocol, a later fragment, or cut short.
    ipv4,
    ipv6,
    ethernet,
  };

  Kind kind;
  Content content = Content::unreadable;
  uint32_t at = 0;  ///< Where the content starts in the frame. At least 20 bytes of it are there.

  /// What L4 balancers send: an IP packet in IPIP, IP-in-IPv6, GRE or GUE.
  [[nodiscard]] bool is_balancers_kind() const {
    return kind <= Kind::gue && (content == Content::ipv4 || content == Content::ipv6);
  }
};

/// The outermost tunnel of a parsed frame, if it has one. Reads only the frame's bytes.
///
/// GUE has no agreed port, so it is known by an inner IP packet that exactly fills the datagram.
/// Any client can write such a datagram: believe a tunnel only for its outer source.
std::optional<Tunnel> find_tunnel(const Packet& packet);

/// As people write it, such as "VXLAN".
std::string_view name(Tunnel::Kind kind);

}  // namespace headgate::net
