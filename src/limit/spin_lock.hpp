#pragma once

#include <atomic>
#include <cstdint>

namespace headgate::limit {

/// Tens of microseconds. A holder that takes longer has lost its CPU.
constexpr unsigned spin_patience = 1024;

/// One turn of a wait for another thread.
void spin(unsigned turn);

/// For sections that are short and never block.
class SpinLock {
 public:
  void lock() {
    for (unsigned turn = 0; !grab(); ++turn) spin(turn);
  }
  /// Gives up on a holder that has lost its CPU.
  bool try_lock() {
    for (unsigned turn = 0; turn < spin_patience; ++turn) {
      if (grab()) return true;
      spin(turn);
    }
    return false;
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  bool grab() {
    return !held_.load(std::memory_order_relaxed) &&
           !held_.exchange(true, std::memory_order_acquire);
  }

  std::atomic<bool> held_{false};
};

}  // namespace headgate::limit
