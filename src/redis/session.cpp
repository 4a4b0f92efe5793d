#include "session.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

namespace headgate::redis {
namespace {

const char* meanwhile(base::OnFailure on_failure) {
  switch (on_failure) {
    case base::OnFailure::allow: return "allow everything";
    case base::OnFailure::refuse: return "refuse everything";
    default: return "count on this host alone";
  }
}

}  // namespace

SyncSession::SyncSession(const config::Redis& settings, limit::Fleet& fleet,
                         policy::PlanLookups& lookups, const Identity& identity, Health& health)
    : settings_(settings),
      context_(settings, identity, fleet, health),
      shards_(context_),
      exact_calls_(context_, shards_),
      plan_reader_(context_, shards_, lookups),
      spent_feed_(context_, shards_),
      reconciler_(context_, shards_, spent_feed_),
      clear_feed_(context_, shards_, identity.process_id),
      calls_before_(health.calls) {}

base::Instant SyncSession::step() {
  const base::Now now = base::read_clocks();
  // In this order on the wire too: requests are held for exact calls and plans.
  const base::Instant next = std::min({
      shards_.step(now.mono),
      exact_calls_.step(now),
      plan_reader_.step(now.mono),
      spent_feed_.step(now.mono),
      reconciler_.step(now),
      clear_feed_.step(now.mono),
  });
  update_health();
  log_changes(now.mono);
  return next;
}

void SyncSession::finish() {
  const base::Instant deadline = std::chrono::steady_clock::now() + settings_.timeout;
  for (base::Now now = base::read_clocks(); now.mono < deadline && !found_cluster();
       now = base::read_clocks()) {
    const base::Instant next_beat = shards_.step(now.mono);
    exact_calls_.step(now);
    context_.fleet.flush();
    const base::Instant next_batch = reconciler_.step(now);
    const base::Instant next_notice = spent_feed_.step(now.mono);
    if (reconciler_.idle() && exact_calls_.idle() && spent_feed_.idle() && shards_.idle()) break;
    context_.client.wait(std::min({deadline, next_beat, next_batch, next_notice}));
  }
  shards_.leave();
  while (!shards_.idle() && std::chrono::steady_clock::now() < deadline)
    context_.client.wait(deadline);

  const base::Now now = base::read_clocks();
  reconciler_.abandon(now);
  exact_calls_.abandon(now);
  plan_reader_.abandon();
}

void SyncSession::update_health() {
  Health& health = context_.totals;
  health.calls = calls_before_ + context_.client.commands_sent();
  health.shards = static_cast<uint32_t>(shards_.all().size());
  health.shards_down = 0;
  health.last_error.clear();
  bool all_heard = true;
  for (const ShardPtr& shard : shards_.all()) {
    all_heard &= shard->heard;
    if (shard->breaker.allows_work() || ++health.shards_down > 1) continue;
    health.last_error =
        (shard->server.empty() ? "" : shard->server + ": ") + shard->breaker.reason();
  }
  if (health.shards_down == 0 && !plan_reader_.breaker().allows_work()) {
    health.last_error = "reading plans: " + plan_reader_.breaker().reason();
  }
  if (!settled_ && all_heard && health.last_error.empty()) {
    spdlog::info("redis: connected; hosts in the fleet: {}", health.hosts);
  }
  settled_ |= all_heard || !health.last_error.empty();
  health.connected = settled_ && health.last_error.empty();
}

void SyncSession::log_changes(base::Instant now) {
  Health& health = context_.totals;
  if (!health.last_error.empty()) {
    last_failing_at_ = now;
    if (outage_began_at_) return;
    outage_began_at_ = now;
    ++health.outages;
    if (health.shards_down == 0) {
      spdlog::warn("redis: {}; keys keep their last known plan until that mends",
                   health.last_error);
    } else {
      spdlog::warn("redis: {}; shared rules {} until it is back", health.last_error,
                   meanwhile(settings_.on_failure));
    }
  } else if (outage_began_at_ && now - last_failing_at_ >= settling_time) {
    const std::chrono::duration<double> length = last_failing_at_ - *outage_began_at_;
    spdlog::info("redis: back after {:.1f} s", length.count());
    outage_began_at_.reset();
  }
}

}  // namespace headgate::redis
