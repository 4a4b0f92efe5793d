#include "reply_builder.hpp"

#include <algorithm>

namespace headgate::policy {
namespace {

/// For a client whose block has no end.
constexpr base::Duration endless_block_retry = std::chrono::hours(1);

/// Dropping or resetting a proxy's connection would hit its other clients.
bool must_reply(const Evaluation& e) {
  return e.prepared.behind_proxy && e.request.kind == Request::Kind::http;
}

}  // namespace

void ReplyBuilder::use(const Rulebook& book) {
  replies_ = &book.replies;
  jitter_s_ = book.config->response.jitter / std::chrono::seconds(1);
}

void ReplyBuilder::start_reply(const Evaluation& e) const {
  Reply& reply = e.decision.reply;
  reply = {.date = static_cast<uint32_t>(static_cast<uint64_t>(e.now.since_epoch().count()) /
                                         1'000'000'000)};
  if (e.request.kind != Request::Kind::http) return;
  reply.omit_body = e.request.head->is_head;
  if (replies_->has_cors()) reply.origin = replies_->origin_of(*e.request.head);
}

void ReplyBuilder::refuse(const Evaluation& e, const RuleResult& result) {
  const CompiledRule& rule = *result.hit->allowance->rule;
  e.decision.action = must_reply(e) ? config::Action::reply : rule.settings.action;
  start_reply(e);
  Reply& reply = e.decision.reply;
  if (result.attempt == nullptr) {
    if (e.request.kind == Request::Kind::http) e.decision.action = config::Action::reply;
    reply.kind = Reply::Kind::missing_key;
    reply.quota = rule.keyless_reply;
    return;
  }
  reply.quota = result.attempt->limit->reply_quota;
  reply.retry_after = reply.reset = std::max(whole_seconds(result.wait()), 1U);
  if (jitter_s_ != 0) reply.retry_after += base::reduce(random_(), jitter_s_ + 1);
}

void ReplyBuilder::refuse_blocked(const Evaluation& e, const Blocking& blocking) const {
  e.decision.action = must_reply(e) ? config::Action::reply : config::Action::drop;
  start_reply(e);
  e.decision.reply.retry_after = whole_seconds(
      blocking.until == base::never ? endless_block_retry : blocking.until - e.now.mono);
}

void ReplyBuilder::refuse_as_ambiguous(const Evaluation& e) const {
  e.decision.action = config::Action::reply;
  start_reply(e);
  e.decision.reply.kind = Reply::Kind::bad_request;
}

/// Names the limit with the fewest requests left, and among those the one that recovers last. A cap
/// on requests in flight has no time to pace by, so it is named only where there is no other.
void ReplyBuilder::state_quota(const Evaluation& e) {
  start_reply(e);
  Reply& reply = e.decision.reply;
  constexpr uint64_t last_choice = uint64_t{1} << 62;
  uint64_t fewest = UINT64_MAX;
  for (const Attempt& attempt : e.attempts) {
    if (attempt.allowance().dry_run) continue;
    const limit::Balance standing = core_.standing(attempt.quota(), attempt.key(), e.now);
    const uint32_t cost = attempt.cost();
    uint64_t requests = cost == 1 ? standing.remaining : standing.remaining / cost;
    if (attempt.quota().spec.open) requests += last_choice;
    if (requests > fewest) continue;
    const uint32_t reset = whole_seconds(standing.reset);
    if (requests == fewest && reset <= reply.reset) continue;
    fewest = requests;
    reply.quota = attempt.limit->reply_quota;
    reply.remaining = std::min<uint64_t>(standing.remaining, UINT32_MAX);
    reply.reset = reset;
  }
}

}  // namespace headgate::policy
