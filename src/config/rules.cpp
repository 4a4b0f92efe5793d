#include "headgate/config/rules.hpp"

namespace headgate::config {

Algorithm algorithm_of(const Limit& limit, Algorithm of_rule) {
  return limit.rate.monthly ? Algorithm::fixed_window : limit.algorithm.value_or(of_rule);
}

uint64_t burst_of(const Limit& limit, const Rule& rule) {
  if (algorithm_of(limit, rule.algorithm) != Algorithm::token_bucket) return limit.rate.count;
  return rule.burst.value_or(limit.burst.value_or(limit.rate.count));
}

Scope scope_of(const Limit& limit, const Rule& rule, bool is_dry_run) {
  const Algorithm algorithm = algorithm_of(limit, rule.algorithm);
  const bool only_exact =
      algorithm == Algorithm::leaky_bucket || algorithm == Algorithm::sliding_log;
  if (rule.scope == Scope::local) return Scope::local;
  if (is_dry_run) return only_exact ? Scope::local : Scope::global;
  return only_exact ? Scope::exact : rule.scope;
}

bool is_concurrent(Count count) {
  return count == Count::open_connections || count == Count::in_flight;
}

bool needs_response(const Rule& rule) {
  return rule.count == Count::in_flight || !rule.charge_on_status.empty() ||
         !rule.cost_header.empty();
}

}  // namespace headgate::config
