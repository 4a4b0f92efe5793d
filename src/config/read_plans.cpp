#include <fmt/core.h>

#include <algorithm>

#include "headgate/config/bounds.hpp"
#include "headgate/config/names.hpp"
#include "sections.hpp"
#include "text.hpp"

namespace headgate::config {
namespace {

std::vector<Limit> read_plan_limits(const Value& value) {
  if (value.is_word("unlimited")) return {};
  if (!value.is_mapping()) return read_limits(value, Count::requests);
  const Fields fields(value, {"limit", "burst", "algorithm"});
  const Value limit = fields.require("limit", "1000/min");
  if (!limit.is_list() && !limit.is_word("unlimited")) return read_limits(value, Count::requests);
  for (const std::string_view key : {"burst", "algorithm"}) {
    const auto v = fields.find(key);
    if (v && limit.is_list()) v->fail("belongs to one limit; move it to its entry of the list");
    if (v) v->fail(fmt::format("an unlimited plan has no {}; remove it", key));
  }
  return read_plan_limits(limit);
}

KeyPart read_plan_source(const Value& value) {
  const std::vector<KeyPart> parts = read_key(value, Count::requests);
  const std::string_view kind = name(parts.front().kind);
  if (parts.size() != 1 || (kind != "header" && kind != "jwt"))
    value.fail("a client must not choose its own plan; use jwt:CLAIM or header:NAME");
  return parts.front();
}

std::string read_plan_name(const Value& value, const std::vector<std::string_view>& sorted_names) {
  std::string plan = value.text();
  if (sorted_names.empty()) value.reject("there are no plans; define them in plans.limits");
  if (!std::ranges::binary_search(sorted_names, plan)) {
    value.reject("no such plan in plans.limits; " + suggestion(plan, sorted_names));
  }
  return plan;
}

}  // namespace

Plans read_plans(const Value& value) {
  const Fields fields(value, {"limits", "keys", "from", "default", "count_unknown_by", "cache"},
                      Fields::Strays::may_be_secrets);
  Plans plans;
  if (const auto v = fields.find("limits")) {
    for (const auto& [plan, limit] : v->entries()) {
      if (plans.limits.size() == max_plans)
        v->fail(fmt::format("more than the limit of {} plans", max_plans));
      plans.limits.push_back({plan.label(), read_plan_limits(limit)});
    }
  }
  std::vector<std::string_view> names;
  names.reserve(plans.limits.size());
  for (const Plan& plan : plans.limits) names.emplace_back(plan.name);
  std::ranges::sort(names);

  if (const auto v = fields.find("keys")) {
    for (const auto& [key, plan] : v->secret().entries()) {
      if (!plans.keys.emplace(key.text(), read_plan_name(plan, names)).second) {
        key.fail("the same key as an earlier one; keep one of them");
      }
    }
  }
  if (const auto v = fields.find("from")) {
    if (names.empty()) v->reject("there are no plans; define them in plans.limits");
    plans.from = read_plan_source(*v);
  }
  if (const auto v = fields.find("default")) plans.default_plan = read_plan_name(*v, names);
  if (const auto v = fields.find("count_unknown_by"))
    plans.count_unknown_by = v->word<Plans::CountUnknownBy>();
  if (const auto v = fields.find("cache"))
    plans.cache = v->duration(std::chrono::milliseconds(1), max_period);
  return plans;
}

}  // namespace headgate::config
