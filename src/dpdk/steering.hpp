#pragma once

#include <bit>
#include <cstdint>
#include <optional>

#include "headgate/base/hash.hpp"
#include "headgate/net/icmp.hpp"
#include "headgate/net/packet.hpp"
#include "headgate/net/steer.hpp"

namespace headgate::dpdk {

/// Toeplitz with a key that repeats every 16 bits hashes both directions of a connection alike.
constexpr uint16_t rss_key_word = 0x6d5a;

/// What a NIC with that key computes. The key's period lets the input be folded to 16 bits first.
inline uint32_t rss_hash(const net::Packet& packet) {
  const uint8_t* addresses = packet.ip() + (packet.v6 ? 8 : 12);
  uint16_t folded = packet.source_port ^ packet.destination_port;
  for (int at = 0; at < (packet.v6 ? 32 : 8); at += 2) folded ^= base::load_be16(addresses + at);
  uint32_t hash = 0;
  for (; folded != 0; folded &= folded - 1) {
    hash ^= std::rotl(rss_key_word * 0x1'0001U, 15 - std::countr_zero(folded));
  }
  return hash;
}

/// Finds the worker that owns a frame's connection, among several.
class Steering {
 public:
  /// `rss_entries` is the size of the ports' RSS tables, which count through the workers; or zero.
  Steering(unsigned workers, unsigned rss_entries, const base::Hasher& hasher)
      : workers_(workers), rss_entries_(rss_entries), hasher_(hasher) {}

  /// None if it may stay with the worker that read it.
  [[nodiscard]] std::optional<unsigned> owner(const net::Frame& frame, net::Side from) const {
    if (rss_entries_ == 0) {
      const auto hash = net::steering_hash(frame, from, hasher_);
      return hash ? std::optional<unsigned>(base::reduce(*hash, workers_)) : std::nullopt;
    }
    // NICs differ in which tags, options and extension headers they see through. A client could
    // otherwise use one to send a segment to a worker that does not know its connection.
    net::Packet packet;
    net::parse(frame, packet);
    if (packet.kind == net::Packet::Kind::other_ip) {
      if (const auto quote = net::quote_in(packet)) packet = quote->segment;
    }
    if (packet.kind != net::Packet::Kind::tcp) return {};
    const uint32_t plain_at = net::ethernet_bytes + (packet.v6 ? net::ipv6_bytes : net::ipv4_bytes);
    if (packet.transport_at == plain_at) return {};
    return rss_hash(packet) % rss_entries_ % workers_;
  }

 private:
  unsigned workers_;
  unsigned rss_entries_;
  base::Hasher hasher_;
};

}  // namespace headgate::dpdk
