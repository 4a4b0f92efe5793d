#pragma once

#include <cstdint>
#include <optional>

#include "headgate/base/hash.hpp"
#include "headgate/net/frame.hpp"
#include "headgate/net/packet.hpp"

namespace headgate::net {

/// The same for both directions of a TCP connection or UDP flow. The packet must have ports.
inline uint64_t flow_hash(const Packet& packet, Side from, const base::Hasher& hasher) {
  using base::load;
  const bool inward = from == Side::outside;
  const uint32_t ports = load<uint32_t>(packet.transport());
  const uint64_t rest = (inward ? ports : std::rotl(ports, 16)) | uint64_t{packet.vlans} << 32;
  const uint64_t protocol = packet.kind == Packet::Kind::udp ? 1 : 0;
  if (!packet.v6) {
    const uint64_t addresses = load<uint64_t>(packet.ip() + 12);
    return hasher.words(inward ? addresses : std::rotl(addresses, 32), rest, protocol);
  }
  const uint8_t* client = packet.ip() + (inward ? 8 : 24);
  const uint8_t* server = packet.ip() + (inward ? 24 : 8);
  return hasher.words(hasher.words(load<uint64_t>(client), load<uint64_t>(client + 8), rest),
                      hasher.words(load<uint64_t>(server), load<uint64_t>(server + 8)), protocol);
}

/// Gives the packet whose addresses and ports name a frame's connection: the inner one of a
/// balancer's kind of tunnel, or the one that an ICMP error quotes, which turns `from` round.
/// False if there is none with ports.
bool steering_packet(const Frame& frame, Side& from, Packet& packet);

/// A hash that both directions of a TCP connection or UDP flow share, and the ICMP errors about
/// it, to choose its worker by. None for other frames, which any worker may take.
std::optional<uint64_t> steering_hash(const Frame& frame, Side from, const base::Hasher& hasher);

}  // namespace headgate::net
