#include "headgate/net/steer.hpp"

#include "headgate/net/icmp.hpp"

namespace headgate::net {

std::optional<uint64_t> steering_hash(const Frame& frame, Side from, const base::Hasher& hasher) {
  Packet packet;
  parse(frame, packet);
  if (packet.kind == Packet::Kind::other_ip) {
    if (const auto quote = quote_in(packet)) {
      packet = quote->segment;
      from = opposite(from);
    }
  }
  if (!packet.has_ports()) return std::nullopt;
  // Hashed again, or each worker's connections would crowd into one part of its table.
  return hasher.words(flow_hash(packet, from, hasher), 0);
}

}  // namespace headgate::net
