#include <fmt/core.h>

#include <algorithm>

#include "headgate/config/bounds.hpp"
#include "headgate/config/names.hpp"
#include "headgate/config/units.hpp"
#include "sections.hpp"
#include "text.hpp"

namespace headgate::config {
namespace {

std::optional<Rate> read_plan_limit(const Value& value) {
  if (value.is_word("unlimited")) return std::nullopt;
  return value.parsed([](std::string_view text) { return parse_rate(text); });
}

Plan read_plan(const Value& name, const Value& value) {
  if (!value.is_mapping()) return {name.label(), read_plan_limit(value)};
  const Fields fields(value, {"limit", "burst"});
  Plan plan{name.label(), read_plan_limit(fields.require("limit", "1000/min"))};
  if (const auto burst = fields.find("burst")) {
    if (!plan.limit) burst->fail("an unlimited plan has no burst; remove it");
    plan.burst = burst->number(1, max_count);
    check_refill(*burst, *plan.burst, *plan.limit);
  }
  return plan;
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

void check_refill(const Value& place, uint64_t burst, const Rate& rate) {
  if (static_cast<__uint128_t>(burst) * rate.period.count() >
      static_cast<__uint128_t>(rate.count) * max_refill.count()) {
    place.reject(fmt::format("at {} that takes longer to refill than the limit of {}; lower it",
                             to_string(rate), format_duration(max_refill)));
  }
}

Plans read_plans(const Value& value) {
  const Fields fields(value, {"limits", "keys", "default", "count_unknown_by", "cache"},
                      Fields::Strays::may_be_secrets);
  Plans plans;
  if (const auto v = fields.find("limits")) {
    for (const auto& [plan, limit] : v->entries()) {
      if (plans.limits.size() == max_plans)
        v->fail(fmt::format("more than the limit of {} plans", max_plans));
      plans.limits.push_back(read_plan(plan, limit));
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
  if (const auto v = fields.find("default")) plans.default_plan = read_plan_name(*v, names);
  if (const auto v = fields.find("count_unknown_by"))
    plans.count_unknown_by = v->word<Plans::CountUnknownBy>();
  if (const auto v = fields.find("cache"))
    plans.cache = v->duration(std::chrono::milliseconds(1), max_period);
  return plans;
}

}  // namespace headgate::config
