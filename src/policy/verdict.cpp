// How a worker reaches a verdict: every rule in turn, and then all charged or none.

#include <algorithm>
#include <utility>

#include "host.hpp"
#include "worker.hpp"

namespace headgate::policy {
namespace {

/// For a client whose block has no end.
constexpr base::Duration endless_block_retry = std::chrono::hours(1);

bool is_enforced_refusal(const Attempt& attempt) {
  return attempt.outcome.refused() && !attempt.rule->settings.dry_run;
}

/// The refusal to report: a missing key, which no wait cures, or else the first longest wait.
const Attempt* weightiest_refusal(std::span<const Attempt> attempts) {
  const Attempt* found = nullptr;
  for (const Attempt& attempt : attempts) {
    if (!is_enforced_refusal(attempt)) continue;
    if (attempt.hit.basis == Hit::Basis::missing) return &attempt;
    if (found == nullptr || attempt.outcome.wait > found->outcome.wait) found = &attempt;
  }
  return found;
}

limit::Question question_of(const Attempt& attempt) {
  return {attempt.allowance->quota, key_of(attempt), attempt.cost,
          attempt.rule->settings.charge_on_status.empty()};
}

}  // namespace

limit::Name name_of_attempt(const void* context) {
  const Attempt& attempt = *static_cast<const Attempt*>(context);
  const Case& c = *attempt.of;
  return c.selector.name_of(c.request, c.prepared.client, attempt.hit);
}

[[gnu::noinline]] void Worker::decide_fully(const Case& c) {
  c.decision.has_ticket = false;
  if (refuse_if_blocked(c)) return;
  const std::optional<std::span<Attempt>> attempts = gather(c);
  if (!attempts || !try_all(c, *attempts)) return;

  const Attempt* refusal = weightiest_refusal(*attempts);
  if (refusal != nullptr) {
    for (Attempt& attempt : *attempts) refund(c, attempt);
    // The customer may have just bought a larger plan, so hear the store out before refusing.
    if (refusal->plan_is_stale && !c.is_resumed && wait_for_plan(c, refusal->hit.plan_key)) return;
    refuse(c, *refusal);
  } else {
    admit(c, *attempts);
  }

  for (const Attempt& attempt : *attempts) {
    RuleCounters& counters = attempt.rule->counters[index_];
    counters.matched.add();
    if (attempt.outcome.refused()) {
      counters.refused.add();
      if (attempt.rule->settings.ban && !attempt.rule->settings.dry_run && !attempt.plan_is_guess)
        strike(c, attempt.hit.rule, attempt.outcome.source);
    } else if (refusal == nullptr && attempt.outcome.wait > base::Duration{}) {
      counters.delayed.add();
    }
  }
  const std::string_view rule =
      refusal != nullptr ? refusal->rule->settings.name : std::string_view{};
  report(c, rule, *attempts);
}

/// The engine drops a blocked peer's packets. A client behind a proxy is only known here.
bool Worker::refuse_if_blocked(const Case& c) {
  if (!(c.prepared.behind_proxy || c.request.from_terminator || observer_ != nullptr) ||
      !blocks_anyone())
    return false;
  const Blocking blocking = access_->block(c.prepared.client, c.now.mono);
  if (blocking.block == Block::none) return false;

  const bool replies = c.prepared.behind_proxy && c.request.kind == Request::Kind::http;
  const base::Duration wait =
      blocking.until == base::never ? endless_block_retry : blocking.until - c.now.mono;
  c.decision.verdict = Verdict::refuse;
  c.decision.action = replies ? config::Action::reply : config::Action::drop;
  start_reply(c);
  c.decision.reply.retry_after = whole_seconds(wait);
  if (c.prepared.behind_proxy) journal_.events[Event::blocked_behind_proxy].add();

  const std::string_view rule = blocking.block == Block::denied ? "deny" : "ban";
  report(c, rule, {});
  return true;
}

/// The rules that apply, each with its plan. None if the request now waits for a plan.
std::optional<std::span<Attempt>> Worker::gather(const Case& c) {
  const Hit* hits = c.prepared.hits.data();
  if (c.prepared.count > c.prepared.hits.size()) {
    find_hits(c.request, c.prepared, desk_->hits);
    hits = desk_->hits.data();
  }
  size_t size = 0;
  std::optional<uint64_t> awaited;
  for (Hit hit : std::span(hits, c.prepared.count)) {
    const CompiledRule& rule = book_->rules[hit.rule];
    PlanCache::Reading reading;
    if (hit.basis == Hit::Basis::plan_unknown) {
      reading = read_plan(c, hit);
      if (reading.is_first && !rule.settings.dry_run) awaited = hit.plan_key;
      c.selector.assign_plan(book_->plans.by_tag(reading.tag), c.prepared.client, hit);
    }
    if (hit.basis == Hit::Basis::skipped) continue;
    desk_->attempts[size] = attempt_of(c, rule, hit);
    desk_->attempts[size].plan_is_guess = reading.is_guess;
    desk_->attempts[size++].plan_is_stale = reading.is_stale;
  }
  if (awaited && wait_for_plan(c, *awaited)) return std::nullopt;
  return std::span(desk_->attempts).first(size);
}

PlanCache::Reading Worker::read_plan(const Case& c, const Hit& hit) {
  const PlanCache::Reading reading = plans_.read(hit.plan_key, c.now.mono);
  // A resumed request asks nothing, so a key that was evicted meanwhile cannot wait for ever.
  if (!reading.should_ask || c.is_resumed) return reading;
  const Subject subject = c.selector.subject_of(c.request, c.prepared.client);
  const std::string_view api_key = book_->rules[hit.rule].key.plan_key(subject, 0);
  const base::Address network = c.prepared.client.network();
  const uint64_t client = hasher_.words(network.high, network.low);
  if (!plans_.ask(hit.plan_key, api_key, client, c.now.mono)) return reading;
  host_.buckets.fleet().wake();
  return plans_.read(hit.plan_key, c.now.mono);
}

bool Worker::wait_for_plan(const Case& c, uint64_t key_id) {
  return may_hold(c) && begin_wait(c, waits_.for_plan(key_id, c.request.cookie,
                                                      c.now.mono + config_->redis->timeout));
}

/// Gives each attempt its outcome. False if the request now waits for the store.
bool Worker::try_all(const Case& c, std::span<Attempt> attempts) {
  // Starting at a rule that is known to refuse spares a flood the others' charges and refunds.
  const auto is_known_refusal = [&](const Attempt& attempt) {
    const limit::Quota* quota = attempt.allowance->quota;
    return !attempt.rule->settings.dry_run && attempt.hit.basis != Hit::Basis::missing &&
           quota != nullptr && core_.known_refusal(*quota, attempt.hit.bucket, attempt.cost, c.now);
  };
  const auto start = std::find_if(attempts.begin(), attempts.end(), is_known_refusal);
  bool is_lost = false;
  bool must_ask = false;
  for (const auto part : {std::span(start, attempts.end()), std::span(attempts.begin(), start)}) {
    for (Attempt& attempt : part) {
      try_one(c, attempt, is_lost);
      is_lost |= is_enforced_refusal(attempt);
      must_ask |= attempt.outcome.status == limit::Outcome::Status::ask;
    }
  }
  if (!must_ask || is_lost) return true;
  if (wait_for_verdicts(c, attempts)) return false;
  for (Attempt& attempt : attempts) {
    if (attempt.outcome.status != limit::Outcome::Status::ask) continue;
    settle(c, attempt, core_.unanswered(question_of(attempt), c.now));
  }
  return true;
}

/// Once a request is lost, the remaining rules are only asked how long it would have to wait.
void Worker::try_one(const Case& c, Attempt& attempt, bool is_lost) {
  if (attempt.hit.basis == Hit::Basis::missing) {
    attempt.outcome.status = limit::Outcome::Status::refused;
    return;
  }
  if (attempt.allowance->quota == nullptr) return;
  const limit::Question question = question_of(attempt);
  const limit::Quota& quota = *question.quota;
  if (c.verdicts && quota.spec.scope == base::Scope::exact) {
    settle(c, attempt, core_.resume(*c.verdicts, question, c.now));
  } else if (is_lost) {
    attempt.outcome.wait = core_.wait(quota, question.key, question.cost, c.now);
    if (attempt.outcome.wait > base::Duration{})
      attempt.outcome.status = limit::Outcome::Status::refused;
  } else if (question.charge) {
    settle(c, attempt, core_.reserve(quota, question.key, question.cost, c.now));
  } else {
    settle(c, attempt, core_.check(quota, question.key, question.cost, c.now));
  }
}

void Worker::settle(const Case& c, Attempt& attempt, limit::Outcome outcome) {
  attempt.outcome = outcome;
  attempt.is_charged = outcome.admitted() && attempt.rule->settings.charge_on_status.empty();
  if (outcome.admitted() && outcome.wait > base::Duration{} && !may_hold(c)) {
    refund(c, attempt);
    attempt.outcome.status = limit::Outcome::Status::refused;
  }
}

bool Worker::wait_for_verdicts(const Case& c, std::span<Attempt> attempts) {
  if (!may_hold(c)) return false;
  size_t size = 0;
  for (const Attempt& attempt : attempts) {
    const limit::Quota* quota = attempt.allowance->quota;
    if (quota == nullptr || quota->spec.scope != base::Scope::exact) continue;
    desk_->questions[size++] = question_of(attempt);
  }
  const auto questions = std::span(desk_->questions).first(size);
  if (!begin_wait(c, waits_.for_verdicts(questions, c.request.cookie, c.now))) return false;
  for (Attempt& attempt : attempts) refund(c, attempt);
  return true;
}

/// For a request that would have to wait. A packet never does, which is no shortage.
bool Worker::may_hold(const Case& c) {
  if (!c.request.may_hold && c.request.kind != Request::Kind::packet) {
    journal_.events[Event::waits_full].add();
  }
  return c.request.may_hold;
}

bool Worker::begin_wait(const Case& c, std::optional<WaitId> wait) {
  if (!wait) {
    journal_.events[Event::waits_full].add();
    return false;
  }
  c.decision.verdict = Verdict::wait;
  c.decision.wait = *wait;
  ++waiting_;
  return true;
}

void Worker::refund(const Case& c, Attempt& attempt) {
  if (!std::exchange(attempt.is_charged, false)) return;
  core_.refund(*attempt.allowance->quota, key_of(attempt), attempt.cost, c.now, attempt.outcome);
}

}  // namespace headgate::policy
