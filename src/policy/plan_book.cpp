#include "plan_book.hpp"

#include <algorithm>
#include <limits>

#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"

namespace headgate::policy {
namespace {

/// What a key can keep up.
double per_second(const config::Plan& plan) {
  double slowest = std::numeric_limits<double>::infinity();
  for (const config::Limit& limit : plan.limits) {
    const std::chrono::duration<double> period = limit.rate.period;
    slowest = std::min(slowest, static_cast<double>(limit.rate.count) / period.count());
  }
  return slowest;
}

}  // namespace

PlanTag plan_tag(std::string_view name) {
  static const base::Hasher hasher(0);
  return static_cast<PlanTag>(hasher.text(name)) | 1;
}

PlanBook::PlanBook(const config::Config& config, const base::Hasher& hasher)
    : hasher_(hasher),
      keys_(config.plans.keys.size()),
      names_(config.plans.limits.size()),
      tags_(config.plans.limits.size()),
      has_keys_(!config.plans.keys.empty()),
      unknown_by_key_(config.plans.count_unknown_by == config::Plans::CountUnknownBy::key) {
  const config::Plans& plans = config.plans;
  for (size_t index = 0; index < plans.limits.size(); ++index) {
    const config::Plan& plan = plans.limits[index];
    if (!tags_.add(plan_tag(plan.name), index)) {
      throw base::BadInput(config.file + ": plans.limits." + base::printable(plan.name) +
                           ": its name hashes like another plan's; rename it");
    }
    names_.add(hasher_.text(plan.name), index);
    if (per_second(plan) < per_second(plans.limits[slowest_])) slowest_ = index;
  }
  for (const auto& [key, plan] : plans.keys) keys_.add(id_of(key), *tags_.find(plan_tag(plan)));
  if (plans.default_plan) default_ = by_tag(plan_tag(*plans.default_plan));
}

}  // namespace headgate::policy
