#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "headgate/base/doorbell.hpp"
#include "headgate/config/check.hpp"
#include "headgate/limit/core.hpp"
#include "headgate/policy/policy.hpp"
#include "journal.hpp"
#include "plan_cache.hpp"
#include "rulebook.hpp"
#include "selector.hpp"
#include "waits.hpp"

namespace headgate::policy {

struct Case;

/// One rule's part in a decision.
struct Attempt {
  Hit hit;
  const CompiledRule* rule;
  const Allowance* allowance;
  const Case* of;
  limit::Outcome outcome;
  uint32_t cost;
  bool is_charged;
  bool plan_is_stale;
  bool plan_is_guess;
};

/// One thread's scratch space, with room for every rule of a rulebook.
struct alignas(64) Desk {
  explicit Desk(const Rulebook& book);

  Selector selector;
  std::vector<Hit> hits;
  std::vector<Attempt> attempts;
  std::vector<limit::Question> questions;
  std::vector<RuleOutcome> outcomes;
};

/// A request while it is being decided.
struct Case {
  const Request& request;
  const Prepared& prepared;
  Selector& selector;
  base::Now now;
  Decision& decision;
  bool is_resumed = false;
  std::optional<limit::WaitId> verdicts;  ///< What the store has said of its exact rules.
};

/// The Decider's inside.
class Worker final : public Decider {
 public:
  Worker(Host& host, unsigned index);

  Journal& journal() { return journal_; }
  base::Doorbell& doorbell() { return doorbell_; }
  PlanCache& plan_cache() { return plans_; }
  /// It will never again read an older rulebook.
  [[nodiscard]] uint64_t generation_in_use() const {
    return in_use_.load(std::memory_order_acquire);
  }

 private:
  friend class Decider;

  // worker.cpp
  void take_up_rules();
  void do_timed_work(base::Now now);
  void prepare_fully(const Request& request, Prepared& prepared);
  size_t find_hits(const Request& request, const Prepared& prepared, std::span<Hit> hits);
  uint64_t random();

  // plain_path.cpp
  [[nodiscard]] bool is_plain(const Prepared& prepared) const;
  bool admit_at_once(const Request& request, const Prepared& prepared, base::Now now);
  void decide_plainly(const Request& request, const Prepared& prepared, base::Now now,
                      Decision& decision);

  // verdict.cpp
  void decide_fully(const Case& c);
  bool refuse_if_blocked(const Case& c);
  std::optional<std::span<Attempt>> gather(const Case& c);
  PlanCache::Reading read_plan(const Case& c, const Hit& hit);
  bool wait_for_plan(const Case& c, uint64_t key_id);
  bool try_all(const Case& c, std::span<Attempt> attempts);
  void try_one(const Case& c, Attempt& attempt, bool is_lost);
  void settle(const Case& c, Attempt& attempt, limit::Outcome outcome);
  bool wait_for_verdicts(const Case& c, std::span<Attempt> attempts);
  bool may_hold(const Case& c);
  bool begin_wait(const Case& c, std::optional<WaitId> wait);
  void refund(const Case& c, Attempt& attempt);

  // conclusion.cpp
  void admit(const Case& c, std::span<Attempt> attempts);
  void add_to_ticket(const Case& c, Attempt& attempt, size_t& used);
  void state_quota(const Case& c, std::span<const Attempt> attempts);
  void refuse(const Case& c, const Attempt& attempt);
  void refuse_as_limited(const Case& c, config::Action action, uint32_t quota, base::Duration wait);
  void start_reply(const Case& c);
  void strike(const Case& c, uint32_t rule, limit::Outcome::Source source);
  void count(const Request& request, const Prepared& prepared, Verdict verdict);
  void sample_client(const Prepared& prepared, Verdict verdict);
  void log_refusal(const Case& c, std::string_view rule);
  void report(const Case& c, std::string_view rule, std::span<const Attempt> attempts);
  void show_observer(const Case& c, std::string_view rule, std::span<const Attempt> attempts);

  const Rulebook* book_ = nullptr;
  Desk* desk_ = nullptr;
  limit::Core& core_;
  base::Hasher hasher_;
  Observer* observer_;
  unsigned index_;
  uint32_t jitter_s_ = 0;
  bool is_plain_ = false;  // No observer, and no quota headers on allowed responses.
  bool logs_refusals_ = false;
  Sampler client_sampler_;
  Sampler refusal_sampler_;
  Journal journal_;

  Host& host_;
  base::Doorbell doorbell_;
  PlanCache plans_;
  Waits waits_;
  base::Instant next_journal_tick_ = base::Instant::min();
  uint64_t random_state_;
  std::atomic<uint64_t> in_use_{0};
};

/// What a ticket holds. The unused entries have no cost.
using TicketEntries = std::array<limit::Ticket, sizeof(Ticket) / sizeof(limit::Ticket)>;
static_assert(std::tuple_size_v<TicketEntries> == config::max_deferred_rules);

inline Attempt attempt_of(const Case& c, const CompiledRule& rule, const Hit& hit) {
  const bool by_size =
      c.request.kind == Request::Kind::packet && rule.settings.count == config::Count::bytes;
  const uint64_t cost = by_size ? uint64_t{rule.cost} * std::max(c.request.bytes, 1U) : rule.cost;
  return {hit,   &rule, &rule.allowances[hit.plan],
          &c,    {},    static_cast<uint32_t>(std::min<uint64_t>(cost, INT32_MAX)),
          false, false, false};
}

/// Rounded up.
inline uint32_t whole_seconds(base::Duration time) {
  const uint64_t seconds = (static_cast<uint64_t>(time.count()) + 999'999'999) / 1'000'000'000;
  return std::min<uint64_t>(seconds, INT32_MAX);
}

limit::Name name_of_attempt(const void* attempt);
inline limit::Key key_of(const Attempt& attempt) {
  return {attempt.hit.bucket, name_of_attempt, &attempt};
}

}  // namespace headgate::policy
