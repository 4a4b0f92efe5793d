// The common request, in as few steps as possible: no rule or one, found by host and path, keyed by
// a header or the address, that admits or refuses on the spot. Anything else takes the full path,
// which gives the same results. What is rare is marked noinline, so that flattening leaves it out.

#include "worker.hpp"

namespace headgate::policy {
namespace {

limit::Name name_of_only_hit(const void* context) {
  const Case& c = *static_cast<const Case*>(context);
  return c.selector.name_of(c.request, c.prepared.client, c.prepared.hits[0]);
}

}  // namespace

bool Worker::is_plain(const Prepared& prepared) const {
  if (!is_plain_ || (prepared.behind_proxy && blocks_anyone())) return false;
  if (prepared.count != 1) return prepared.count == 0;
  const Hit& hit = prepared.hits[0];
  return book_->plain_rules[hit.rule].is_plain && hit.basis <= Hit::Basis::address;
}

/// For a request that meets no rule, or one that has the tokens at hand.
bool Worker::admit_at_once(const Request& request, const Prepared& prepared, base::Now now) {
  if (request.from_terminator || !is_plain(prepared)) return false;
  if (prepared.count == 1) {
    const Hit& hit = prepared.hits[0];
    const PlainRule& rule = book_->plain_rules[hit.rule];
    if (!core_.take_at_once(*rule.allowance.quota, hit.bucket, rule.cost, now)) return false;
    rule.counters[index_].matched.add();
  }
  count(request, prepared, Verdict::allow);
  return true;
}

/// After admit_at_once() has failed.
[[gnu::noinline, gnu::flatten]] void Worker::decide_plainly(const Request& request,
                                                            const Prepared& prepared, base::Now now,
                                                            Decision& decision) {
  const Case c{request, prepared, desk_->selector, now, decision};
  if (request.from_terminator || !is_plain(prepared)) return decide_fully(c);
  const Hit& hit = prepared.hits[0];
  const PlainRule& rule = book_->plain_rules[hit.rule];
  const limit::Outcome outcome = core_.reserve_slowly(
      *rule.allowance.quota, {hit.bucket, name_of_only_hit, &c}, rule.cost, now);
  RuleCounters& counters = rule.counters[index_];
  counters.matched.add();
  if (outcome.refused()) {
    counters.refused.add();
    refuse_as_limited(c, rule.action, rule.allowance.reply_quota, outcome.wait);
    if (rule.bans) strike(c, hit.rule, outcome.source);
    if (logs_refusals_) log_refusal(c, book_->rules[hit.rule].settings.name);
  }
  count(request, prepared, decision.verdict);
}

[[gnu::flatten]] void Decider::prepare(std::span<const Request> requests, Prepared* prepared) {
  auto& self = static_cast<Worker&>(*this);
  const std::span<Prepared> all(prepared, requests.size());
  for (const Request& request : requests) {
    self.prepare_fully(request, *prepared);
    ++prepared;
  }
  // A prefetch waits for its page walk. Side by side, several walks run at once.
  for (const Prepared& each : all) {
    if (each.count > each.hits.size()) continue;
    for (const Hit& hit : std::span(each.hits).first(each.count)) self.core_.prefetch(hit.bucket);
  }
}

[[gnu::flatten]] void Decider::decide(const Request& request, const Prepared& prepared,
                                      base::Now now, Decision& decision) {
  auto& self = static_cast<Worker&>(*this);
  decision.verdict = Verdict::allow;
  decision.has_ticket = false;
  if (!self.admit_at_once(request, prepared, now))
    self.decide_plainly(request, prepared, now, decision);
}

}  // namespace headgate::policy
