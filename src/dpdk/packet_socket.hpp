#pragma once

#include <rte_mbuf.h>

#include <array>
#include <cstdint>

#include "headgate/base/descriptor.hpp"

namespace headgate::dpdk {

/// An AF_PACKET socket that reads into mbufs and writes from them.
///
/// DPDK's net_af_packet is not transparent: it reassembles IP fragments, turns an 802.1ad tag into
/// 802.1Q, cuts long frames short, reads what the host itself sends, and can block when sending.
class PacketSocket {
 public:
  static constexpr uint16_t max_burst = 32;

  explicit PacketSocket(rte_mempool* pool) : pool_(pool) {}
  ~PacketSocket();
  PacketSocket(const PacketSocket&) = delete;
  PacketSocket& operator=(const PacketSocket&) = delete;

  /// With room for about `queue_frames` in each direction. Gives zero or an errno.
  int open(int interface_index, unsigned queue_frames);

  /// For one thread. A frame that did not fit has a `pkt_len` beyond its `data_len`.
  uint16_t receive(rte_mbuf** buffers, uint16_t most);
  /// For any number of threads. Moves the buffers that it did not take to the end.
  uint16_t transmit(rte_mbuf** buffers, uint16_t count) const;

  /// Frames that the kernel has dropped so far for lack of room. For one thread at a time.
  uint64_t missed();

 private:
  base::Descriptor socket_;
  rte_mempool* pool_;
  std::array<rte_mbuf*, max_burst> spare_{};
  uint16_t spare_count_ = 0;
  uint64_t missed_ = 0;
};

}  // namespace headgate::dpdk
