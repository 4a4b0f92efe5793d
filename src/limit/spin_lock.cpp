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
    EntryHead seen = head();
    const uint16_t in_the_way = turn < spin_patience ? flag::locked | flag::borrowed : flag::locked;
    EntryHead held = seen;
    held.flags = (seen.flags & ~flag::borrowed) | flag::locked;
    if ((seen.flags & in_the_way) == 0 && swap_head(seen, held)) {
      seen.flags &= ~flag::borrowed;
      return seen;
    }
    spin(turn);
  }
}

}  // namespace headgate::limit
