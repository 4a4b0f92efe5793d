#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "headgate/base/hash.hpp"
#include "headgate/net/packet.hpp"

namespace headgate::dpdk {

/// A Toeplitz key that repeats every 16 bits, and so hashes both directions of a connection alike.
std::vector<uint8_t> symmetric_rss_key(size_t bytes);

/// Finds the worker that owns a frame's connection, among several.
///
/// It does so for every frame, also under RSS, where it repeats the NIC's hash. NICs differ in the
/// tags, options and extension headers that they see through, and a client could otherwise use one
/// to send a segment to a worker that does not know its connection. RSS only saves the hand-over.
class Steering {
 public:
  /// `rss_entries` is the size of the ports' RSS tables, which count through the workers; or zero.
  Steering(unsigned workers, unsigned rss_entries, const base::Hasher& hasher);

  /// None if it may stay with the worker that read it.
  [[nodiscard]] std::optional<unsigned> owner(const net::Frame& frame, net::Side from) const;

 private:
  [[nodiscard]] uint32_t rss_hash(const net::Packet& packet) const;

  unsigned workers_;
  unsigned rss_entries_;
  base::Hasher hasher_;
  /// rte_softrss() of each value of the high and the low byte of a 16-bit word.
  std::array<std::array<uint32_t, 256>, 2> byte_hashes_{};
};

}  // namespace headgate::dpdk
