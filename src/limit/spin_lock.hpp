#pragma once

#include <atomic>
#include <cstdint>

#include "headgate/limit/entry.hpp"

namespace headgate::limit {

/// For sections that are short and never block.
class SpinLock {
 public:
  void lock() {
    if (word_.exchange(flag::locked, std::memory_order_acquire) != 0) lock_contended(word_);
  }
  void unlock() { word_.store(0, std::memory_order_release); }

 private:
  std::atomic<uint16_t> word_{0};
};

}  // namespace headgate::limit
