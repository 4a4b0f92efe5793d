#include "steering.hpp"

#include <rte_thash.h>

#include "headgate/net/steer.hpp"

namespace headgate::dpdk {

std::vector<uint8_t> symmetric_rss_key(size_t bytes) {
  std::vector<uint8_t> key(bytes);
  for (size_t i = 0; i < bytes; ++i) key[i] = i % 2 == 0 ? 0x6d : 0x5a;
  return key;
}

Steering::Steering(unsigned workers, unsigned rss_entries, const base::Hasher& hasher)
    : workers_(workers), rss_entries_(rss_entries), hasher_(hasher) {
  const std::vector<uint8_t> key = symmetric_rss_key(2 * sizeof(uint32_t));
  for (uint32_t value = 0; value < 256; ++value) {
    uint32_t high = value << 8;
    uint32_t low = value;
    byte_hashes_[0][value] = rte_softrss(&high, 1, key.data());
    byte_hashes_[1][value] = rte_softrss(&low, 1, key.data());
  }
}

// rte_softrss() takes a step for each set bit: 128 ns for an IPv4 frame and 334 ns for IPv6, where
// its tabulated results take 2 and 5 ns. Toeplitz is linear under XOR, and this key hashes each
// 16-bit word alike, so the words can be folded into one.
uint32_t Steering::rss_hash(const net::Packet& packet) const {
  const uint8_t* addresses = packet.ip() + (packet.v6 ? 8 : 12);
  uint16_t folded = packet.source_port ^ packet.destination_port;
  for (int at = 0; at < (packet.v6 ? 32 : 8); at += 2) folded ^= base::load_be16(addresses + at);
  return byte_hashes_[0][folded >> 8] ^ byte_hashes_[1][folded & 0xff];
}

std::optional<unsigned> Steering::owner(const net::Frame& frame, net::Side from) const {
  if (rss_entries_ == 0) {
    const auto hash = net::steering_hash(frame, from, hasher_);
    return hash ? std::optional<unsigned>(base::reduce(*hash, workers_)) : std::nullopt;
  }
  net::Packet packet;
  if (!net::steering_packet(frame, from, packet)) return {};
  return rss_hash(packet) % rss_entries_ % workers_;
}

}  // namespace headgate::dpdk
