// Limits and lists of them, as plans and rules share them.

#include <fmt/core.h>

#include <algorithm>

#include "headgate/config/bounds.hpp"
#include "headgate/config/names.hpp"
#include "headgate/config/units.hpp"
#include "sections.hpp"

namespace headgate::config {
namespace {

Rate read_rate(const Value& value, Count count) {
  if (value.is_word("unlimited") || value.is_word("plan"))
    value.reject("that word stands alone, in place of a list; write a rate here");
  return value.parsed([&](std::string_view text) { return parse_rate(text, count); });
}

Limit read_limit(const Value& value, Count count) {
  if (!value.is_mapping()) return {read_rate(value, count)};
  const Fields fields(value, {"limit", "burst", "algorithm"});
  const Value rate = fields.require("limit", "1000/min");
  if (rate.is_list()) rate.fail("an entry has one limit; make each an entry of the list");
  Limit limit{read_rate(rate, count)};
  if (const auto v = fields.find("algorithm")) {
    limit.algorithm = read_algorithm(*v, count);
    if (limit.rate.monthly && limit.algorithm != Algorithm::fixed_window)
      v->reject("a month is always a fixed window; remove it, or write 30d");
  }
  if (const auto v = fields.find("burst")) {
    const Algorithm algorithm = algorithm_of(limit, Algorithm::token_bucket);
    if (algorithm != Algorithm::token_bucket)
      v->fail(fmt::format("belongs to token_bucket, not {}; remove it", name(algorithm)));
    limit.burst = count == Count::bytes ? v->size(1, max_count) : v->number(1, max_count);
    check_refill(*v, *limit.burst, limit.rate);
  }
  return limit;
}

}  // namespace

Algorithm read_algorithm(const Value& value, Count count) {
  const auto algorithm = value.word<Algorithm>();
  if (algorithm == Algorithm::leaky_bucket && count != Count::requests)
    value.reject("only requests can be held; use token_bucket");
  return algorithm;
}

void check_refill(const Value& place, uint64_t burst, const Rate& rate) {
  if (static_cast<__uint128_t>(burst) * rate.period.count() >
      static_cast<__uint128_t>(rate.count) * max_refill.count()) {
    place.reject(fmt::format("at {} that takes longer to refill than the limit of {}; lower it",
                             to_string(rate), format_duration(max_refill)));
  }
}

std::vector<Limit> read_limits(const Value& value, Count count) {
  if (!value.is_list()) return {read_limit(value, count)};
  const std::vector<Value> items = value.items();
  if (items.empty()) value.fail("the list is empty; give limits such as [10/s, 1000/day]");
  if (items.size() > max_list_limits)
    value.fail(fmt::format("more than the limit of {} entries", max_list_limits));
  std::vector<Limit> limits;
  for (const Value& item : items) {
    const Limit limit = read_limit(item, count);
    const auto twin = std::ranges::find_if(limits, [&](const Limit& other) {
      return other.rate.period == limit.rate.period && other.rate.monthly == limit.rate.monthly;
    });
    if (twin != limits.end()) {
      item.fail(fmt::format("{} has the same period as {}; keep the lower one",
                            to_string(limit.rate), to_string(twin->rate)));
    }
    limits.push_back(limit);
  }
  return limits;
}

}  // namespace headgate::config
