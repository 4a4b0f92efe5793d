#include "headgate/redis/probe.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "batch.hpp"
#include "blocking_client.hpp"
#include "headgate/config/units.hpp"
#include "scripts.hpp"

namespace headgate::redis {
namespace {

using Level = base::Finding::Level;

constexpr const char* topic = "redis";
constexpr base::Duration long_quota = std::chrono::hours(1);

/// One of each kind of command that the sync thread sends for a group. What they write is named at
/// random and expires.
std::vector<Command> rehearsal(const Layout& layout, unsigned group) {
  const std::string id = random_id();
  limit::Call bucket{.name = *name_from_hex(id + id), .use = 1};
  bucket.name[0] = static_cast<uint8_t>(group);
  limit::Call log = bucket;
  log.name[1] ^= 1;
  log.algorithm = base::Algorithm::sliding_log;
  Batch batch(layout);
  batch.add(bucket);
  batch.add(log);
  const std::string hosts = layout.receipt(group, id, 1);
  return {
      std::move(batch).repeatable(layout.receipt(group, id, 0), 1),
      Command::run(heartbeat_script(), {hosts}, {id}),
      Command::on_key({"ZREM", hosts, id}),
  };
}

class Prober {
 public:
  Prober(const config::Redis& settings, const Demands& demands)
      : settings_(settings), demands_(demands), client_(settings), layout_(settings.prefix) {}

  std::vector<base::Finding> run() && {
    std::set<std::string> checked;
    for (unsigned group = 0; group < limit::group_count; ++group) {
      if (checked.contains(client_.server_of(layout_.slot(group)))) continue;
      check_server(group);
      checked.insert(client_.server_of(layout_.slot(group)));
    }
    if (!failed_ && passes(Command::on_key({"HMGET", layout_.plans(), ""}))) {
      check_streams();
    }
    if (!failed_ && demands_.global_bans) check_access_commands();
    return std::move(findings_);
  }

 private:
  bool passes(Command command) {
    const uint16_t slot = command.slot;
    const ServerReply reply = client_.call(std::move(command), base::never);
    if (!reply.failed()) return true;
    findings_.push_back(
        {Level::error, topic, describe_failure(client_, slot, reply), remedy_for(reply)});
    failed_ = true;
    return false;
  }

  void check_streams() {
    const uint16_t slot = layout_.slot(Layout::feed_group);
    const std::string scratch = layout_.receipt(Layout::feed_group, random_id(), 0);
    if (passes(Command::run(announce_script(), {scratch}, {"name", "", "", "1"})) &&
        passes({{"XREAD", "COUNT", "1", "STREAMS", layout_.spent(), "0"}, slot})) {
      passes(Command::on_key({"XREVRANGE", layout_.cleared(), "+", "-", "COUNT", "1"}));
    }
  }

  /// On a key that does not exist, these change nothing.
  void check_access_commands() {
    const std::string scratch = layout_.access_receipt(random_id());
    if (passes(Command::on_key({"XRANGE", scratch, "-", "+"}))) {
      passes(Command::on_key({"XDEL", scratch, "0-1"}));
    }
  }

  void check_persistence(const std::string& server, uint16_t slot) {
    const ServerReply info = client_.call({{"INFO", "persistence"}, slot}, base::never);
    if (info.text.find("aof_enabled:1") != std::string::npos) return;
    // Managed services take CONFIG away.
    const ServerReply snapshots = client_.call({{"CONFIG", "GET", "save"}, slot}, base::never);
    if (!snapshots[1].text.empty()) return;
    findings_.push_back(
        {Level::warning, topic,
         fmt::format(
             "{} {}, so a restart of it can give a quota of {} back to its keys", server,
             snapshots.items.empty() ? "shows no sign of persistence" : "has no persistence",
             config::format_duration(demands_.longest_quota)),
         "set appendonly yes in Redis; with state_dir, hosts restore the counts that they hold"});
  }

  void check_server(unsigned group) {
    base::Duration round_trip{};
    for (Command& command : rehearsal(layout_, group)) {
      const base::Instant sent_at = std::chrono::steady_clock::now();
      if (!passes(std::move(command))) return;
      round_trip = std::chrono::steady_clock::now() - sent_at;
    }
    const std::string server = client_.server_of(layout_.slot(group));
    base::Finding finding{
        .topic = topic,
        .text = fmt::format("{} runs scripts and takes writes, {:.2f} ms away", server,
                            static_cast<double>(round_trip.count()) / 1e6)};
    if (round_trip > settings_.timeout / 2) {
      finding.level = Level::warning;
      finding.remedy = "raise redis.timeout to several round trips";
    }
    findings_.push_back(std::move(finding));

    // INFO is not among the commands that a user must be allowed, so it may fail.
    const ServerReply memory = client_.call({{"INFO", "memory"}, layout_.slot(group)}, base::never);
    if (memory.text.find("maxmemory_policy:allkeys") != std::string::npos &&
        memory.text.find("\nmaxmemory:0\r") == std::string::npos) {
      findings_.push_back({Level::warning, topic,
                           server + " may evict the hash of plans when it is full",
                           "set maxmemory-policy to volatile-ttl or noeviction"});
    }
    if (demands_.longest_quota >= long_quota) check_persistence(server, layout_.slot(group));
  }

  const config::Redis& settings_;
  const Demands demands_;
  Client client_;
  Layout layout_;
  std::vector<base::Finding> findings_;
  bool failed_ = false;
};

}  // namespace

Demands demands_of(const config::Config& config) {
  Demands demands;
  const auto note = [&](const std::vector<config::Limit>& limits) {
    for (const config::Limit& limit : limits) {
      demands.longest_quota = std::max(demands.longest_quota, limit.rate.period);
    }
  };
  for (const config::Rule& rule : config.rules) {
    demands.global_bans |= rule.ban && rule.ban->global;
    if (rule.scope == base::Scope::local) continue;
    note(rule.limits);
    if (!rule.limits.empty()) continue;
    for (const config::Plan& plan : config.plans.limits) note(plan.limits);
  }
  return demands;
}

std::vector<base::Finding> probe(const config::Redis& settings, const Demands& demands) {
  return Prober(settings, demands).run();
}

}  // namespace headgate::redis
