#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "headgate/base/doorbell.hpp"
#include "headgate/base/hash.hpp"
#include "headgate/base/time.hpp"
#include "headgate/limit/entry.hpp"
#include "headgate/limit/quota.hpp"

namespace headgate::limit {

class Account;
class KeyTable;
struct ExactReply;
struct CoreState;

/// One exact rule's part in a request.
struct Question {
  const Quota* quota = nullptr;
  Key key;
  uint32_t cost = 1;
  bool charge = true;  ///< False after check().
};

using WaitId = uint32_t;

/// One worker's way to the host's counts. No call allocates, throws or waits for I/O.
///
/// For several rules, reserve() each in turn. An admission is already charged, so to commit is to
/// do nothing; if a later rule refuses, refund() the earlier ones and take the longest wait() of
/// all.
///
/// If none refuses and some say `ask`, refund() the others and ask() about those. When next_woken()
/// gives the cookie, go through the rules again with resume() in place of reserve() or check() for
/// the exact ones, refund() as before if one refuses, and then end_wait().
class Core {
 public:
  Core(KeyTable& table, unsigned worker);

  void prefetch(uint64_t hash) const {
    if (!occupied_.empty()) __builtin_prefetch(&pairs_[hash & pair_mask_]);
    __builtin_prefetch(&lines_[base::reduce(hash, line_count_)], 1);
    // Without this, GCC finds the function, or a caller, free of effects and drops the call.
    asm volatile("");
  }

  /// For a shared scope, some time after prefetch(): fetches the key's second cache line.
  void prefetch_shared(uint64_t hash) const {
    const Entry& entry = lines_[base::reduce(hash, line_count_)].likely_entry(hash);
    __builtin_prefetch(shares_ + entry.head().extra * sizeof(Line), 1);
    asm volatile("");
  }

  /// Charges `cost`, which is at least 1, if the key has that much.
  Outcome reserve(const Quota& quota, const Key& key, uint32_t cost, base::Now now) {
    if (take_at_once(quota, key.hash, cost, now)) return {.source = Outcome::Source::host};
    return reserve_slowly(quota, key, cost, now);
  }
  // The two halves of reserve(). The first makes most admissions, and otherwise changes nothing.
  bool take_at_once(const Quota& quota, uint64_t hash, uint32_t cost, base::Now now);
  Outcome reserve_slowly(const Quota& quota, const Key& key, uint32_t cost, base::Now now);
  /// Undoes an admission, with the arguments that made it. Does nothing for other outcomes.
  void refund(const Quota& quota, const Key& key, uint32_t cost, base::Now now, Outcome outcome);

  /// True if this core remembers that reserve() refuses. Asking every rule this first spares a
  /// flood the reservations and refunds of the rules that would admit it.
  bool known_refusal(const Quota& quota, uint64_t hash, uint32_t cost, base::Now now) {
    if (occupied_.empty()) return false;
    const int64_t now_ns = now.mono.time_since_epoch().count();
    const Slot& slot = slot_for(hash);
    return slot.hash == hash && slot.quota == quota.index && now_ns < slot.expires_ns &&
           slot.refuses(cost, now_ns);
  }

  /// What reserve() would say, without the charge: for a rule that a response charges later.
  Outcome check(const Quota& quota, const Key& key, uint32_t cost, base::Now now);
  /// Corrects a charge once its true cost is known, in any scope. A difference above zero is
  /// charged now, into debt if need be. One below zero is taken off what was counted at
  /// `charged_at`.
  void settle(const Charge& charge, int64_t difference, base::Instant charged_at, base::Now now);
  /// Charges what check() did not, whether or not the key has that much.
  void charge(const Charge& charge, base::Now now) { settle(charge, charge.cost, now.mono, now); }
  /// Ends what an `open` quota admitted.
  void release(const Charge& charge, base::Now now);

  /// The time until reserve() would admit, as far as this host knows; zero if it would now. Makes
  /// no entry, and in a flood touches no shared memory.
  base::Duration wait(const Quota& quota, const Key& key, uint32_t cost, base::Now now);
  /// After an admission, for quota headers. Divides, so call it only when they are wanted.
  Balance standing(const Quota& quota, const Key& key, base::Now now);

