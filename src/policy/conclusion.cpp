// What follows from a verdict: the decision's fields, the counters and the reports.

#include <algorithm>

#include <mutex>
#include <tuple>
#include <utility>

#include "host.hpp"
#include "worker.hpp"

namespace headgate::policy {
namespace {

Record record_of(const Case& c, std::string_view rule) {
  const Decision& decision = c.decision;
  Record record{.unix_time = c.now.since_epoch(),
                .client = c.prepared.client,
                .rule = rule,
                .verdict = decision.verdict,
                .kind = c.request.kind};
  if (decision.verdict == Verdict::delay) record.delay = decision.release_at - c.now.mono;
  if (decision.verdict == Verdict::refuse) record.retry_after = decision.reply.retry_after;
  if (c.request.kind == Request::Kind::handshake) record.host = c.request.hello->server_name();
  if (c.request.kind == Request::Kind::http) {
    const http::RequestHead& head = *c.request.head;
    record.method = head.method;
    record.host = head.host;
    record.target = head.target.substr(0, head.target.find('?'));
  }
  return record;
}

Verdict verdict_of(const limit::Outcome& outcome) {
  if (outcome.refused()) return Verdict::refuse;
  return outcome.wait > base::Duration{} ? Verdict::delay : Verdict::allow;
}

class AttemptKeys final : public KeyNames {
 public:
  explicit AttemptKeys(std::span<const Attempt> attempts) : attempts_(attempts) {}

  [[nodiscard]] std::string text(const RuleOutcome& outcome) const override {
    const Attempt& attempt =
        *std::find_if(attempts_.begin(), attempts_.end(),
                      [&](const Attempt& one) { return one.hit.rule == outcome.rule; });
    if (attempt.hit.basis == Hit::Basis::missing) return "(no key)";
    const Case& c = *attempt.of;
    const KeyReader& reader = attempt.rule->reader(attempt.hit.basis);
    const Subject subject = c.selector.subject_of(c.request, c.prepared.client);
    return reader.describe(reader.copy(subject, 0));
  }

