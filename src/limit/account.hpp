#pragma once

#include <cstdint>

#include "headgate/limit/core.hpp"
#include "ledger.hpp"
#include "meter.hpp"

namespace headgate::limit {

/// One key's entry, locked while this lives. A thread holds one at a time.
class Account {
 public:
  /// The memory() of an entry that may not be evicted.
  static constexpr double must_keep = 2;

  /// Whatever is in the slot; empty if that is unused or `no_slot`.
  Account(Ledger& ledger, uint32_t slot, base::Now now);
  /// The key's entry, or an empty account.
  static Account find(Ledger& ledger, uint64_t hash, base::Now now);
  /// The key's entry, a new one, or the quota's overflow bucket.
  static Account open(Ledger& ledger, const Quota& quota, uint64_t hash, base::Now now,
                      Events& events);
  static Account overflow(Ledger& ledger, const Quota& quota, base::Now now);
  ~Account();
  Account(const Account&) = delete;
  Account& operator=(const Account&) = delete;

  explicit operator bool() const { return quota_ != nullptr; }
  [[nodiscard]] bool is(uint64_t hash) const;
  [[nodiscard]] bool is_overflow() const { return slot_ == Ledger::no_slot; }
  [[nodiscard]] const Quota& quota() const { return *quota_; }
  [[nodiscard]] const Meter& meter() const { return meter_; }
  /// Null for local scope.
  [[nodiscard]] const Share* share() const { return share_; }

  /// From zero for an entry that could be forgotten unnoticed, up to `must_keep`.
  [[nodiscard]] double memory() const;
  void replace(uint64_t hash, const Quota& quota);
  /// Goes over to the quota that the key now has, and learns its name if that is needed.
  void adopt(const Quota& quota, const Key& key);
  void clear();
  void tidy() { meter_.tidy(); }

  Outcome decide(const Question& question, bool store_failed, Events& events);
  /// Below zero, takes a charge back.
  void charge(int64_t tokens);
  /// Changes nothing, even if the quota is not the entry's.
  [[nodiscard]] Standing standing(const Quota& quota, int64_t cost) const;

  // Tokens on cores. They count against the capacity, and are charged when they come back.

  /// Counts a visit, and tells whether there have been several within a few milliseconds.
  bool visit();
  [[nodiscard]] uint32_t on_cores() const { return share_ ? share_->on_cores : entry_->extra; }
  /// Sets aside up to `wanted` tokens, or none.
  int64_t lend(int64_t wanted, int64_t cost);
  /// `floor` is the bucket's state had it seen only these tokens, or zero.
  void take_back(int64_t lent, int64_t spent, int64_t lent_ns, State floor);

  // Reconciliation, in share.cpp. All need a share.

  /// False if there is nothing to tell or ask.
  bool begin_call(uint32_t serial, Call& call);
  void end_call(const Call& call, const Answer& answer);
  void fail_call(const Call& call);
  void add_seed(Call& call) const;
  /// Takes over the fleet's state from an answer.
  void hear(const Call& call, const Answer& answer);
  void remember_spent(uint32_t cost, int64_t until_ns);
  void request(Need need);

 private:
  Account(Ledger& ledger, uint64_t hash, const Quota* make, base::Now now, Events* events);
  Account(Ledger& ledger, const Quota& overflowing, base::Now now);
  void lock(Entry& entry);
  void load();
  void unlock();
  void set_scope(const Quota& quota);
  void set_on_cores(uint32_t tokens) { (share_ ? share_->on_cores : entry_->extra) = tokens; }
  void divide_by(uint32_t hosts);
  [[nodiscard]] int64_t wait_ns(const Meter& meter, int64_t cost) const;
  [[nodiscard]] int64_t spent_for_ns(int64_t cost) const;
  /// `is_guess`: with word from the store, the request might have passed.
  Outcome refuse(int64_t wait_ns, bool is_guess = false);

  [[nodiscard]] Meter confirmed() const;
  [[nodiscard]] int64_t unconfirmed() const;
  [[nodiscard]] bool within_share(int64_t tokens) const;
  [[nodiscard]] int64_t share_left() const;
  void record(int64_t tokens, int64_t at_ns);
  void schedule();
  void heed(const Notice& notice);

  Ledger& ledger_;
  base::Now now_;
  uint32_t slot_ = Ledger::no_slot;
  uint16_t word_ = 0;
  bool wake_ = false;
  Entry* entry_ = nullptr;
  const Quota* quota_ = nullptr;
  Share* share_ = nullptr;
  Meter meter_;
};

/// The state that an answer tells of, at the moment when the store gave it. Not for logs.
Meter meter_of(const Quota& quota, const Answer& answer, int64_t offset_ns);

/// A call about a key, with nothing to say yet.
Call call_for(const Quota& quota, const Name& name, uint64_t hash, base::Now now);

}  // namespace headgate::limit
