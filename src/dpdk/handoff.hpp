#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "headgate/base/ring.hpp"
#include "headgate/net/frame.hpp"

struct rte_mbuf;

namespace headgate::dpdk {

/// A ring from each worker to each other one, so that frames keep their order and nobody waits.
class Handoff {
 public:
  static constexpr size_t ring_frames = 4096;

  enum class Task : uint8_t {
    process,   ///< It came from `side`, on a connection of the receiving worker's.
    transmit,  ///< It must go out on `side`, where the sending worker has no queue.
  };
  struct Item {
    rte_mbuf* buffer;
    net::Side side;
    Task task;
  };

  explicit Handoff(unsigned workers) : workers_(workers), rings_(size_t{workers} * workers) {
    for (unsigned from = 0; from < workers; ++from) {
      for (unsigned to = 0; to < workers; ++to) {
        if (from == to) continue;
        rings_[from * workers + to] = std::make_unique<base::Ring<Item>>(ring_frames);
      }
    }
  }

  [[nodiscard]] unsigned workers() const { return workers_; }
  base::Ring<Item>& ring(unsigned from, unsigned to) { return *rings_[from * workers_ + to]; }

 private:
  unsigned workers_;
  std::vector<std::unique_ptr<base::Ring<Item>>> rings_;
};

}  // namespace headgate::dpdk