 private:
  std::span<const Attempt> attempts_;
};

}  // namespace

void Worker::admit(const Case& c, std::span<Attempt> attempts) {
  base::Duration delay{};
  size_t ticket_entries = 0;
  // Dry runs go last, so that they take no enforced rule's place in the ticket.
  for (const bool dry_run : {false, true}) {
    for (Attempt& attempt : attempts) {
      const config::Rule& rule = attempt.rule->settings;
      if (rule.dry_run != dry_run) continue;
      if (attempt.allowance->quota == nullptr || !attempt.outcome.admitted()) continue;
      if (!dry_run) delay = std::max(delay, attempt.outcome.wait);
      if (attempt.allowance->quota->spec.open || !rule.charge_on_status.empty()) {
        add_to_ticket(c, attempt, ticket_entries);
      }
    }
  }
  c.decision.verdict = delay > base::Duration{} ? Verdict::delay : Verdict::allow;
  c.decision.release_at = c.now.mono + delay;
  if (config_->response.on_allowed && c.request.kind == Request::Kind::http)
    state_quota(c, attempts);
}

void Worker::add_to_ticket(const Case& c, Attempt& attempt, size_t& used) {
  if (used == std::tuple_size_v<TicketEntries>) {
    journal_.events[Event::ticket_full].add();
    return refund(c, attempt);  // Nothing would ever release it.
  }
  if (!std::exchange(c.decision.has_ticket, true)) c.decision.ticket = {};
  const limit::Ticket entry(*attempt.allowance->quota, key_of(attempt), attempt.cost,
                            attempt.outcome);
  base::store(&c.decision.ticket.words[used++ * sizeof entry / sizeof(uint64_t)], entry);
}

/// Names the rule with the fewest requests left, and among those the one that recovers last.
void Worker::state_quota(const Case& c, std::span<const Attempt> attempts) {
  start_reply(c);
  Reply& reply = c.decision.reply;
  uint64_t fewest = UINT64_MAX;
  for (const Attempt& attempt : attempts) {
    if (attempt.allowance->quota == nullptr || attempt.rule->settings.dry_run) continue;
    const limit::Standing standing =
        core_.standing(*attempt.allowance->quota, key_of(attempt), c.now);
    const uint64_t requests = standing.remaining / attempt.cost;
    const uint32_t reset = whole_seconds(standing.reset);
    if (requests > fewest || (requests == fewest && reset <= reply.reset)) continue;
    fewest = requests;
    reply.quota = attempt.allowance->reply_quota;
    reply.remaining = std::min<uint64_t>(standing.remaining, UINT32_MAX);
    reply.reset = reset;
  }
}

void Worker::start_reply(const Case& c) {
  Reply& reply = c.decision.reply;
  reply = {.date = static_cast<uint32_t>(static_cast<uint64_t>(c.now.since_epoch().count()) /
                                         1'000'000'000)};
  if (c.request.kind != Request::Kind::http) return;
  reply.omit_body = c.request.head->is_head;
  if (book_->replies.has_cors()) reply.origin = book_->replies.origin_of(*c.request.head);
}

void Worker::refuse(const Case& c, const Attempt& attempt) {
  refuse_as_limited(c, attempt.rule->settings.action, attempt.allowance->reply_quota,
                    attempt.outcome.wait);
  if (attempt.hit.basis != Hit::Basis::missing) return;
  if (c.request.kind == Request::Kind::http) c.decision.action = config::Action::reply;
  c.decision.reply.kind = Reply::Kind::missing_key;
  c.decision.reply.retry_after = c.decision.reply.reset = 0;
  journal_.events[Event::missing_key_refused].add();
}

void Worker::refuse_as_limited(const Case& c, config::Action action, uint32_t quota,
                               base::Duration wait) {
  const bool must_reply = c.prepared.behind_proxy && c.request.kind == Request::Kind::http;
  c.decision.verdict = Verdict::refuse;
  c.decision.action = must_reply ? config::Action::reply : action;
  start_reply(c);
  Reply& reply = c.decision.reply;
  reply.quota = quota;
  reply.retry_after = reply.reset = std::max(whole_seconds(wait), 1U);
  if (jitter_s_ != 0) reply.retry_after += base::reduce(random(), jitter_s_ + 1);
}

[[gnu::noinline]] void Worker::strike(const Case& c, uint32_t rule, limit::Outcome::Source source) {
  if (!c.request.proven || is_trusted_proxy(c.prepared.client)) return;
  // A full table or a silent store is not this client's doing.
  if (source == limit::Outcome::Source::overflow || source == limit::Outcome::Source::outage)
    return;
  if (!journal_.strikes.push({c.prepared.client, c.now.mono, book_->rules[rule].id})) {
    journal_.events[Event::strike_lost].add();
  }
  if (observer_ != nullptr) {
    const std::lock_guard lock(host_.mutex);
    host_.access.expire(c.now.mono);
    host_.take_strikes(journal_, c.now);
  }
}

void Worker::report(const Case& c, std::string_view rule, std::span<const Attempt> attempts) {
  c.decision.rule = rule;
  count(c.request, c.prepared, c.decision.verdict);
  if (c.decision.verdict == Verdict::refuse && logs_refusals_) log_refusal(c, rule);
  if (observer_ != nullptr) show_observer(c, rule, attempts);
}

void Worker::count(const Request& request, const Prepared& prepared, Verdict verdict) {
  if (request.kind != Request::Kind::http) return;
  journal_.requests[static_cast<size_t>(verdict)].add();
  if (client_sampler_.picks()) [[unlikely]]
    sample_client(prepared, verdict);
}

[[gnu::noinline]] void Worker::sample_client(const Prepared& prepared, Verdict verdict) {
  // The sketch is an estimate, and a lost sample only lowers it.
  std::ignore = journal_.clients.push(
      {prepared.client, client_sampler_.take(random()), verdict == Verdict::refuse});
}

[[gnu::noinline]] void Worker::log_refusal(const Case& c, std::string_view rule) {
  if (refusal_sampler_.picks()) {
    refusal_sampler_.take(random());
    if (journal_.refusals.push(StoredRecord(record_of(c, rule)))) return;
  }
  journal_.events[Event::refusal_not_logged].add();
}

void Worker::show_observer(const Case& c, std::string_view rule,
                           std::span<const Attempt> attempts) {
  const auto outcomes = std::span(desk_->outcomes).first(attempts.size());
  std::transform(attempts.begin(), attempts.end(), outcomes.begin(), [](const Attempt& attempt) {
    const bool has_key = attempt.hit.basis != Hit::Basis::missing;
    return RuleOutcome{attempt.hit.rule, verdict_of(attempt.outcome),
                       has_key ? attempt.hit.bucket : 0};
  });
  observer_->on_decision(record_of(c, rule), outcomes, AttemptKeys(attempts));
}

}  // namespace headgate::policy
