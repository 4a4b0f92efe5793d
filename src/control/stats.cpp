#include "stats.hpp"

#include <fmt/format.h>

#include "decide_stats.hpp"
#include "headgate/config/names.hpp"
#include "json_values.hpp"

namespace headgate::control {
namespace {

constexpr int stats_version = 1;

template <class Reason>
Json sum_by_reason(const WireReport& wire, base::Counters<Reason> engine::Stats::* counters) {
  Json sums = Json::object();
  for (size_t i = 0; i < base::Counters<Reason>::size; ++i) {
    const auto reason = static_cast<Reason>(i);
    uint64_t sum = 0;
    for (const engine::Stats* engine : wire.engines) sum += (engine->*counters)[reason].get();
    sums[std::string(engine::name(reason))] = sum;
  }
  return sums;
}

uint64_t sum_gauge(const WireReport& wire, base::Counter engine::Stats::* gauge) {
  uint64_t sum = 0;
  for (const engine::Stats* engine : wire.engines) sum += (engine->*gauge).get();
  return sum;
}

void add_count(Json& counts, std::string_view name, uint64_t amount) {
  const std::string key(name);
  counts[key] = counts.value(key, uint64_t{0}) + amount;
}

Json plans_json(const policy::RuleStats& rule) {
  Json::object_t plans;
  for (const policy::PlanStats& plan : rule.plans) {
    plans.emplace_back(
        plan.name,
        Json{{"matched", plan.matched}, {"refused", plan.refused}, {"delayed", plan.delayed}});
  }
  return plans;
}

Json rules_json(const policy::Stats& policy) {
  // Appended without a look-up, which is linear in an ordered object. The names are unique.
  Json::object_t rules;
  rules.reserve(policy.rules.size());
  for (const policy::RuleStats& rule : policy.rules) {
    rules.emplace_back(rule.name, Json{{"matched", rule.matched},
                                       {"refused", rule.refused},
                                       {"delayed", rule.delayed},
                                       {"count", config::name(rule.count)},
                                       {"dry_run", rule.dry_run},
                                       {"dry_run_refused", rule.dry_run_refused},
                                       {"plans", plans_json(rule)}});
  }
  return rules;
}

/// As in Prometheus, a bucket is named for its bound in seconds, and includes the ones below it.
Json held_json(const policy::HeldTimes& held) {
  const auto& bounds_ms = policy::HeldTimes::bounds_ms;
  Json buckets = Json::object();
  uint64_t count = 0;
  for (size_t at = 0; at < held.buckets.size(); ++at) {
    count += held.buckets[at];
    buckets[at < bounds_ms.size() ? fmt::format("{:g}", bounds_ms[at] / 1e3) : "+Inf"] = count;
  }
  return {{"count", count},
          {"sum", std::chrono::duration<double>(held.sum).count()},
          {"buckets", buckets}};
}

Json drops_json(const WireReport& wire) {
  Json drops = sum_by_reason(wire, &engine::Stats::drops);
  add_count(drops, engine::name(engine::Drop::denied), wire.xdp_drops.denied);
  add_count(drops, engine::name(engine::Drop::banned), wire.xdp_drops.banned);
  add_count(drops, "oversized", wire.outside.rx_oversized + wire.inside.rx_oversized);
  add_count(drops, "tx_full", wire.outside.tx_dropped + wire.inside.tx_dropped);
  for (const dpdk::WorkerReport& worker : wire.workers) {
    add_count(drops, "handoff_full", worker.handoff_drops);
  }
  return drops;
}

Json events_json(const policy::Stats& policy, const WireReport& wire) {
  Json events = sum_by_reason(wire, &engine::Stats::events);
  for (const policy::NamedCount& event : policy.events) add_count(events, event.name, event.value);
  add_count(events, "buffer_shortage",
            wire.outside.buffer_shortages + wire.inside.buffer_shortages);
  for (const dpdk::WorkerReport& worker : wire.workers) {
    add_count(events, "buffer_shortage", worker.buffer_shortages);
  }
  return events;
}

Json port_json(const dpdk::PortReport& port) {
  return {{"name", port.name},
          {"driver", port.driver},
          {"link_up", port.link_up},
          {"promiscuous", port.promiscuous},
          {"rx_packets", port.rx_packets},
          {"rx_bytes", port.rx_bytes},
          {"rx_missed", port.rx_missed},
          {"rx_oversized", port.rx_oversized},
          {"tx_packets", port.tx_packets},
          {"tx_bytes", port.tx_bytes},
          {"tx_dropped", port.tx_dropped}};
}

Json workers_json(const WireReport& wire) {
  Json workers = Json::array();
  for (const dpdk::WorkerReport& worker : wire.workers) {
    workers.push_back({{"cpu", worker.cpu},
                       {"load", worker.load},
                       {"busy_seconds", in_seconds(worker.busy)},
                       {"handed_off", worker.handed_off}});
  }
  return workers;
}

Json tables_json(const policy::Stats& policy, const WireReport& wire) {
  const auto fill = [](uint64_t used, uint64_t capacity) {
    return Json{{"used", used}, {"capacity", capacity}};
  };
  return {{"connections", fill(sum_gauge(wire, &engine::Stats::connections),
                               sum_gauge(wire, &engine::Stats::connection_capacity))},
          {"keys", fill(policy.keys, policy.key_capacity)},
          {"bans", fill(policy.bans, policy.ban_capacity)},
          {"buffers", fill(wire.buffers.total - wire.buffers.free, wire.buffers.total)}};
}

Json redis_json(const redis::Health& redis) {
  return {{"configured", redis.configured},
          {"connected", redis.connected},
          {"last_sync_age_seconds",
           redis.last_sync_age ? Json(in_seconds(*redis.last_sync_age)) : Json()},
          {"hosts", redis.hosts},
          {"shards", redis.shards},
          {"shards_down", redis.shards_down},
          {"calls", redis.calls},
          {"keys_synced", redis.keys},
          {"exact_calls", redis.exact_calls},
          {"plan_lookups", redis.plan_lookups},
          {"notices",
           {{"sent", redis.notices_sent},
            {"dropped", redis.notices_dropped},
            {"heard", redis.notices_heard}}},
          {"errors", redis.errors},
          {"outages", redis.outages},
          {"last_error", text_or_null(redis.last_error)},
          {"sharing_error", text_or_null(redis.sharing_error)}};
}

}  // namespace

Json stats_json(const policy::Stats& policy, const WireReport& wire, const redis::Health& redis,
                const ControlFigures& control) {
  Json stats{{"version", stats_version},
             {"release", HEADGATE_VERSION},
             {"uptime_seconds", in_seconds(control.uptime)}};
  stats["requests"] = totals_json(policy.requests);
  stats["requests_by_way"] = requests_by_way_json(policy, wire);
  stats["request_held_seconds"] = held_json(policy.held);
  stats["decide"] = decide_json(wire);
  stats["rules"] = rules_json(policy);
  stats["uninspected"] = sum_by_reason(wire, &engine::Stats::uninspected);
  stats["drops"] = drops_json(wire);
  stats["xdp_drops"] = {{"denied", wire.xdp_drops.denied}, {"banned", wire.xdp_drops.banned}};
  stats["closed_despite_keep_alive"] =
      sum_by_reason(wire, &engine::Stats::closed_despite_keep_alive);
  stats["events"] = events_json(policy, wire);
  stats["ports"] = Json::object();
  if (wire.has_bridge) {
    stats["ports"] = {{"outside", port_json(wire.outside)}, {"inside", port_json(wire.inside)}};
  }
  stats["workers"] = workers_json(wire);
  stats["tables"] = tables_json(policy, wire);
  stats["half_open_connections"] = sum_gauge(wire, &engine::Stats::half_open);
  stats["held_frames"] = sum_gauge(wire, &engine::Stats::held_frames);
  stats["redis"] = redis_json(redis);
  stats["access"] = {{"exemptions", control.access.exemptions},
                     {"denied_prefixes", control.access.denied_prefixes},
                     {"failing_deny_files", control.failing_deny_files}};
  stats["reloads"] = {{"succeeded", control.reloads},
                      {"failed", control.failed_reloads},
                      {"last_ok", control.last_reload_ok}};
  stats["decision_log"] = {{"written", control.records_written}, {"lost", control.records_lost}};
  return stats;
}

}  // namespace headgate::control
