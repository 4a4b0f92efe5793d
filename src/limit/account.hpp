#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "headgate/limit/core.hpp"
#include "key_table.hpp"
#include "meter.hpp"

namespace headgate::limit {

/// An entry as a borrower has read it.
struct EntryCopy {
  Share share;
  State state = 0;
  ShareDetail detail;
  uint64_t hash = 0;
  EntryHead head{};
  uint32_t slot = 0;
};

/// All that a key has used, in a form that another entry can go on from.
struct Counts {
  State state = 0;
  int64_t logged_ns = 0;  ///< As in ShareDetail.
  uint32_t logged = 0;
  bool in_debt = false;
  std::optional<Name> name;
};

/// One key's entry. A worker's account holds the entry's lock while it lives, and a worker has one
/// at a time. Other threads get theirs from borrow.hpp.
class Account {
 public:
  /// The memory() of an entry that may not be evicted.
  static constexpr double must_keep = 2;

  /// Whatever is in the slot; empty if that is unused or `no_slot`.
  Account(KeyTable& table, uint32_t slot, base::Now now);
  /// The key's entry, or an empty account.
  static Account find(KeyTable& table, uint64_t hash, base::Now now);
  /// The key's entry, a new one, or the quota's overflow bucket.
  static Account open(KeyTable& table, const Quota& quota, uint64_t hash, base::Now now,
                      Events& events);
  static Account overflow(KeyTable& table, const Quota& quota, base::Now now);
  /// Changes only the copy.
  Account(KeyTable& table, EntryCopy& copy, base::Now now);
  ~Account();
  Account(const Account&) = delete;
  Account& operator=(const Account&) = delete;

  explicit operator bool() const { return quota_ != nullptr; }
  [[nodiscard]] bool is(uint64_t hash) const { return hash_ == hash; }
  [[nodiscard]] uint64_t hash() const { return hash_; }
  [[nodiscard]] EntryHead head() const { return head_; }
  [[nodiscard]] bool is_overflow() const { return slot_ == KeyTable::no_slot; }
  [[nodiscard]] const Quota& quota() const { return *quota_; }
  [[nodiscard]] const Meter& meter() const { return meter_; }
  /// Null for local scope.
  [[nodiscard]] const Share* share() const { return share_; }
  [[nodiscard]] const ShareDetail& detail() const { return detail_; }

  /// From zero for an entry that could be forgotten unnoticed, up to `must_keep`.
  [[nodiscard]] double memory() const;
  /// Whether it has counts that will still matter after that time.
  [[nodiscard]] bool outlasts(int64_t span_ns) const;
  [[nodiscard]] Counts counts() const;
  /// Goes on from counts under this quota, which the store may or may not have heard of.
  void take_over(const Counts& counts, std::span<const Log::Run> runs = {});
  void replace(uint64_t hash, const Quota& quota);
  /// Refuses if adopt() would forgive use that the quota is to keep. See Spec::keeps_use.
  std::optional<Outcome> refuse_excess(const Question& question);
  /// Goes over to the quota that the key now has, and learns its name if that is needed.
  void adopt(const Quota& quota, const Key& key);
  void clear();
  void tidy() { meter_.tidy(); }

  Outcome decide(const Question& question, bool store_failed, Events& events);
  /// Below zero, takes back a charge that was made at that time.
  void charge(int64_t tokens, int64_t at_ns);
  /// The same, and what a local window cannot hold moves to the next.
  void settle(int64_t tokens, int64_t at_ns);
  /// For a borrower: lets a sliding log see its true times, in chunks that only it uses.
  void use_log(std::span<const Log::Run> runs, Chunks& chunks);
  /// Changes nothing, even if the quota is not the entry's.
  [[nodiscard]] Balance standing(const Quota& quota, int64_t cost) const;
  /// The meter as it would be under `quota`.
  [[nodiscard]] Meter view(const Quota& quota) const;
  /// Whether a key that is new under `quota` goes on from this entry.
  [[nodiscard]] bool passes_to(const Quota& quota) const;

  // Tokens on cores. They count against the capacity, and are charged when they come back.

  /// Counts a visit, and tells whether there have been several within a few milliseconds.
  bool visit();
  [[nodiscard]] uint32_t on_cores() const { return share_ ? detail_.on_cores : head_.extra; }
  /// Sets aside up to `wanted` tokens, or none.
  int64_t lend(int64_t wanted, int64_t cost);
  /// `floor` is the bucket's state had it seen only these tokens, or zero.
  void take_back(int64_t lent, int64_t spent, int64_t lent_ns, State floor);

  // Reconciliation, in share.cpp. All need a share.

  /// False if there is nothing to tell or ask.
  bool begin_call(uint32_t serial, Call& call);
  void end_call(const Call& call, const Answer& answer);
  void fail_call(const Call& call);
  /// For a charge of an exact key that may or may not have been applied.
  void fail_charge(const Call& call);
  void add_seed(Call& call) const;
  /// Charges what the store is not known to have, or has not been sent.
  void add_unconfirmed(Meter& meter) const;
  void add_unsent(Meter& meter) const;
  /// Takes over the fleet's state from an answer.
  void hear(const Call& call, const Answer& answer);
  void remember_spent(uint32_t cost, int64_t until_ns);
  void forget_spent();
  void request(Need need);

 private:
  Account(KeyTable& table, uint64_t hash, const Quota* make, base::Now now, Events* events);
  Account(KeyTable& table, const Quota& overflowing, base::Now now);
  void lock(Entry& entry);
  void load();
  void unlock();
  void inherit();
  void set_name(const Name& name);
  void set_scope(const Quota& quota);
  void set_on_cores(uint32_t tokens) { (share_ ? detail_.on_cores : head_.extra) = tokens; }
  void divide_by(uint32_t hosts);
  [[nodiscard]] int64_t wait_ns(const Meter& meter, int64_t cost) const;
  [[nodiscard]] int64_t excess_wait_ns(const Quota& quota, int64_t cost) const;
  [[nodiscard]] int64_t spent_for_ns(int64_t cost) const;
  /// `is_guess`: with word from the store, the request might have passed.
  Outcome refuse(int64_t wait_ns, bool is_guess = false);

  [[nodiscard]] Meter confirmed() const;
  [[nodiscard]] int64_t unconfirmed() const;
  [[nodiscard]] bool within_share(int64_t tokens) const;
  [[nodiscard]] int64_t share_left() const;
  void record(int64_t tokens, int64_t at_ns);
  void schedule();
  [[nodiscard]] bool is_quiet(int64_t unsent, uint32_t hosts) const;
  void heed(const Notice& notice);

  KeyTable& table_;
  base::Now now_;
  uint32_t slot_ = KeyTable::no_slot;
  uint64_t hash_ = 0;
  EntryHead head_{};
  bool wake_ = false;
  Entry* entry_ = nullptr;  // Null for a borrower.
  const Quota* quota_ = nullptr;
  Share* share_ = nullptr;
  ShareDetail detail_;
  Meter meter_;
};

/// The state that an answer tells of, at the moment when the store gave it. Not for logs.
Meter meter_of(const Quota& quota, const Answer& answer, int64_t offset_ns);

/// Call::variant for a key that may be new to the store.
uint32_t variant_to_inherit(const Quota& quota);

/// A call about a key, with nothing to say yet.
Call call_for(const Quota& quota, const Name& name, uint64_t hash, base::Now now);

}  // namespace headgate::limit
