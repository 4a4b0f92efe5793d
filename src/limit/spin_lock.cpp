#include "spin_lock.hpp"

#include <thread>

#include "headgate/limit/entry.hpp"

namespace headgate::limit {

void spin(unsigned turn) {
  if (turn >= spin_patience) std::this_thread::yield();  // The holder may need this very CPU.
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

EntryHead Entry::lock() {
  for (unsigned turn = 0;; ++turn) {
    EntryHead seen = head.load(std::memory_order_relaxed);
    if (try_lock(seen)) return seen;
    if (turn >= spin_patience && (seen.flags & flag::borrowed) != 0) {
      EntryHead taken = seen;
      taken.flags ^= flag::borrowed | flag::locked;
      if (head.compare_exchange_strong(seen, taken, std::memory_order_acquire)) {
        taken.flags ^= flag::locked;
        return taken;
      }
    }
    spin(turn);
  }
}

}  // namespace headgate::limit