  /// Sends the questions to the store. None: there is no room to wait, so use unanswered().
  /// Neighbours that are variants of one key are charged all or none, in one step.
  std::optional<WaitId> ask(std::span<const Question> questions, uint32_t cookie, base::Now now);
  /// Decides by `on_failure`, for a request that cannot wait. Never says `ask`.
  Outcome unanswered(const Question& question, base::Now now);
  /// The cookie of a wait whose answers or time-out have come; each is given once.
  std::optional<uint32_t> next_woken(base::Now now);
  /// The store's verdict, or that of `on_failure`. Says `ask` only for a question that was not part
  /// of the wait, as after a reload.
  Outcome resume(WaitId wait, const Question& question, base::Now now);
  /// Also cancels. Whatever the store admitted and resume() did not collect is refunded.
  void end_wait(WaitId wait);
  /// True while answers may come, for which next_woken() must be polled.
  [[nodiscard]] bool waiting() const;
  /// Rung with each answer. Set it before the first ask().
  void set_doorbell(base::Doorbell& doorbell);

  /// Between bursts, and by next_deadline(): gives idle tokens back and follows clears.
  void tick(base::Now now);
  [[nodiscard]] base::Instant next_deadline() const;
  /// Gives back all tokens, idle or not.
  void return_leases(base::Now now);

 private:
  /// Tokens drawn from the host's bucket, or a note of when that bucket next admits.
  struct Slot {
    uint64_t hash = 0;
    int64_t expires_ns = 0;
    /// With tokens: when a bucket that had seen only their use would be full again, in the bucket's
    /// units from `expires_ns`. In a note: the time from which the key admits.
    int64_t mark = 0;
    int32_t tokens = 0;  ///< In a note: minus the cost that it is about.
    uint16_t quota = 0;
    bool listed = false;                                ///< In `occupied_`.
    Outcome::Source source = Outcome::Source::nowhere;  ///< Of a noted refusal.

    [[nodiscard]] bool refuses(uint32_t cost, int64_t now_ns) const {
      return tokens < 0 && cost >= -int64_t{tokens} && now_ns < mark;
    }
  };
  struct alignas(64) Pair {
    std::array<Slot, 2> slots;
  };
  /// The rest of a slot that holds tokens.
  struct Lease {
    State state = 0;  ///< The host's, when they were drawn.
    int64_t drawn_ns = 0;
    int64_t offset_ns = 0;
    int32_t drawn = 0;
    uint32_t elsewhere = 0;  ///< What other cores held.
    bool stale = false;      ///< `state` cannot tell the key's standing.
  };

  Slot& slot_for(uint64_t hash) {
    auto& slots = pairs_[hash & pair_mask_].slots;
    return slots[slots[1].hash == hash ? 1 : 0];
  }
  template <class Admit>
  bool admit_if_cool(const Quota& quota, uint64_t hash, int64_t now_ns, Admit admit);
  bool reserve_in_window(const Quota& quota, uint64_t hash, uint32_t cost, base::Now now);
  bool reserve_in_quiet_bucket(const Quota& quota, uint64_t hash, uint32_t cost, int64_t now_ns);
  bool reserve_plain(const Quota& quota, uint64_t hash, uint32_t cost, int64_t now_ns);
  Outcome decide(const Question& question, base::Now now, bool store_failed);
  Slot* current(const Quota& quota, uint64_t hash, base::Now now);
  Slot* own_slot(uint64_t hash);
  Slot* free_slot(uint64_t hash, base::Now now);
  void fill(Slot& slot, Slot value, base::Now now);
  Lease& lease_of(const Slot& slot);
  void draw(Account& account, const Question& question, int64_t wanted, base::Now now);
  void note(const Question& question, Outcome outcome, base::Now now);
  int64_t return_lease(Slot& slot, Account& account);
  void vacate(Slot* slot, base::Now now);
  void give_back(const Charge& charge, base::Now now);
  bool settle_in_store(const Charge& charge, int64_t difference, int64_t at_ns, base::Now now);
  void keep_own_log(const Quota& quota, uint64_t hash, int64_t tokens, base::Now now);
  bool send(Call call);
  void send_refund(ExactReply& reply);

