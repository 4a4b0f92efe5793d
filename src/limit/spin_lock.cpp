#include "spin_lock.hpp"

#include <thread>

namespace headgate::limit {

uint16_t lock_contended(std::atomic<uint16_t>& word) {
  // After so many turns the holder has lost its CPU, perhaps to this thread.
  constexpr unsigned patience = 256;
  for (unsigned turn = 0;; ++turn) {
    if ((word.load(std::memory_order_relaxed) & flag::locked) == 0) {
      const uint16_t before = word.exchange(flag::locked, std::memory_order_acquire);
      if ((before & flag::locked) == 0) return before;
    }
    if (turn >= patience) std::this_thread::yield();
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
  }
}

}  // namespace headgate::limit
