#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "headgate/net/packet.hpp"
#include "headgate/net/tunnel.hpp"

// Reading, changing and forging a packet that an L4 balancer has wrapped.
namespace headgate::net {

/// The headers in front of an inner packet: the link's, the outer IP header and the tunnel's.
struct Envelope {
  std::array<uint8_t, 252> bytes;
  uint16_t size;
  uint16_t outer_at;
};

/// False, cheaply, for most UDP datagrams in which find_tunnel() would find nothing. It reads the
/// destination port and the first two bytes of data.
inline bool may_be_tunnel(const uint8_t* udp) {
  const uint16_t port = base::load_be16(udp + 2);
  return (port >= 4754 && port <= 8472) || (udp[8] & 0xd0) == 0x40 || udp[9] == 4 || udp[9] == 41;
}

/// The inner packet of a balancer's kind of tunnel, in the same frame.
std::optional<Packet> unwrap(const Packet& outer, const Tunnel& tunnel);

/// From a packet that unwrap() gave.
Envelope envelope_of(const Packet& inner);

/// Replaces the link header of a plain frame, which must have room, with the envelope.
void wrap(const Envelope& envelope, uint32_t link_size, Frame& frame);

/// Sets the lengths and checksums of the outer headers, once the inner packet has changed size.
void reseal(const Frame& frame, uint32_t outer_at, uint32_t inner_at);

}  // namespace headgate::net
