#include "shards.hpp"

#include <algorithm>
#include <bit>

#include "scripts.hpp"

namespace headgate::redis {
namespace {

constexpr base::Duration heartbeat_interval = std::chrono::seconds(1);
// The longest back-off and a heartbeat: by then every live host is back from an outage.
constexpr base::Duration roll_call_time = Backoff::last_ceiling + heartbeat_interval;

/// Every host picks the same group, so that all meet in one key.
unsigned meeting_group(const Shard& shard) { return std::countr_zero(shard.groups); }

}  // namespace

Shards::Shards(SessionContext& context) : context_(context) { regroup(); }

base::Instant Shards::step(base::Instant now) {
  if (context_.client.routes_version() != routes_version_) regroup();
  base::Instant next = base::never;
  for (const ShardPtr& shard : shards_) {
    if (shard->beating) continue;
    const base::Instant due =
        shard->breaker.allows_work() ? shard->beat_at : shard->breaker.retry_at();
    if (now >= due) {
      beat(shard);
    } else {
      next = std::min(next, due);
    }
  }
  report_down();
  return next;
}

void Shards::leave() {
  for (const ShardPtr& shard : shards_) {
    if (!shard->breaker.allows_work()) continue;
    shard->beating = true;
    context_.client.send(
        Command::on_key({"ZREM", context_.layout.hosts(meeting_group(*shard)), context_.host_id}),
        [shard](const ServerReply&) { shard->beating = false; });
  }
}

bool Shards::idle() const {
  return std::ranges::none_of(shards_, [](const ShardPtr& shard) {
    return shard->beating && shard->breaker.allows_work();
  });
}

bool Shards::is_silent(const std::string& server) const {
  return std::ranges::any_of(shards_, [&](const ShardPtr& shard) {
    return shard->server == server && shard->breaker.is_silent();
  });
}

void Shards::regroup() {
  routes_version_ = context_.client.routes_version();
  for (const ShardPtr& shard : shards_) shard->groups = 0;
  for (unsigned group = 0; group < limit::group_count; ++group) {
    const std::string& server = context_.client.server_of(context_.layout.slot(group));
    auto shard = std::ranges::find(shards_, server, &Shard::server);
    if (shard == shards_.end()) {
      shard = shards_.insert(shard, std::make_shared<Shard>(Shard{server}));
      // A successor to a server that is down has to prove itself, which it may do at once.
      if (const ShardPtr& before = by_group_[group]; before && !before->breaker.allows_work()) {
        (*shard)->breaker = before->breaker;
        (*shard)->breaker.retry_now();
      }
    }
    (*shard)->groups |= uint64_t{1} << group;
    by_group_[group] = *shard;
  }
  std::erase_if(shards_, [](const ShardPtr& shard) { return shard->groups == 0; });
}

void Shards::beat(const ShardPtr& shard) {
  if (!context_.is_cluster && (!shard->heard || !shard->breaker.allows_work())) {
    // A cluster answers CROSSSLOT, which the client notes before any batch depends on it.
    context_.client.send(
        Command::on_key({"MGET", context_.layout.hosts(0), context_.layout.hosts(1)}),
        [](const ServerReply&) {});
  }
  shard->beating = true;
  context_.client.send(
      Command::run(heartbeat_script(), {context_.layout.hosts(meeting_group(*shard))},
                   {context_.host_id}),
      [this, shard, sent_at = std::chrono::steady_clock::now()](const ServerReply& reply) {
        on_beat(*shard, reply, sent_at);
      });
}

void Shards::on_beat(Shard& shard, const ServerReply& reply, base::Instant sent_at) {
  const base::Now clocks = base::read_clocks();
  const base::Instant now = clocks.mono;
  shard.beating = false;
  shard.heard = true;
  if (reply[1].integer < 1) {
    ++context_.totals.errors;
    shard.breaker.probe_failed(reply, now);
    return;
  }
  context_.fleet.hear_clock(shard.groups, reply[0].integer, sent_at, clocks);
  // A server without our last heartbeat is new to us, was emptied, or is a replica that lagged.
  const bool lost_data = shard.last_beat_ms == 0 || reply[2].integer < shard.last_beat_ms;
  if (lost_data) context_.fleet.reseed();
  if (lost_data || !shard.breaker.allows_work()) roll_call_ends_at_ = now + roll_call_time;
  shard.last_beat_ms = reply[0].integer;
  shard.hosts = static_cast<uint32_t>(reply[1].integer);
  shard.breaker.reset(now);
  shard.beat_at = now + heartbeat_interval;
  context_.synced_at = now;
  count_hosts(now);
}

void Shards::count_hosts(base::Instant now) {
  uint32_t hosts = now < roll_call_ends_at_ ? context_.totals.hosts : 1;
  for (const ShardPtr& shard : shards_) {
    if (shard->breaker.allows_work()) hosts = std::max(hosts, shard->hosts);
  }
  context_.totals.hosts = hosts;
  context_.fleet.set_hosts(hosts);
}

void Shards::report_down() {
  uint64_t down = 0;
  for (const ShardPtr& shard : shards_) down |= shard->breaker.allows_work() ? 0 : shard->groups;
  if (std::exchange(groups_down_, down) != down) context_.fleet.set_down(down);
}

}  // namespace headgate::redis
