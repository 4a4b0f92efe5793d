#include "borrow.hpp"

#include "unlocked_copy.hpp"

namespace headgate::limit {

Loan::Loan(KeyTable& table, uint32_t slot, std::vector<Log::Run>* runs)
    : table_(table), entry_(table.entry(slot)), copy_{.slot = slot} {
  for (unsigned turn = 0;; ++turn) {
    marked_ = copy_.head = entry_.head();
    marked_.flags |= flag::borrowed;
    if ((copy_.head.flags & flag::locked) == 0 && entry_.swap_head(copy_.head, marked_)) {
      break;
    }
    spin(turn);
  }
  if (runs != nullptr) runs->clear();
  copy_.hash = entry_.hash.load(std::memory_order_relaxed);
  unlocked_copy(copy_.state, entry_.state);
  if (copy_.head.quota != 0) {
    const Quota& quota = table.quotas[copy_.head.quota];
    if (quota.spec.scope != base::Scope::local) {
      unlocked_copy(copy_.share, table.shares[copy_.head.extra]);
      share_before_ = copy_.share;
      if (copy_.share.detail != 0) {
        unlocked_copy(copy_.detail, table.details[copy_.share.detail].detail);
      }
    }
    if (quota.rate.kind == Kind::log) {
      const Log log(table.chunks, copy_.state);
      if (runs != nullptr && (copy_.head.flags & flag::erased) == 0) log.copy_runs(*runs);
      copy_.state = log.without_chunks();
    }
  }
  whole_ = entry_.swap_head(marked_, marked_);
}

bool Loan::end(const Account& account) {
  EntryHead head = account.head();
  if (account.share() == nullptr ||
      (copy_.share == share_before_ && account.detail() == copy_.detail)) {
    return entry_.swap_head(marked_, head);
  }
  head.extra = table_.shares.take();
  Share& fresh = table_.shares[head.extra];
  fresh = copy_.share;
  fresh.detail = 0;
  table_.keep_detail(fresh, account.detail());
  const bool swapped = entry_.swap_head(marked_, head);
  table_.free_share(swapped ? copy_.head.extra : head.extra);
  return swapped;
}

}  // namespace headgate::limit
