#pragma once

#include <functional>

namespace headgate::dpdk {

/// When its peer leaves, the memif driver marks the port as disconnected and unmaps its rings at
/// once, on DPDK's interrupt thread. A worker in the middle of a burst would crash, and DPDK offers
/// no hook. So while this lives, a munmap() on that thread first calls `wait_for_workers`.
class UnmapGuard {
 public:
  explicit UnmapGuard(std::function<void()> wait_for_workers);
  ~UnmapGuard();
  UnmapGuard(const UnmapGuard&) = delete;
  UnmapGuard& operator=(const UnmapGuard&) = delete;
};

}  // namespace headgate::dpdk
