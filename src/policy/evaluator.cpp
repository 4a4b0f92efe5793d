// What is rare is marked noinline, so that flattening prepare() and decide() leaves it out.

#include "evaluator.hpp"

#include <algorithm>
#include <utility>

namespace headgate::policy {
namespace {

size_t most_attempts(const Rulebook& book) {
  size_t attempts = 0;
  for (const CompiledRule& rule : book.rules) {
    const auto length = [](const Allowance& allowance) { return allowance.limits.size(); };
    attempts += length(*std::ranges::max_element(rule.allowances, {}, length));
  }
  return attempts * KeyReader::max_keys + 1;
}

std::span<Hit> stored_hits(Prepared& prepared) {
  return {prepared.hits.data(), std::min<size_t>(prepared.count, prepared.hits.size())};
}

limit::Question question_of(const Attempt& attempt) {
  return {&attempt.quota(), attempt.key(), attempt.cost(), attempt.allowance().charges_at_once};
}

bool is_exact(const Attempt& attempt) { return attempt.quota().spec.scope == base::Scope::exact; }

bool has_repeated_key(std::span<const Hit> hits) {
  const auto rule_of = [](const Hit& hit) { return hit.allowance->rule; };
  return std::ranges::adjacent_find(hits, {}, rule_of) != hits.end();
}

}  // namespace

Scratch::Scratch(const Rulebook& book)
    : finder(book),
      hits(book.rules.size() * KeyReader::max_keys + 1, base::Paging::on_use),
      outcomes(hits.size(), base::Paging::on_use),
      attempts(most_attempts(book), base::Paging::on_use),
      questions(attempts.size(), base::Paging::on_use) {}

Evaluator::Evaluator(const Parts& parts, ReplyBuilder replies, Reporter reporter)
    : core_(parts.core),
      access_(parts.access),
      reporter_(std::move(reporter)),
      replies_(replies),
      plans_(parts.plans),
      waits_(parts.waits),
      events_(parts.events),
      fleet_(parts.fleet),
      hasher_(parts.hasher) {}

void Evaluator::use(const Rulebook& book, Scratch& scratch) {
  book_ = &book;
  scratch_ = &scratch;
  concludes_all_ =
      reporter_.has_observer() || book.config->response.on_allowed || !book.takes_shortcuts;
  replies_.use(book);
  reporter_.use(book, scratch);
}

[[gnu::flatten]] void Evaluator::prepare(std::span<const Request> requests, Prepared* prepared,
                                         base::Instant now) {
  HitFinder& finder = scratch_->finder;
  const std::span<Prepared> burst(prepared, requests.size());
  std::span<const TokenId> tokens;
  if (finder.tokens() != nullptr) tokens = finder.prefetch_tokens(requests);
  for (const Request& request : requests) {
    const Subject& subject = finder.reader().read(request);
    if (!tokens.empty()) {
      subject.scratch->note_token(tokens.front());
      tokens = tokens.subspan(1);
    }
    prepared->client = {subject.client.high, subject.client.low};  // As they were just stored.
    prepared->behind_proxy = subject.behind_proxy;
    prepared->count = 0;
    prepared->pending_token = 0;
    prepared->is_complete = request.kind == Request::Kind::http || !subject.behind_proxy;
    if (!access_.is_exempt(subject.client, now))
      finder.find(request, subject, prepared->hits, *prepared);
    ++prepared;
  }
  prefetch(burst, now);
}

// A prefetch waits for its page walk. Side by side in a loop of their own, several run at once.
[[gnu::noinline, gnu::flatten]] void Evaluator::prefetch(std::span<Prepared> burst,
                                                         base::Instant now) {
  bool awaits_plans = false;
  for (Prepared& each : burst) {
    for (const Hit& hit : stored_hits(each)) {
      prefetch_buckets(hit);
      if (hit.basis != Hit::Basis::plan_unknown) continue;
      plans_.prefetch(hit.plan_id);
      awaits_plans = true;
    }
  }
  if (awaits_plans) {
    for (Prepared& each : burst) read_cached_plans(each, now);
  }
  if (!book_->has_shared_limits) return;
  for (Prepared& each : burst) {
    for (const Hit& hit : stored_hits(each)) {
      for (const CompiledLimit& limit : hit.allowance->limits)
        core_.prefetch_shared(hit.key ^ limit.salt);
    }
  }
}

void Evaluator::prefetch_buckets(const Hit& hit) const {
  for (const CompiledLimit& limit : hit.allowance->limits) core_.prefetch(hit.key ^ limit.salt);
}

/// A plan that the store must be asked for is left to complete_hits().
void Evaluator::read_cached_plans(Prepared& prepared, base::Instant now) {
  for (Hit& hit : stored_hits(prepared)) {
    if (hit.basis != Hit::Basis::plan_unknown) continue;
    const PlanCache::Reading reading = plans_.read(hit.plan_id, now);
    if (!(reading.should_ask || reading.is_first || reading.is_stale || reading.is_guess)) {
      scratch_->finder.assign_plan(book_->plans.by_tag(reading.tag), prepared.client, hit);
      if (book_->has_list_plans || hit.basis == Hit::Basis::address) prefetch_buckets(hit);
    }
    prepared.is_complete &= hit.basis == Hit::Basis::key || hit.basis == Hit::Basis::address;
  }
}

[[gnu::flatten]] void Evaluator::decide(const Request& request, const Prepared& prepared,
                                        base::Now now, Decision& decision) {
  decision.verdict = Verdict::allow;
  decision.has_ticket = false;
  decision.rule = {};
  if (!prepared.is_complete || concludes_all_ || last_was_refused_ || is_resuming_ ||
      ((prepared.behind_proxy || request.from_terminator) && access_.blocks_anyone()) ||
      reporter_.samples_next(request.kind)) {
    return evaluate(request, prepared, now, decision, 0);
  }
  // Most requests have their tokens at hand, and then nothing need be recorded for a conclusion.
  const std::span hits(prepared.hits.data(), prepared.count);
  size_t taken = 0;
  for (const Hit& hit : hits) {
    if (hit.allowance->has_follow_up) return evaluate(request, prepared, now, decision, taken);
    for (const CompiledLimit& limit : hit.allowance->limits) {
      if (!core_.take_at_once(*limit.quota, hit.key ^ limit.salt, hit.cost, now))
        return evaluate(request, prepared, now, decision, taken);
      ++taken;
    }
  }
  reporter_.count(request.kind, hits, Verdict::allow);
}

/// The first `taken` limits have been charged already.
[[gnu::noinline, gnu::flatten]] void Evaluator::evaluate(const Request& request,
                                                         const Prepared& prepared, base::Now now,
                                                         Decision& decision, size_t taken) {
  Evaluation e{request, prepared, decision, scratch_->finder, now};
  if (taken == 0 && access_.blocks_anyone() && refuse_if_blocked(e)) return;
  bool is_lost = false;
  if (prepared.is_complete) {
    e.hits = {prepared.hits.data(), prepared.count};
  } else {
    if (!complete_hits(e)) return;
    is_lost = std::ranges::any_of(e.hits, [](const Hit& hit) {
      return hit.basis == Hit::Basis::missing && !hit.allowance->dry_run;
    });
  }
  if (last_was_refused_) is_lost |= is_known_to_lose(e);

  bool is_routine = !concludes_all_ && prepared.is_complete;
  Attempt* const first = scratch_->attempts.data();
  Attempt* attempt = first;
  for (const Hit& hit : e.hits) {
    const Allowance& allowance = *hit.allowance;
    is_routine &= !allowance.has_follow_up;
    for (const CompiledLimit& limit : allowance.limits) {
      attempt->hit = &hit;
      attempt->limit = &limit;
      attempt->of = &e;
      limit::Outcome outcome{.source = limit::Outcome::Source::host};
      if (attempt >= first + taken) {
        outcome = allowance.charges_at_once && !is_lost && !is_resuming_
                      ? core_.reserve(*limit.quota, attempt->key(), attempt->cost(), now)
                      : try_otherwise(*attempt, is_lost);
      }
      attempt++->outcome = outcome;
      if (outcome.admitted() && outcome.wait == base::Duration{}) continue;
      is_routine = false;
      is_lost |= outcome.refused() && !allowance.dry_run;
    }
  }
  e.attempts = {first, attempt};
  last_was_refused_ = is_lost;
  if (!is_routine) return conclude(e, is_lost);
  reporter_.count(e);
}

void Evaluator::resume(const Request& request, const Prepared& prepared, WaitId wait, base::Now now,
                       Decision& decision) {
  // After a wait for its token, a request has yet to ask the store anything.
  is_resuming_ = !waits_.is_for_token(wait);
  verdicts_ = waits_.verdicts_of(wait);
  held_since_ = waits_.held_since(wait);
  decide(request, prepared, now, decision);
  if (decision.verdict == Verdict::allow || decision.verdict == Verdict::refuse)
    reporter_.count_held(request, now.mono - *held_since_);
  held_since_.reset();
  is_resuming_ = false;
  verdicts_.reset();
}

/// The engine drops a blocked peer's packets. Any other client is only known here.
[[gnu::noinline]] bool Evaluator::refuse_if_blocked(const Evaluation& e) {
  const bool checks_peer = e.request.from_terminator || reporter_.has_observer();
  Blocking blocking;
  if (checks_peer) blocking = access_.block(e.request.peer, e.now.mono);
  if (e.prepared.behind_proxy && blocking.block == Block::none) {
    blocking = access_.block(e.prepared.client, e.now.mono);
    if (blocking.block != Block::none) events_[Event::blocked_behind_proxy].add();
  }
  if (blocking.block == Block::none) return false;

  e.decision.verdict = Verdict::refuse;
  e.decision.rule = blocking.block == Block::denied ? "deny" : "ban";
  replies_.refuse_blocked(e, blocking);
  reporter_.count(e);
  reporter_.log_block(e);
  if (reporter_.has_observer()) reporter_.show_observer(e, {});
  return true;
}

/// Does what prepare() had to leave open. False if the request now waits.
[[gnu::noinline]] bool Evaluator::complete_hits(Evaluation& e) {
  const Prepared& prepared = e.prepared;
  if (prepared.pending_token != 0 && !is_resuming_ && wait_for_token(e)) return false;
  std::span<Hit> hits(scratch_->hits.data(), scratch_->hits.size());
  if (prepared.count <= prepared.hits.size()) {
    hits = hits.first(prepared.count);
    std::copy_n(prepared.hits.begin(), hits.size(), hits.begin());
  } else {
    const Subject& subject = e.finder.reader().read(e.request, prepared.client);
    Prepared all{};
    e.finder.find(e.request, subject, hits, all);
    hits = hits.first(all.count);
  }
  std::optional<uint64_t> awaited;
  for (Hit& hit : hits) {
    if (hit.basis != Hit::Basis::plan_unknown) continue;
    if (const std::optional<uint64_t> plan_id = look_up_plan(e, hit)) awaited = plan_id;
  }
  if (awaited && wait_for_plan(e, *awaited)) return false;
  e.hits = e.finder.finish(e.request, prepared, hits);
  return true;
}

/// Gives the hit the best plan that is known. Returns its id if a better answer is worth a wait.
std::optional<uint64_t> Evaluator::look_up_plan(const Evaluation& e, Hit& hit) {
  PlanCache::Reading reading = plans_.read(hit.plan_id, e.now.mono);
  // A resumed request asks nothing, so a key that was evicted meanwhile cannot wait for ever.
  if (reading.should_ask && !is_resuming_) {
    const base::Address network = e.prepared.client.network();
    const std::string_view api_key = e.finder.plan_key_of(e.request, e.prepared.client, hit);
    if (plans_.ask(hit.plan_id, api_key, hasher_.words(network.high, network.low), e.now.mono)) {
      fleet_.wake();
      reading = plans_.read(hit.plan_id, e.now.mono);
    }
  }
  const bool is_worth_waiting = reading.is_first && !hit.allowance->dry_run;
  if (reading.is_stale) hit.plan_is = Hit::PlanIs::stale;
  if (reading.is_guess) hit.plan_is = Hit::PlanIs::guessed;
  e.finder.assign_plan(book_->plans.by_tag(reading.tag), e.prepared.client, hit);
  return is_worth_waiting ? std::optional(hit.plan_id) : std::nullopt;
}

/// In a flood, this spares the limits that would admit it a charge and a refund for each request.
bool Evaluator::is_known_to_lose(const Evaluation& e) {
  if (e.hits.size() == 1 && e.hits[0].allowance->limits.size() == 1) return false;
  for (const Hit& hit : e.hits) {
    if (hit.allowance->dry_run) continue;
    for (const CompiledLimit& limit : hit.allowance->limits) {
      const uint32_t cost = std::min(hit.cost, limit.max_cost);
      if (!is_resuming_ && core_.known_refusal(*limit.quota, hit.key ^ limit.salt, cost, e.now))
        return true;
    }
  }
  return false;
}

/// Once a request is lost, the remaining limits are only asked how long it would have to wait.
[[gnu::noinline]] limit::Outcome Evaluator::try_otherwise(const Attempt& attempt, bool is_lost) {
  const limit::Question question = question_of(attempt);
  const limit::Quota& quota = attempt.quota();
  const base::Now now = attempt.of->now;
  if (verdicts_ && is_exact(attempt)) return core_.resume(*verdicts_, question, now);
  if (is_lost && !core_.known_refusal(quota, question.key.hash, question.cost, now)) {
    const base::Duration wait = core_.wait(quota, question.key, question.cost, now);
    return {wait, wait > base::Duration{} ? limit::Outcome::Status::refused
                                          : limit::Outcome::Status::admitted};
  }
  return question.charge ? core_.reserve(quota, question.key, question.cost, now)
                         : core_.check(quota, question.key, question.cost, now);
}

[[gnu::noinline]] void Evaluator::refund(Attempt& attempt) {
  if (!attempt.allowance().charges_at_once) return;
  core_.refund(attempt.quota(), attempt.key(), attempt.cost(), attempt.of->now, attempt.outcome);
  attempt.outcome.source = limit::Outcome::Source::nowhere;
}

[[gnu::noinline, gnu::flatten]] void Evaluator::conclude(const Evaluation& e, bool is_lost) {
  const auto asks = [](const Attempt& attempt) {
    return attempt.outcome.status == limit::Outcome::Status::ask;
  };
  if (!is_lost && std::ranges::any_of(e.attempts, asks) && !decide_exact_limits(e)) return;

  bool has_objection = false;
  const RuleResult decisive = weigh(e, has_objection);
  Decision& decision = e.decision;
  decision.verdict = decisive.verdict;
  if (decisive.hit != nullptr) decision.rule = decisive.hit->allowance->rule->settings.name;
  if (decisive.verdict == Verdict::refuse) {
    refund_all(e.attempts);
    // The customer may have just bought a larger plan, so hear the store out before refusing.
    const Hit& hit = *decisive.hit;
    if (hit.plan_is == Hit::PlanIs::stale && !is_resuming_ && wait_for_plan(e, hit.plan_id)) return;
    if (hit.basis == Hit::Basis::missing) events_[Event::missing_key_refused].add();
    replies_.refuse(e, decisive);
  } else {
    decision.release_at = e.now.mono + decisive.wait();
    admit(e);
    if (decision.verdict == Verdict::delay)
      reporter_.count_held(e.request, decision.release_at - held_since_.value_or(e.now.mono));
  }
  reporter_.count(e);
  if (has_objection) reporter_.count_objections(e, decisive);
  if (reporter_.has_observer()) reporter_.show_observer(e, decisive);
}

/// False if the request now waits for the store. Otherwise `on_failure` has decided.
[[gnu::noinline]] bool Evaluator::decide_exact_limits(const Evaluation& e) {
  if (may_hold(e)) {
    size_t size = 0;
    for (const Attempt& attempt : e.attempts) {
      if (is_exact(attempt)) scratch_->questions[size++] = question_of(attempt);
    }
    const std::span questions(scratch_->questions.data(), size);
    if (begin_wait(e, waits_.for_verdicts(questions, e.request.cookie, e.now))) {
      refund_all(e.attempts);
      return false;
    }
  }
  for (Attempt& attempt : e.attempts) {
    if (attempt.outcome.status == limit::Outcome::Status::ask)
      attempt.outcome = core_.unanswered(question_of(attempt), e.now);
  }
  return true;
}

/// The weightiest result of the enforced rules. A dry run that refuses gives back its own charges.
RuleResult Evaluator::weigh(const Evaluation& e, bool& has_objection) {
  RuleResult decisive;
  e.for_each_hit([&](const Hit& hit, std::span<Attempt> attempts) {
    RuleResult result = result_of(hit, attempts);
    if (result.verdict == Verdict::allow) return;
    has_objection = true;
    if (result.verdict == Verdict::delay && !hit.allowance->dry_run && !may_hold(e)) {
      refund_all(attempts);
      // As with a full table, the shortage is not the client's doing.
      limit::Outcome& outcome = attempts[result.attempt - attempts.data()].outcome;
      outcome = {outcome.wait, limit::Outcome::Status::refused, limit::Outcome::Source::overflow};
      result.verdict = Verdict::refuse;
    }
    if (!hit.allowance->dry_run) return decisive.add(result);
    if (result.verdict == Verdict::refuse) refund_all(attempts);
  });
  return decisive;
}

void Evaluator::admit(const Evaluation& e) {
  const auto follows_up = [](const Hit& hit) { return hit.allowance->has_follow_up; };
  if (std::ranges::any_of(e.hits, follows_up) && !follow_up(e)) return;
  if (book_->config->response.on_allowed && e.request.kind == Request::Kind::http)
    replies_.state_quota(e);
}

/// Writes the ticket, and charges what a request costs beyond a full bucket. False if it had to
/// refuse the request after all.
[[gnu::noinline]] bool Evaluator::follow_up(const Evaluation& e) {
  const auto needs_entry = [](const Hit& hit) {
    return hit.allowance->settlement != no_settlement && !hit.allowance->dry_run;
  };
  Ticket& ticket = e.decision.ticket;
  // Otherwise a client could repeat its keys to crowd a rule out of the ticket.
  if (std::cmp_greater(std::ranges::count_if(e.hits, needs_entry), ticket.entries.size()) &&
      has_repeated_key(e.hits)) {
    refund_all(e.attempts);
    events_[Event::ticket_full].add();
    e.decision.verdict = Verdict::refuse;
    e.decision.rule = std::ranges::find_if(e.hits, needs_entry)->allowance->rule->settings.name;
    replies_.refuse_as_ambiguous(e);
    return false;
  }
  ticket.admitted_at = e.now.mono;
  ticket.size = 0;
  // Dry runs go last, so that they take no enforced rule's place in the ticket.
  for (const bool dry_run : {false, true}) {
    e.for_each_hit([&](const Hit& hit, std::span<Attempt> attempts) {
      const Allowance& allowance = *hit.allowance;
      if (!allowance.has_follow_up || allowance.dry_run != dry_run) return;
      if (dry_run && result_of(hit, attempts).verdict == Verdict::refuse) return;
      charge_debt(attempts);
      if (allowance.settlement != no_settlement) add_to_ticket(ticket, hit, attempts);
    });
  }
  e.decision.has_ticket = ticket.size > 0;
  return true;
}

void Evaluator::charge_debt(std::span<const Attempt> attempts) {
  for (const Attempt& attempt : attempts) {
    const uint32_t debt = attempt.hit->cost - attempt.cost();
    if (debt == 0 || attempt.outcome.source == limit::Outcome::Source::nowhere ||
        !attempt.allowance().charges_at_once)
      continue;
    const base::Now now = attempt.of->now;
    core_.settle({attempt.quota(), attempt.key(), attempt.cost(), attempt.outcome}, debt, now.mono,
                 now);
  }
}

void Evaluator::add_to_ticket(Ticket& ticket, const Hit& hit, std::span<Attempt> attempts) {
  if (ticket.size == ticket.entries.size()) {
    events_[Event::ticket_full].add();
    // Nothing would ever release it.
    if (config::is_concurrent(hit.allowance->rule->settings.count)) refund_all(attempts);
    return;
  }
  Ticket::Entry& entry = ticket.entries[ticket.size++];
  entry = {hit.key, hit.cost, hit.allowance->settlement, 0, 0};
  for (size_t at = 0; at < attempts.size(); ++at) {
    const limit::Outcome::Source source = attempts[at].outcome.source;
    if (source != limit::Outcome::Source::nowhere) entry.charged |= 1U << at;
    if (source == limit::Outcome::Source::overflow) entry.overflowed |= 1U << at;
  }
}

[[gnu::noinline]] bool Evaluator::wait_for_plan(const Evaluation& e, uint64_t plan_id) {
  const base::Instant deadline = e.now.mono + book_->config->redis->timeout;
  return may_hold(e) && begin_wait(e, waits_.for_plan(plan_id, e.request.cookie, deadline));
}

bool Evaluator::wait_for_token(const Evaluation& e) {
  const base::Instant deadline = e.now.mono + jwt::TokenCache::timeout;
  return may_hold(e) &&
         begin_wait(e, waits_.for_token(e.prepared.pending_token, e.request.cookie, deadline));
}

/// For a request that would have to wait. A packet never does, which is no shortage.
bool Evaluator::may_hold(const Evaluation& e) {
  if (!e.request.may_hold && e.request.kind != Request::Kind::packet)
    events_[Event::waits_full].add();
  return e.request.may_hold;
}

bool Evaluator::begin_wait(const Evaluation& e, std::optional<WaitId> wait) {
  if (!wait) {
    events_[Event::waits_full].add();
    return false;
  }
  e.decision.verdict = Verdict::wait;
  e.decision.wait = *wait;
  waits_.held_since(*wait) = held_since_.value_or(e.now.mono);
  return true;
}

}  // namespace headgate::policy
