#pragma once

#include <cstdint>
#include <mutex>
#include <vector>

#include "account.hpp"

// How threads that the kernel may preempt get at an entry, without a lock that workers wait for.
//
// The borrower marks the entry and works on a copy. It writes what changed to fresh records, and
// one compare-and-swap of the entry's head puts them in force and ends the loan. A worker that
// finds the mark waits some microseconds at most, then removes it and goes on. The swap then fails,
// and the borrower begins again. Only workers write an entry's `state` and a log's chunks, so a
// borrower leaves them a flag instead: flag::erased or Share::rebase.
namespace headgate::limit {

/// One attempt. Needs KeyTable::borrowers.
class Loan {
 public:
  Loan(KeyTable& table, uint32_t slot, std::vector<Log::Run>* runs);

  /// False if a worker took the entry back while it was copied.
  [[nodiscard]] bool is_whole() const { return whole_; }
  EntryCopy& copy() { return copy_; }
  /// False if a worker has taken the entry back, and nothing was changed.
  bool end(const Account& account);

 private:
  KeyTable& table_;
  Entry& entry_;
  EntryHead marked_{};
  EntryCopy copy_;
  Share share_before_;
  bool whole_ = false;
};

/// Calls `visit` with the slot's account, perhaps several times; only the last call takes effect.
/// A sliding log's account sees all its tokens at the newest time, and `runs` gets the true times.
template <class Visit>
void borrow_slot(KeyTable& table, uint32_t slot, base::Now now, Visit visit,
                 std::vector<Log::Run>* runs = nullptr) {
  const std::lock_guard guard(table.borrowers);
  while (true) {
    Loan loan(table, slot, runs);
    if (!loan.is_whole()) continue;
    Account account(table, loan.copy(), now);
    visit(account);
    if (loan.end(account)) return;
  }
}

/// The same for a key. False if it has no entry, in which case no call of `visit` took effect.
template <class Visit>
bool borrow_key(KeyTable& table, uint64_t hash, base::Now now, Visit visit,
                std::vector<Log::Run>* runs = nullptr) {
  const uint32_t slot = table.find(stored(hash));
  bool found = false;
  const auto visit_if_found = [&](Account& account) {
    found = account.is(stored(hash));
    if (found) visit(account);
  };
  if (slot != KeyTable::no_slot) borrow_slot(table, slot, now, visit_if_found, runs);
  return found;
}

}  // namespace headgate::limit
