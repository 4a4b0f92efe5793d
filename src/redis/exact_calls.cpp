#include "exact_calls.hpp"

#include "batch.hpp"

namespace headgate::redis {

ExactCalls::ExactCalls(SessionContext& context, Shards& shards)
    : context_(context),
      shards_(shards),
      taken_(max_batch_calls),
      by_route_(context.route_count()) {}

base::Instant ExactCalls::step(base::Now now) {
  const size_t count = context_.fleet.take_exact(now, taken_);
  for (const limit::Call& call : std::span(taken_).first(count)) {
    by_route_[context_.route_of(call.name)].push_back(call);
  }
  for (Calls& calls : by_route_) {
    if (!calls.empty()) send(std::exchange(calls, {}), now);
  }
  return count + limit::max_joined_calls > taken_.size() ? now.mono : base::never;
}

void ExactCalls::abandon(base::Now now) {
  for (const Calls& calls : std::exchange(in_flight_, {})) fail(calls, now);
}

void ExactCalls::send(Calls calls, base::Now now) {
  const ShardPtr& shard = shards_.of(limit::group_of(calls.front().name));
  if (!shard->breaker.allows_work()) {
    fail(calls, now);
    return;
  }
  Batch batch(context_.layout);
  for (const limit::Call& call : calls) batch.add(call);
  const auto entry = in_flight_.insert(in_flight_.end(), std::move(calls));
  context_.client.send(std::move(batch).once(), [this, shard, entry](const ServerReply& reply) {
    on_reply(*shard, *entry, reply);
    in_flight_.erase(entry);
  });
}

void ExactCalls::on_reply(Shard& shard, const Calls& calls, const ServerReply& reply) {
  const base::Now now = base::read_clocks();
  if (const auto answers = read_answers(reply, calls.size())) {
    for (size_t i = 0; i < calls.size(); ++i) context_.fleet.answer(calls[i], (*answers)[i], now);
    context_.totals.exact_calls += calls.size();
    context_.synced_at = now.mono;
  } else if (reply.is_error("TRYAGAIN") && calls.size() > 1) {
    // The slot is moving and nothing ran. One key alone is always on one node or the other.
    for (const limit::Call& call : calls) send({call}, now);
  } else {
    ++context_.totals.errors;
    shard.breaker.work_failed(reply, now.mono);
    fail(calls, now);
  }
}

void ExactCalls::fail(const Calls& calls, base::Now now) {
  for (const limit::Call& call : calls) context_.fleet.fail(call, now);
}

}  // namespace headgate::redis
