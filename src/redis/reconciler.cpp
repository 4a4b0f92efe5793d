#include "reconciler.hpp"

#include <algorithm>

#include "batch.hpp"

namespace headgate::redis {
namespace {

// Enough to keep one Redis busy. In a cluster each group is a lane, which is plenty.
constexpr unsigned lanes_without_cluster = 4;
// Only a shard that is slower than the others builds a queue. Past this, its calls are failed.
constexpr size_t max_queued_calls = 4096;
// Half the life of a receipt, which must outlast every repeat.
constexpr base::Duration max_call_age = std::chrono::seconds(60);
constexpr base::Duration moving_slot_pause = std::chrono::milliseconds(20);

}  // namespace

Reconciler::Reconciler(SessionContext& context, Shards& shards, SpentFeed& spent_feed)
    : context_(context),
      shards_(shards),
      spent_feed_(spent_feed),
      routes_(context.route_count()),
      taken_(max_batch_calls * (context.is_cluster ? limit::group_count : lanes_without_cluster)) {
  for (unsigned group = 0; group < routes_.size(); ++group) {
    routes_[group].group = group;
    for (unsigned lane = 0; lane < (context.is_cluster ? 1 : lanes_without_cluster); ++lane) {
      routes_[group].lanes.push_back({context.layout.receipt(group, context.host_id, lane)});
    }
  }
}

base::Instant Reconciler::step(base::Now now) {
  if (wants_more()) take(now);
  base::Instant next = base::never;
  for (Route& route : routes_) {
    give_up_on_older(now.mono - max_call_age, route, now);
    if (is_open(route)) next = std::min(next, fill_lanes(route, now.mono));
  }
  return wants_more() ? std::min(next, context_.fleet.next_due(now)) : next;
}

bool Reconciler::idle() const {
  return std::ranges::none_of(routes_, [this](const Route& route) {
    const auto is_loaded = [](const Lane& lane) { return !lane.batch.empty(); };
    return is_open(route) && (!route.queue.empty() || std::ranges::any_of(route.lanes, is_loaded));
  });
}

void Reconciler::abandon(base::Now now) {
  for (Route& route : routes_) {
    for (Lane& lane : route.lanes) lane.in_flight = false;
    give_up_on_older(base::never, route, now);
  }
}

bool Reconciler::is_open(const Route& route) const {
  return shards_.of(route.group)->breaker.allows_work();
}

// While Redis is the bottleneck, keys wait in the fleet, where the most urgent go first.
bool Reconciler::wants_more() const {
  return std::ranges::any_of(routes_, [this](const Route& route) {
    const auto is_free = [](const Lane& lane) { return lane.batch.empty(); };
    return is_open(route) && route.queue.empty() && std::ranges::any_of(route.lanes, is_free);
  });
}

void Reconciler::take(base::Now now) {
  for (const limit::Call& call : std::span(taken_).first(context_.fleet.take(now, taken_))) {
    std::deque<Held>& queue = routes_[context_.route_of(call.name)].queue;
    if (queue.size() < max_queued_calls) {
      queue.push_back({call, now.mono});
    } else {
      context_.fleet.fail(call, now);
    }
  }
}

void Reconciler::give_up_on_older(base::Instant limit, Route& route, base::Now now) {
  for (Lane& lane : route.lanes) {
    if (lane.in_flight || lane.batch.empty() || lane.batch.front().taken_at >= limit) continue;
    for (const Held& held : lane.batch) context_.fleet.fail(held.call, now);
    lane.batch.clear();
  }
  for (; !route.queue.empty() && route.queue.front().taken_at < limit; route.queue.pop_front()) {
    context_.fleet.fail(route.queue.front().call, now);
  }
}

base::Instant Reconciler::fill_lanes(Route& route, base::Instant now) {
  base::Instant next = base::never;
  for (Lane& lane : route.lanes) {
    if (lane.batch.empty() && !route.queue.empty()) {
      const auto end = route.queue.begin() + std::min<int>(route.queue.size(), max_batch_calls);
      lane.batch.assign(route.queue.begin(), end);
      route.queue.erase(route.queue.begin(), end);
      ++lane.serial;
    }
    if (lane.in_flight || lane.batch.empty()) continue;
    if (now >= lane.paused_until) {
      send(route, lane, now);
    } else {
      next = std::min(next, lane.paused_until);
    }
  }
  return next;
}

void Reconciler::send(const Route& route, Lane& lane, base::Instant now) {
  Batch batch(context_.layout);
  for (const Held& held : lane.batch) batch.add(held.call, now - held.taken_at);
  lane.in_flight = true;
  context_.client.send(std::move(batch).repeatable(lane.receipt, lane.serial),
                       [this, shard = shards_.of(route.group), &lane](const ServerReply& reply) {
                         on_reply(*shard, lane, reply);
                       });
}

void Reconciler::on_reply(Shard& shard, Lane& lane, const ServerReply& reply) {
  const base::Now now = base::read_clocks();
  lane.in_flight = false;
  if (const auto answers = read_answers(reply, lane.batch.size())) {
    for (size_t i = 0; i < answers->size(); ++i) {
      const auto notice = context_.fleet.answer(lane.batch[i].call, (*answers)[i], now);
      if (notice) spent_feed_.announce(*notice, now.mono);
    }
    context_.totals.keys += answers->size();
    context_.synced_at = now.mono;
    lane.batch.clear();
  } else if (reply.is_error("TRYAGAIN")) {
    // The batch's keys are on two nodes until the slot has moved.
    lane.paused_until = now.mono + moving_slot_pause;
  } else {
    ++context_.totals.errors;
    shard.breaker.work_failed(reply, now.mono);
  }
}

}  // namespace headgate::redis
