#pragma once

#include <array>
#include <span>

#include "checksum_verdict.hpp"
#include "handoff.hpp"
#include "headgate/base/counter.hpp"
#include "headgate/engine/io.hpp"
#include "port.hpp"

namespace headgate::dpdk {

/// One worker's share of a port's traffic.
struct PortCounters {
  base::Counter rx_packets;
  base::Counter rx_bytes;
  base::Counter rx_oversized;
  base::Counter rx_discarded;
  base::Counter tx_packets;
  base::Counter tx_bytes;
  base::Counter tx_dropped;
};

inline net::Frame to_frame(rte_mbuf* buffer) {
  return {rte_pktmbuf_mtod(buffer, uint8_t*), buffer, buffer->data_len,
          static_cast<uint16_t>(buffer->buf_len - buffer->data_off),
          is_tcp_checksum_verified(buffer)};
}

/// Where one worker's frames enter and leave. Nothing here waits.
class WorkerIo final : public engine::Io {
 public:
  static constexpr size_t max_burst = 64;

  /// The way out on one side: a queue, or the ring to the worker that has it.
  struct Exit {
    Queue queue;
    base::Ring<Handoff::Item>* relay = nullptr;
  };

  WorkerIo(rte_mempool* pool, const std::array<Exit, 2>& exits) : pool_(pool), exits_(exits) {}

  /// Fills the front of `frames`, which is at most `max_burst` long, and returns how many.
  size_t receive(net::Side from, const Queue& queue, std::span<net::Frame> frames);
  /// Frames that were received, and count as missed.
  void discard(net::Side from, std::span<const net::Frame> frames) {
    counters_[static_cast<size_t>(from)].rx_discarded.add(frames.size());
    release(frames);
  }

  void transmit(net::Side to, std::span<const net::Frame> frames) override;
  void release(std::span<const net::Frame> frames) override;
  size_t allocate(std::span<net::Frame> frames) override;

  [[nodiscard]] const PortCounters& counters(net::Side side) const {
    return counters_[static_cast<size_t>(side)];
  }
  [[nodiscard]] uint64_t buffer_shortages() const { return buffer_shortages_.get(); }

 private:
  void transmit_burst(net::Side to, std::span<const net::Frame> frames);

  rte_mempool* pool_;
  std::array<Exit, 2> exits_;
  std::array<PortCounters, 2> counters_;
  base::Counter buffer_shortages_;
};

}  // namespace headgate::dpdk
