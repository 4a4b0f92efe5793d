#pragma once

#include <cstddef>

#include "headgate/net/frame.hpp"

namespace headgate::dpdk {

/// Which worker uses which queue. With RSS, queue N of both ports belongs to worker N. Otherwise
/// the work is staggered: of two single-queue ports, each worker reads one and writes the other.
struct QueuePlan {
  unsigned workers = 1;
  bool symmetric_rss = false;

  [[nodiscard]] constexpr unsigned reader(net::Side side, size_t queue) const {
    return (queue + (side == net::Side::inside && !symmetric_rss ? 1 : 0)) % workers;
  }

  struct Exit {
    size_t queue;
    unsigned writer;  ///< The only worker that touches that queue.
  };
  /// The way out on a port with `queues` transmit queues.
  [[nodiscard]] constexpr Exit exit(net::Side side, size_t queues, unsigned worker) const {
    const unsigned shift = side == net::Side::outside ? 1 : 0;
    const size_t queue = (worker + workers - shift) % workers % queues;
    return {queue, static_cast<unsigned>((queue + shift) % workers)};
  }
};

}  // namespace headgate::dpdk