  Line* lines_;
  const std::byte* shares_;
  uint64_t line_count_;
  uint64_t pair_mask_;
  std::vector<Pair> pairs_;
  std::vector<Slot*> occupied_;
  std::vector<Lease> leases_;
  KeyTable& table_;
  CoreState& worker_;
  int64_t next_sweep_ns_ = 0;
  uint32_t clears_seen_ = 0;
};

inline bool Core::take_at_once(const Quota& quota, uint64_t hash, uint32_t cost, base::Now now) {
  const int64_t now_ns = now.mono.time_since_epoch().count();
  Slot* slot = occupied_.empty() ? nullptr : &slot_for(hash);
  if (slot == nullptr || slot->hash != hash) {
    if (quota.plain) return reserve_plain(quota, hash, cost, now_ns);
    if (is_window(quota.rate.kind)) return reserve_in_window(quota, hash, cost, now);
    return quota.global && reserve_in_quiet_bucket(quota, hash, cost, now_ns);
  }
  if (slot->quota != quota.index || now_ns >= slot->expires_ns || slot->tokens < int64_t{cost}) {
    return false;
  }
  slot->tokens -= static_cast<int32_t>(cost);
  // Unsigned, since a clock that is far behind may wrap it; that errs toward refusing.
  const auto at = static_cast<int64_t>(static_cast<uint64_t>(now_ns - slot->expires_ns) *
                                       static_cast<uint64_t>(quota.lease_count));
  slot->mark = std::max(slot->mark, std::min<int64_t>(at, 0)) + cost * quota.lease_period;
  return true;
}

inline Outcome Core::reserve_slowly(const Quota& quota, const Key& key, uint32_t cost,
                                    base::Now now) {
  if (!known_refusal(quota, key.hash, cost, now)) return decide({&quota, key, cost}, now, false);
  const Slot& note = slot_for(key.hash);
  return {base::Duration(note.mark) - now.mono.time_since_epoch(), Outcome::Status::refused,
          note.source};
}

/// Asks `admit(state, extra)` under the lock, if the key is in its first line and is neither hot
/// nor refusing. False leaves the matter to decide().
template <class Admit>
[[gnu::always_inline]] inline bool Core::admit_if_cool(const Quota& quota, uint64_t hash,
                                                       int64_t now_ns, Admit admit) {
  constexpr uint32_t unusual =
      flag::locked | flag::borrowed | flag::refused | flag::erased | flag::in_debt;
  Entry& entry = lines_[base::reduce(hash, line_count_)].likely_entry(hash);
  uint64_t before = entry.word.load(std::memory_order_relaxed);
  const uint64_t after = flag::visited(before, now_ns);
  if ((before & (0xffff'0000 | unusual)) != uint32_t{quota.index} << 16 ||
      (after & flag::hot) == flag::hot ||
      !entry.word.compare_exchange_strong(before, before | flag::locked,
                                          std::memory_order_acquire)) {
    return false;
  }
  const bool admitted = entry.hash.load(std::memory_order_relaxed) == hash &&
                        admit(entry.state, static_cast<uint32_t>(before >> 32));
  entry.word.store(admitted ? after : before, std::memory_order_release);
  return admitted;
}

[[gnu::always_inline]] inline bool Core::reserve_plain(const Quota& quota, uint64_t hash,
                                                       uint32_t cost, int64_t now_ns) {
  return admit_if_cool(quota, hash, now_ns, [&](State& state, uint32_t on_cores) {
    const Wide drained = Wide{now_ns} * quota.rate.count;
    const Wide full_at =
        (state > drained ? state : drained) + Wide{int64_t{cost}} * quota.rate.period_ns;
    if (on_cores != 0 || full_at - drained > quota.rate.depth) return false;
    state = full_at;
    return true;
  });
}

}  // namespace headgate::limit
