#include "key_commands.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <map>

#include "ban_commands.hpp"
#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"
#include "headgate/base/sha256.hpp"
#include "headgate/config/names.hpp"
#include "headgate/config/units.hpp"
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
  const bool is_vouched_for =
      config.plans.from || rule->key.front().kind == config::KeyPart::Kind::jwt;
  if (!by_address || is_vouched_for || is_address || config.plans.keys.contains(key)) return;
  const auto stored = stored_plans ? stored_plans(key) : std::nullopt;
  if (stored && has_plan(config, *stored)) return;
  notes.push_back(
      "This key is unknown, so its requests are counted by address. Give ip:ADDRESS in its place.");
}

Json limit_json(const policy::LimitState& limit) {
  const auto if_applies = [&](uint64_t number) { return limit.applies ? Json(number) : Json(); };
  return {{"limit", if_applies(limit.rate.count)},
          {"period_seconds", in_seconds(limit.rate.period)},
          {"monthly", limit.rate.monthly},
          {"used", limit.used},
          {"used_before", limit.used_before ? Json(*limit.used_before) : Json()},
          {"remaining", if_applies(limit.remaining)},
          {"reset_seconds", seconds_rounded_up(limit.reset)}};
}

void add_limits(const policy::KeyState& state, Json& json) {
  json["counted_by"] = state.of_fleet ? "fleet" : "host";
  json["limits"] = Json::array();
  for (const policy::LimitState& limit : state.limits) json["limits"].push_back(limit_json(limit));
}

Json plan_json(const std::string& key, const Json& plan, const Json& source,
               const redis::StoredPlan& stored = {}) {
  return {{"key", digest_name(key)},
          {"plan", plan},
          {"source", source},
          {"expires_in_seconds",
           stored.lapses_in ? Json(seconds_rounded_up(*stored.lapses_in)) : Json()},
          {"then", text_or_null(stored.after.value_or(""))}};
}

/// The plans in Redis of all these keys, read at once.
policy::PlanSource plans_of(const policy::Policy& policy, redis::Sync& sync,
                            const std::string& rule, std::span<const std::string> keys) {
  std::vector<std::string> api_keys;
  const auto note = [&](std::string_view api_key) {
    api_keys.emplace_back(api_key);
    return std::optional<std::string>();
  };
  static_cast<void>(policy.usage(rule, keys, base::read_clocks(), note));
  if (api_keys.empty()) return {};
  std::map<std::string, std::optional<std::string>, std::less<>> plans;
  const auto stored = sync.get_plans(api_keys);
  for (size_t i = 0; i < stored.size(); ++i) plans[api_keys[i]] = stored[i];
  return [plans = std::move(plans)](std::string_view api_key) {
    const auto found = plans.find(api_key);
    return found != plans.end() ? found->second : std::nullopt;
  };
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
  json["monthly"] = state.limit && state.limit->monthly;
  add_limits(state, json);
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

policy::CountSource counts_from(redis::Sync& sync, Json& notes) {
  if (!sync.health().configured) return {};
  return [&sync, &notes, failed = false](std::span<const limit::Call> questions) mutable {
    try {
      if (!failed) return sync.get_counts(questions);
    } catch (const base::Failure& error) {
      failed = true;
      notes.push_back(
          fmt::format("These are this host's figures, not the fleet's: {}", error.what()));
    }
    return std::vector<limit::Answer>();
  };
}

Json run_usage(const policy::Policy& policy, redis::Sync& sync, const Fields& fields) {
  constexpr size_t most_keys = 1000;
  const std::string rule = fields.text("rule");
  const std::vector<std::string> keys = fields.texts("keys");
  if (keys.size() > most_keys)
    throw base::BadInput("keys: more than 1000; ask in several requests");
  const policy::PlanSource plans = plans_of(policy, sync, rule, keys);
  const auto counts = [&](std::span<const limit::Call> questions) {
    return sync.get_counts(questions);
  };
  Json result{{"rule", rule}, {"keys", Json::array()}};
  for (const policy::KeyState& state :
       policy.usage(rule, keys, base::read_clocks(), plans, counts)) {
    Json entry{{"key", state.key}, {"plan", text_or_null(state.plan)}};
    add_limits(state, entry);
    result["keys"].push_back(std::move(entry));
  }
  return result;
}

Json run_show(const policy::Policy& policy, redis::Sync& sync, const Fields& fields) {
  Json notes = Json::array();
  const std::string rule = fields.text("rule");
  const std::string key = fields.text("key");
  const policy::PlanSource plans = plans_from(sync, notes);
  const policy::KeyState state =
      policy.show(rule, key, base::read_clocks(), plans, counts_from(sync, notes));
  if (state.plan_is_unknown) {
    notes.push_back(
        "This key's requests may name another plan; none has come to this host lately.");
  }
  Json result = key_state_json(state);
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
  std::optional<base::Duration> length;
  if (const auto text = fields.optional_text("for")) length = read_length(*text);
  const redis::StoredPlan stored = sync.set_plan(key, plan, length);
  spdlog::info("uid {}: plan set {} {}{}", caller, digest_name(key), base::printable(plan),
               length ? " for " + config::format_duration(*length) : "");
  return plan_json(key, plan, "redis", stored);
}

Json run_plan_get(const config::Config& config, redis::Sync& sync, const Fields& fields) {
  const std::string key = read_api_key(fields);
  Json notes = Json::array();
  const auto result = [&](const Json& plan, const Json& source,
                          const redis::StoredPlan& stored = {}) {
    Json json = plan_json(key, plan, source, stored);
    json["notes"] = notes;
    return json;
  };
  if (config.plans.keys.contains(key)) return result(config.plans.keys.at(key), "file");
  if (const auto stored = config.redis ? sync.get_plan(key) : redis::StoredPlan{}; stored.plan) {
    if (has_plan(config, *stored.plan)) return result(*stored.plan, "redis", stored);
    notes.push_back(
        fmt::format("Redis gives it the plan \"{}\", which plans.limits lacks.", *stored.plan));
  }
  if (const auto& from = config.plans.from) {
    notes.push_back(fmt::format("A plan that its requests name in {} goes first.",
                                config::to_string(std::vector{*from})));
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
