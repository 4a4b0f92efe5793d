#include "key_commands.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"
#include "headgate/base/sha256.hpp"
#include "json_values.hpp"

namespace headgate::control {
namespace {

std::string read_api_key(const Fields& fields) {
  std::string key = fields.text("key");
  if (key.empty()) throw base::BadInput("the key is empty; give the API key as clients send it");
  return key;
}

std::string digest_name(std::string_view api_key) {
  return "sha256:" + base::to_hex(base::sha256(api_key)).substr(0, 12);
}

bool has_plan(const config::Config& config, const std::string& name) {
  return std::ranges::count(config.plans.limits, name, &config::Plan::name) > 0;
}

void refuse_if_in_file(const config::Config& config, const std::string& key) {
  if (config.plans.keys.contains(key)) {
    throw base::Failure(config.file +
                        ": plans.keys: lists this key, and the file goes before Redis; change it "
                        "there and reload");
  }
}

/// An unknown key has no count of its own, which would pass for a client with its whole quota.
void note_if_counted_by_address(const config::Config& config, const std::string& rule_name,
                                const std::string& key, const policy::PlanSource& stored_plans,
                                Json& notes) {
  const auto rule = std::ranges::find(config.rules, rule_name, &config::Rule::name);
  if (rule == config.rules.end() || !rule->limits.empty() || rule->key.size() != 1) return;
  const bool by_address = config.plans.default_plan
                              ? config.plans.count_unknown_by == config::Plans::CountUnknownBy::ip
                              : rule->missing_key == config::MissingKey::ip;
  const bool is_address = key.starts_with("ip:") || base::parse_address(key);
  if (!by_address || is_address || config.plans.keys.contains(key)) return;
  const auto stored = stored_plans ? stored_plans(key) : std::nullopt;
  if (stored && has_plan(config, *stored)) return;
  notes.push_back(
      "This key is unknown, so its requests are counted by address. Give ip:ADDRESS in its place.");
}

}  // namespace

Json key_state_json(const policy::KeyState& state) {
  Json json{{"rule", state.rule},
            {"key", text_or_null(state.key)},
            {"plan", text_or_null(state.plan)},
            {"limit", nullptr},
            {"period_seconds", nullptr},
            {"remaining", nullptr},
            {"reset_seconds", seconds_rounded_up(state.reset)},
            {"retry_after", seconds_rounded_up(state.retry_after)}};
  if (state.limit) {
    json["limit"] = state.limit->count;
    json["period_seconds"] = in_seconds(state.limit->period);
    json["remaining"] = state.remaining;
  }
  return json;
}

policy::PlanSource plans_from(redis::Sync& sync, Json& notes) {
  if (!sync.health().configured) return {};
  return [&sync, &notes, failed = false](std::string_view api_key) mutable {
    try {
      if (!failed) return sync.get_plan(api_key).plan;
    } catch (const base::Failure& error) {
      failed = true;
      notes.push_back(fmt::format("The key's plan may be another: {}", error.what()));
    }
    return std::optional<std::string>();
  };
}

Json run_show(const policy::Policy& policy, redis::Sync& sync, const Fields& fields) {
  Json notes = Json::array();
  const std::string rule = fields.text("rule");
  const std::string key = fields.text("key");
  const policy::PlanSource plans = plans_from(sync, notes);
  Json result = key_state_json(policy.show(rule, key, base::read_clocks(), plans));
  note_if_counted_by_address(*policy.config(), rule, key, plans, notes);
  result["notes"] = notes;
  return result;
}

Json run_clear(policy::Policy& policy, redis::Sync& sync, const Fields& fields, uid_t caller) {
  const std::string rule = fields.text("rule");
  const std::string key = fields.text("key");
  const policy::KeyState state = policy.show(rule, key, base::read_clocks());

  // Redis goes first, or this host could learn the old count from it again.
  std::string redis_error;
  try {
    if (sync.health().configured) sync.clear(rule, key);
  } catch (const base::Failure& error) {
    redis_error = error.what();
  }
  policy.clear(rule, key, base::read_clocks());
  spdlog::info("uid {}: clear {} {}{}", caller, base::printable(state.rule), state.key,
               redis_error.empty() ? "" : ", on this host only");
  if (!redis_error.empty()) throw base::Failure("cleared on this host only: " + redis_error);
  Json notes = Json::array();
  note_if_counted_by_address(*policy.config(), rule, key, plans_from(sync, notes), notes);
  return {{"rule", state.rule}, {"key", state.key}, {"cleared", true}, {"notes", notes}};
}

Json run_plan_set(const config::Config& config, redis::Sync& sync, const Fields& fields,
                  uid_t caller) {
  const std::string key = read_api_key(fields);
  const std::string plan = fields.text("plan");
  if (!has_plan(config, plan)) {
    // The word is not repeated: with the arguments swapped, it is the API key.
    std::string known;
    for (const config::Plan& other : config.plans.limits) {
      known += (known.empty() ? "" : ", ") + base::printable(other.name);
    }
    throw base::BadInput(fmt::format("{}: plans.limits: has no such plan; {}", config.file,
                                     known.empty() ? "add it and reload" : "choose from " + known));
  }
  refuse_if_in_file(config, key);
  sync.set_plan(key, plan);
  spdlog::info("uid {}: plan set {} {}", caller, digest_name(key), base::printable(plan));
  return {{"key", digest_name(key)}, {"plan", plan}, {"source", "redis"}};
}

Json run_plan_get(const config::Config& config, redis::Sync& sync, const Fields& fields) {
  const std::string key = read_api_key(fields);
  Json notes = Json::array();
  const auto result = [&](const Json& plan, const Json& source) {
    return Json{{"key", digest_name(key)}, {"plan", plan}, {"source", source}, {"notes", notes}};
  };
  if (config.plans.keys.contains(key)) return result(config.plans.keys.at(key), "file");
  if (const auto stored = config.redis ? sync.get_plan(key).plan : std::nullopt) {
    if (has_plan(config, *stored)) return result(*stored, "redis");
    notes.push_back(
        fmt::format("Redis gives it the plan \"{}\", which plans.limits lacks.", *stored));
  }
  if (config.plans.default_plan) return result(*config.plans.default_plan, "default");
  return result(nullptr, nullptr);
}

Json run_plan_unset(const config::Config& config, redis::Sync& sync, const Fields& fields,
                    uid_t caller) {
  const std::string key = read_api_key(fields);
  const bool removed = sync.unset_plan(key);
  if (removed) spdlog::info("uid {}: plan unset {}", caller, digest_name(key));
  Json notes = Json::array();
  if (config.plans.keys.contains(key))
    notes.push_back("plans.keys in the file still gives it one.");
  return {{"key", digest_name(key)}, {"removed", removed}, {"notes", notes}};
}

}  // namespace headgate::control
