#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "headgate/base/limit_kinds.hpp"
#include "headgate/base/time.hpp"
#include "headgate/limit/store.hpp"

namespace headgate::limit {

class KeyTable;

/// A host's side of reconciliation: calls for the store come out, and answers go in. It does no I/O
/// and reads no clock. One thread at a time uses it, except where a method says otherwise.
/// Every call that is taken must come back once, to answer() or to fail().
class Fleet {
 public:
  struct Settings {
    base::Duration interval = std::chrono::milliseconds(10);
    base::Duration timeout = std::chrono::milliseconds(250);  ///< Of a request held for a call.
    base::OnFailure on_failure = base::OnFailure::local;
    uint64_t keys_per_second = 500'000;  ///< This host's budget for take().
  };

  static constexpr uint64_t all_groups = ~0ULL;

  explicit Fleet(KeyTable& table) : table_(table) {}

  void configure(const Settings& settings);
  /// Hosts with a live heartbeat, this one included.
  void set_hosts(uint32_t hosts);
  /// Bit n says that group n does not answer. Its keys follow `on_failure`, and get no calls.
  void set_down(uint64_t groups);

  /// Fills `calls` with the `add`s that are due and within the budget, keys nearest their limit
  /// first, and returns how many. A key has one in flight at most. Cheap when nothing is due.
  size_t take(base::Now now, std::span<Call> calls);
  /// As if the interval and every quiet key's wait had just passed, and without a budget until
  /// take() gives nothing: for the last report before exit.
  void flush();
  /// When take() may next have something, unless wake() comes first. At most an interval away.
  [[nodiscard]] base::Instant next_due(base::Now now) const;

  /// The calls of `exact` rules, for which requests are waiting. Keep their order for each key,
  /// and lists (Call::with_next) in one batch. A list that does not fit is left for the next call.
  size_t take_exact(base::Now now, std::span<Call> calls);

  /// Gives a notice for the other hosts if the call's use has spent a key for a second or more, or
  /// its refund has freed such a key.
  std::optional<Notice> answer(const Call& call, const Answer& answer, base::Now now);
  /// No answer will come, and the call may or may not have been applied. Nothing is counted twice.
  void fail(const Call& call, base::Now now);

  /// Keeps another host's notice for the key's next request here, which is then decided by it and
  /// has the store asked whether it is true. Of more notices than fit, the longest are kept.
  void hear(const Notice& notice);
  /// The clock of these groups read `store_ms` at some time since `asked_at`.
  void hear_clock(uint64_t groups, int64_t store_ms, base::Instant asked_at, base::Now now);

  /// The store has lost its keys: offer it all that this host remembers.
  void reseed();
  /// Forgets a key that was cleared elsewhere. Takes time in proportion to the shared keys held.
  void forget(const Name& name);

  /// `wake` runs on a worker and must not block. Any thread may set it; empty removes it.
  void on_wake(std::function<void()> wake);
  /// Asks for one wake-up. Call it before the last look for work that precedes a sleep.
  void arm();
  /// From any thread that has just queued work: runs the function if it is armed.
  void wake();

 private:
  bool make_call(uint32_t slot, base::Now now, Call& call);
  void answer_exact(const Call& call, const Answer& answer, base::Now now);
  void earn_budget(base::Instant now);
  void request_all(uint64_t groups);

  KeyTable& table_;
  Settings settings_;
  base::Instant next_round_{};
  base::Instant next_urgent_round_{};
  base::Instant budget_at_{};
  double budget_ = 0;
  bool flushing_ = false;
  uint64_t parked_ = 0;  // Groups that are down, and whose keys have left the rounds meanwhile.
  uint32_t serial_ = 0;
  size_t next_worker_ = 0;
};

}  // namespace headgate::limit
