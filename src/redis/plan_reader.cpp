#include "plan_reader.hpp"

#include <algorithm>

#include "batch.hpp"
#include "key_queries.hpp"

namespace headgate::redis {

PlanReader::PlanReader(SessionContext& context, const Shards& shards, policy::PlanLookups& lookups)
    : context_(context),
      shards_(shards),
      lookups_(lookups),
      slot_(slot_of(context.layout.plans())),
      watch_(context, lookups, slot_),
      taken_(max_batch_calls) {}

base::Instant PlanReader::step(base::Instant now) {
  const bool silent = shards_.is_silent(context_.client.server_of(slot_));
  const auto taken = std::span(taken_).first(lookups_.take(taken_));
  base::Instant next = base::never;
  if (silent || !breaker_.allows_work()) {
    fail(taken);
  } else {
    has_read_ |= !taken.empty();
    next = std::min(end_lapsed_plans(now), has_read_ ? watch_.step(now) : base::never);
    if (!taken.empty()) send(taken);
  }
  if (taken.size() == taken_.size()) return now;
  if (silent) breaker_.retry_now();  // The shard's heartbeat is the probe until it answers.
  if (silent || breaker_.allows_work() || probing_) return next;
  if (now < breaker_.retry_at()) return breaker_.retry_at();
  probe();
  return base::never;
}

void PlanReader::abandon() {
  for (const Lookups& lookups : std::exchange(in_flight_, {})) fail(lookups);
}

void PlanReader::send(std::span<const policy::PlanLookup> lookups) {
  Words words{"HMGET", context_.layout.plans()};
  for (const policy::PlanLookup& lookup : lookups) words.push_back(base::to_hex(lookup.digest));
  const auto entry = in_flight_.emplace(in_flight_.end(), lookups.begin(), lookups.end());
  context_.client.send({std::move(words), slot_}, [this, entry](const ServerReply& reply) {
    on_reply(*entry, reply);
    in_flight_.erase(entry);
  });
}

void PlanReader::on_reply(const Lookups& lookups, const ServerReply& reply) {
  if (reply.items.size() != lookups.size()) {
    ++context_.totals.errors;
    breaker_.work_failed(reply, std::chrono::steady_clock::now());
    fail(lookups);
    return;
  }
  context_.totals.plan_lookups += lookups.size();
  for (size_t i = 0; i < lookups.size(); ++i) {
    std::optional<std::string_view> plan;
    if (reply[i].kind == ServerReply::Kind::text) plan = reply[i].text;
    lookups_.answer(lookups[i], plan);
  }
}

/// Every host does this, also one that reads no plans, since it may be the only one that can. A
/// failure only puts it off; heartbeats and look-ups tell of an outage.
base::Instant PlanReader::end_lapsed_plans(base::Instant now) {
  if (now < lapse_at_) return lapse_at_;
  lapse_at_ = base::never;
  context_.client.send(plans_command(context_.layout, {"lapse"}),
                       [this, now](const ServerReply& reply) {
                         lapse_at_ = now + std::chrono::seconds(reply.integer == 1 ? 0 : 1);
                       });
  return lapse_at_;
}

void PlanReader::probe() {
  probing_ = true;
  context_.client.send({{"HMGET", context_.layout.plans(), ""}, slot_},
                       [this](const ServerReply& reply) {
                         const base::Instant now = std::chrono::steady_clock::now();
                         probing_ = false;
                         if (reply.failed()) {
                           ++context_.totals.errors;
                           breaker_.probe_failed(reply, now);
                         } else {
                           breaker_.reset(now);
                         }
                       });
}

void PlanReader::fail(std::span<const policy::PlanLookup> lookups) {
  for (const policy::PlanLookup& lookup : lookups) lookups_.fail(lookup);
}

}  // namespace headgate::redis
