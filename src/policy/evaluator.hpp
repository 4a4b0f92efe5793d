#pragma once

#include <optional>
#include <span>

#include "evaluation.hpp"
#include "headgate/policy/access_list.hpp"
#include "plan_cache.hpp"
#include "reply_builder.hpp"
#include "reporter.hpp"
#include "wait_list.hpp"

namespace headgate::policy {

/// Reaches one worker's verdicts. Every request takes the same steps: its hits are found and their
/// buckets prefetched, a burst at a time; each limit is charged in turn; and then all the charges
/// stand, or none.
class Evaluator {
 public:
  struct Parts {
    limit::Core& core;
    limit::Fleet& fleet;
    AccessList::Reader& access;
    PlanCache& plans;
    WaitList& waits;
    Events& events;
    const base::Hasher& hasher;
  };

  Evaluator(const Parts& parts, ReplyBuilder replies, Reporter reporter);
  void use(const Rulebook& book, Scratch& scratch);
  Reporter& reporter() { return reporter_; }

  void prepare(std::span<const Request> requests, Prepared* prepared, base::Instant now);
  void decide(const Request& request, const Prepared& prepared, base::Now now, Decision& decision);
  /// Decides a request whose wait is over.
  void resume(const Request& request, const Prepared& prepared, WaitId wait, base::Now now,
              Decision& decision);

 private:
  // Finding the hits.
  void prefetch(std::span<Prepared> burst, base::Instant now);
  void prefetch_buckets(const Hit& hit) const;
  void read_cached_plans(Prepared& prepared, base::Instant now);
  bool complete_hits(Evaluation& e);
  std::optional<uint64_t> look_up_plan(const Evaluation& e, Hit& hit);
  bool refuse_if_blocked(const Evaluation& e);

  // Charging.
  void evaluate(const Request& request, const Prepared& prepared, base::Now now, Decision& decision,
                size_t taken);
  bool is_known_to_lose(const Evaluation& e);
  limit::Outcome try_otherwise(const Attempt& attempt, bool is_lost);
  void refund(Attempt& attempt);
  void refund_all(std::span<Attempt> attempts) {
    for (Attempt& attempt : attempts) {
      if (attempt.outcome.admitted() && attempt.outcome.source != limit::Outcome::Source::nowhere)
        refund(attempt);
    }
  }

  // Concluding.
  void conclude(const Evaluation& e, bool is_lost);
  bool decide_exact_limits(const Evaluation& e);
  RuleResult weigh(const Evaluation& e, bool& has_objection);
  void admit(const Evaluation& e);
  bool follow_up(const Evaluation& e);
  void charge_debt(std::span<const Attempt> attempts);
  void add_to_ticket(Ticket& ticket, const Hit& hit, std::span<Attempt> attempts);

  // Waiting.
  bool wait_for_plan(const Evaluation& e, uint64_t plan_id);
  bool wait_for_token(const Evaluation& e);
  bool may_hold(const Evaluation& e);
  bool begin_wait(const Evaluation& e, std::optional<WaitId> wait);

  limit::Core& core_;
  const Rulebook* book_ = nullptr;
  Scratch* scratch_ = nullptr;
  AccessList::Reader& access_;
  bool concludes_all_ = false;  // There is an observer, or quota headers on allowed responses.
  bool last_was_refused_ = false;
  bool is_resuming_ = false;
  std::optional<limit::WaitId> verdicts_;    // What the store has said of the resumed request.
  std::optional<base::Instant> held_since_;  // When the resumed request first had to wait.
  Reporter reporter_;
  ReplyBuilder replies_;
  PlanCache& plans_;
  WaitList& waits_;
  Events& events_;
  limit::Fleet& fleet_;
  const base::Hasher& hasher_;
};

}  // namespace headgate::policy
