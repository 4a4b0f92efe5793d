#include "fleet_status.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <vector>

#include "json_values.hpp"

namespace headgate::control {
namespace {

constexpr int status_version = 1;

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), HOST_NAME_MAX);
  return name.data();
}

/// Another host wrote the status, so a field of the wrong type is left null.
Json row_of(const redis::Member& member, const std::string& own_rules) {
  Json status = member.status.size() <= max_request_bytes / 16
                    ? Json::parse(member.status, nullptr, false)
                    : Json();
  if (!status.is_object()) status = Json::object();
  Json row{{"id", member.id}, {"this_host", member.is_this_host}};
  for (const char* field : {"name", "release", "rules_hash"}) {
    row[field] = status[field].is_string() ? status[field] : Json();
  }
  row["rules_differ"] = row["rules_hash"].is_null() ? Json() : Json(row["rules_hash"] != own_rules);
  for (const char* field : {"requests_per_second", "refused_per_second", "load", "bans"}) {
    row[field] = status[field].is_number() ? status[field] : Json();
  }
  const Json& age = status["last_sync_age_seconds"];
  row["last_sync_age_seconds"] =
      std::max(age.is_number() ? age.get<double>() : 0.0, in_seconds(member.heartbeat_age));
  return row;
}

}  // namespace

void StatusReporter::tick(base::Instant now, const policy::Policy& policy,
                          const std::function<WireReport()>& report, redis::Sync& sync) {
  const auto config = policy.config();
  if (!config->redis || (last_ && now - last_->time < std::chrono::seconds(1))) return;
  const policy::Stats stats = policy.stats();
  const Sample sample{now, stats.requests.seen, stats.requests.refused};
  const Sample before = last_.value_or(sample);
  last_ = sample;
  const double seconds = std::max(in_seconds(now - before.time), 1.0);
  Json load;
  const WireReport wire = report();
  for (const dpdk::WorkerReport& worker : wire.workers) load = std::max(load, Json(worker.load));
  const std::optional<base::Duration> sync_age = sync.health().last_sync_age;
  sync.set_status(to_text(
      {{"version", status_version},
       {"name", host_name()},
       {"release", HEADGATE_VERSION},
       {"rules_hash", config->rules_hash},
       {"requests_per_second", static_cast<double>(sample.seen - before.seen) / seconds},
       {"refused_per_second", static_cast<double>(sample.refused - before.refused) / seconds},
       {"load", load},
       {"bans", stats.bans},
       {"last_sync_age_seconds", sync_age ? Json(in_seconds(*sync_age)) : Json()}}));
}

Json run_fleet(const config::Config& config, redis::Sync& sync) {
  std::vector<Json> rows;
  for (const redis::Member& member : sync.members()) {
    rows.push_back(row_of(member, config.rules_hash));
  }
  std::ranges::sort(rows, [](const Json& a, const Json& b) {
    return a["name"] != b["name"] ? a["name"] < b["name"] : a["id"] < b["id"];
  });
  return {{"hosts", rows}};
}

}  // namespace headgate::control
