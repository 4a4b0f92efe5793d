#include "headgate/net/steer.hpp"

#include "headgate/net/envelope.hpp"
#include "headgate/net/icmp.hpp"

namespace headgate::net {

bool steering_packet(const Frame& frame, Side& from, Packet& packet) {
  parse(frame, packet);
  if (packet.kind == Packet::Kind::tcp) return true;
  if (const auto tunnel = from == Side::outside ? find_tunnel(packet) : std::nullopt) {
    packet = unwrap(packet, *tunnel).value_or(packet);
  }
  if (packet.kind == Packet::Kind::other_ip) {
    if (const auto quote = quote_in(packet)) {
      packet = quote->segment;
      from = opposite(from);
    }
  }
  return packet.has_ports();
}

std::optional<uint64_t> steering_hash(const Frame& frame, Side from, const base::Hasher& hasher) {
  Packet packet;
  if (!steering_packet(frame, from, packet)) return std::nullopt;
  // Hashed again, or each worker's connections would crowd into one part of its table.
  return hasher.words(flow_hash(packet, from, hasher), 0);
}

}  // namespace headgate::net
