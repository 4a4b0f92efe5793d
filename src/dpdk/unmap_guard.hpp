#pragma once

#include <functional>

namespace headgate::dpdk {

/// For a process with a memif port. When the peer leaves, that driver marks the port as
/// disconnected and unmaps its rings at once, on DPDK's interrupt thread. A worker in the middle of
/// a burst would crash, and DPDK offers no hook. So while this lives, the driver's calls of
/// munmap(), and no others, first call `wait_for_workers`.
class UnmapGuard {
 public:
  /// The EAL must have loaded the driver. Throws base::Failure.
  explicit UnmapGuard(std::function<void()> wait_for_workers);
  ~UnmapGuard();
  UnmapGuard(const UnmapGuard&) = delete;
  UnmapGuard& operator=(const UnmapGuard&) = delete;
};

}  // namespace headgate::dpdk
