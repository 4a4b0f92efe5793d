#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "headgate/base/ascii.hpp"
#include "headgate/config/bounds.hpp"
#include "headgate/config/names.hpp"
#include "headgate/config/units.hpp"
#include "sections.hpp"

namespace headgate::config {
namespace {

bool counts_traffic(const Rule& rule) {
  return rule.count == Count::packets || rule.count == Count::bytes;
}

void forbid(const Fields& fields, std::initializer_list<std::string_view> keys,
            std::string_view why) {
  for (const std::string_view key : keys) {
    if (const auto v = fields.find(key)) v->fail(fmt::format("{}; remove it", why));
  }
}

void read_limit(const Value& value, const Plans& plans, Rule& rule) {
  if (value.is_word("plan")) {
    if (rule.count != Count::requests)
      value.reject("plans limit requests; give this rule its own limit");
    if (plans.limits.empty()) value.reject("there are no plans; define them in plans.limits");
  } else if (is_concurrent(rule.count)) {
    if (value.is_list() || value.text().find('/') != std::string::npos) {
      value.reject(fmt::format("{} takes a bare number; for a rate use count: {}", name(rule.count),
                               rule.count == Count::in_flight ? "requests" : "connections"));
    }
    rule.limits = {{Rate{value.number(1, 1'000'000'000)}}};
  } else {
    rule.limits = read_limits(value, rule.count);
  }
}

/// Visits (limit, name of its plan or nothing) for each limit that the rule may run with.
template <class Visit>
void for_each_limit(const Rule& rule, const Plans& plans, Visit visit) {
  for (const Limit& limit : rule.limits) visit(limit, "");
  if (!rule.limits.empty()) return;
  for (const Plan& plan : plans.limits) {
    for (const Limit& limit : plan.limits) visit(limit, plan.name);
  }
}

bool uses(const Rule& rule, const Plans& plans, Algorithm algorithm) {
  bool found = false;
  for_each_limit(rule, plans, [&](const Limit& limit, std::string_view) {
    found |= algorithm_of(limit, rule.algorithm) == algorithm;
  });
  return found;
}

void read_burst(const Fields& fields, const Plans& plans, Rule& rule) {
  const auto value = fields.find("burst");
  if (!value) return;
  const Algorithm algorithm =
      rule.limits.size() == 1 ? algorithm_of(rule.limits[0], rule.algorithm) : rule.algorithm;
  if (algorithm != Algorithm::token_bucket)
    value->fail(fmt::format("belongs to token_bucket, not {}; remove it", name(algorithm)));
  const auto is_list = [](const Plan& plan) { return plan.limits.size() > 1; };
  if (rule.limits.empty() ? std::ranges::any_of(plans.limits, is_list) : rule.limits.size() > 1) {
    value->fail(
        "belongs to one limit; move it to its entry of the list, as {limit: 5/s, burst: 9}");
  }
  rule.burst = rule.count == Count::bytes ? value->size(1, max_count) : value->number(1, max_count);
}

void read_arithmetic(const Fields& fields, const Plans& plans, Rule& rule) {
  if (is_concurrent(rule.count)) {
    forbid(fields, {"algorithm", "burst", "queue", "max_delay"},
           rule.count == Count::in_flight ? "requests in flight are not a rate"
                                          : "open connections are not a rate");
  }
  if (const auto v = fields.find("algorithm")) rule.algorithm = read_algorithm(*v, rule.count);
  read_burst(fields, plans, rule);
  if (rule.algorithm != Algorithm::leaky_bucket && !uses(rule, plans, Algorithm::leaky_bucket)) {
    forbid(fields, {"queue", "max_delay"},
           fmt::format("belongs to leaky_bucket, not {}", name(rule.algorithm)));
  }
  if (const auto v = fields.find("queue")) rule.queue = v->number(1, max_queue);
  if (const auto v = fields.find("max_delay"))
    rule.max_delay = v->duration({}, std::chrono::days(1));
}

void read_cost_entry(const Value& value, Rule& rule) {
  const Fields fields(value, {"match", "cost"});
  const Value match = fields.require("match", "{path: /reports/*}");
  const uint64_t cost = fields.require("cost", "10").number(1, max_cost);
  Rule matching;
  read_match_and_except(fields, matching);
  if (matching.any_of.empty()) rule.costs.push_back({std::move(matching.match), cost});
  for (Alternative& one : matching.any_of) {
    if (!one.except.empty())
      match.fail("a cost has no except; list the exception first, with its cost");
    rule.costs.push_back({std::move(one.match), cost});
  }
}

void read_costs(const Fields& fields, Rule& rule) {
  if (const auto v = fields.find("cost")) {
    rule.cost = v->number(1, max_cost);
    if (rule.cost != 1 && (rule.count == Count::bytes || is_concurrent(rule.count))) {
      v->reject(fmt::format("{} are counted as they are; remove it", name(rule.count)));
    }
  }
  if (rule.count != Count::requests)
    forbid(fields, {"costs", "cost_header"}, "belongs to count: requests");
  if (const auto v = fields.find("costs")) {
    for (const Value& item : v->items()) {
      read_cost_entry(item, rule);
      if (rule.costs.size() > max_costs)
        v->fail(fmt::format("more than the limit of {} costs", max_costs));
    }
  }
  if (const auto v = fields.find("cost_header")) rule.cost_header = v->header_name();
}

/// Holds the rule against one limit that it may run with: its own, or a plan's.
void check_against_limit(const Fields& fields, const Rule& rule, const Limit& limit,
                         std::string_view plan) {
  const Rate& rate = limit.rate;
  const Algorithm algorithm = algorithm_of(limit, rule.algorithm);
  const auto whose = [&] { return plan.empty() ? "" : fmt::format(" on plan \"{}\"", plan); };
  if (algorithm == Algorithm::sliding_log && rate.count > max_sliding_log) {
    fields.find("limit")->reject(fmt::format(
        "sliding_log takes up to 10,000, not {}{}; use sliding_window", rate.count, whose()));
  }
  if (plan.empty() && limit.burst && algorithm != Algorithm::token_bucket) {
    fields.find("limit")->fail(fmt::format(
        "burst belongs to token_bucket, not {}; remove it, or give its entry that algorithm",
        name(algorithm)));
  }
  uint64_t capacity = burst_of(limit, rule);
  if (algorithm == Algorithm::leaky_bucket) capacity = std::max(capacity, rule.queue.value_or(0));
  if (rule.cost > capacity) {
    fields.find("cost")->reject(fmt::format(
        "the rule never holds more than {}{}, so nothing would pass; lower the cost or raise the "
        "{}",
        capacity, whose(), algorithm == Algorithm::token_bucket ? "burst" : "limit"));
  }
  if (rule.burst > rate.count) check_refill(*fields.find("burst"), *rule.burst, rate);
}

void read_scope(const Fields& fields, Config& config, Rule& rule) {
  const auto given = fields.find("scope");
  const bool always_local = counts_traffic(rule) || is_concurrent(rule.count);
  rule.scope = given ? given->word<Scope>() : Scope::global;
  if (always_local || !config.redis) {
    if (given && rule.scope != Scope::local) {
      config.remarks.push_back(given->located(
          always_local
              ? fmt::format("{} are always counted per host; remove the scope", name(rule.count))
              : "without redis this rule is local, so each host counts alone; add redis.url"));
    }
    rule.scope = Scope::local;
  } else if (rule.scope == Scope::global && (rule.algorithm == Algorithm::sliding_log ||
                                             rule.algorithm == Algorithm::leaky_bucket)) {
    rule.scope = Scope::exact;
  }
}

Ban read_ban(const Value& value, Config& config) {
  using namespace std::chrono_literals;
  const Fields fields(value, {"after", "within", "for", "scope"});
  Ban ban{static_cast<uint32_t>(fields.require("after", "20").number(1, 1'000'000'000)),
          fields.require("within", "1min").duration(1ms, max_period),
          fields.require("for", "10min").duration(1ms, max_duration)};
  if (const auto v = fields.find("scope"); v && !v->is_word("local")) {
    if (!v->is_word("global")) v->reject("expected local or global");
    ban.global = config.redis.has_value();
    if (!ban.global) {
      config.remarks.push_back(
          v->located("without redis this ban is local, so it holds on one host; add redis.url"));
    }
  }
  return ban;
}

/// Codes, or classes such as 4xx.
std::vector<uint16_t> read_statuses(const Value& value) {
  std::vector<uint16_t> statuses;
  for (const Value& item : value.items()) {
    const std::string text = base::to_lower(item.text());
    const bool is_class =
        text.size() == 3 && text.ends_with("xx") && text[0] >= '2' && text[0] <= '5';
    const uint64_t first = is_class ? (text[0] - '0') * 100 : item.number(200, 599);
    for (uint64_t status = first; status < first + (is_class ? 100 : 1); ++status) {
      const auto place = std::ranges::lower_bound(statuses, status);
      if (place == statuses.end() || *place != status) statuses.insert(place, status);
    }
  }
  if (statuses.empty())
    value.fail("has no value; give codes such as [401, 403], or remove the key");
  return statuses;
}

void read_consequences(const Fields& fields, Config& config, Rule& rule) {
  const bool has_requests = rule.count == Count::requests || rule.count == Count::in_flight;
  rule.action = has_requests ? Action::reply : Action::drop;
  if (const auto v = fields.find("action")) {
    rule.action = v->word<Action>();
    if (counts_traffic(rule) && rule.action != Action::drop)
      v->reject("a packet can only be dropped; use drop");
    if (!has_requests && rule.action == Action::reply) {
      v->reject("only a request can be answered; use drop or reset");
    }
  }
  if (const auto v = fields.find("dry_run")) rule.dry_run = v->flag();
  if (const auto v = fields.find("enforce")) rule.enforce = v->parsed(parse_percentage);
  if (rule.dry_run || rule.enforce == 0) {
    rule.dry_run = true;
    rule.enforce = 0;
  }
  if (const auto v = fields.find("ban"); v && !v->is_off()) rule.ban = read_ban(*v, config);
}

void read_charging(const Fields& fields, const Plans& plans, Rule& rule) {
  const auto statuses = fields.find("charge_on_status");
  if (!statuses) return forbid(fields, {"reserve"}, "belongs to charge_on_status");
  if (rule.count != Count::requests) statuses->fail("only requests have a status; remove it");
  if (uses(rule, plans, Algorithm::leaky_bucket)) {
    statuses->fail(
        "a leaky bucket spaces requests before their status is known; use another algorithm");
  }
  rule.charge_on_status = read_statuses(*statuses);
  // Also where the rule is local for want of Redis, so that it behaves the same on one host.
  const auto scope = fields.find("scope");
  rule.reserve = rule.scope == Scope::exact || (scope && scope->word<Scope>() == Scope::exact);
  if (const auto v = fields.find("reserve")) rule.reserve = v->flag();
}

Rule read_rule(const Value& value, Config& config) {
  const Fields fields(value, {"name",        "count",  "match",
                              "except",      "key",    "ignore_case",
                              "missing_key", "limit",  "algorithm",
                              "burst",       "queue",  "max_delay",
                              "cost",        "costs",  "cost_header",
                              "scope",       "action", "dry_run",
                              "enforce",     "ban",    "charge_on_status",
                              "reserve"});
  Rule rule{.name = fields.require("name", "per-client").label(), .line = value.line()};
  if (const auto v = fields.find("count")) rule.count = v->word<Count>();
  read_match_and_except(fields, rule);
  if (const auto v = fields.find("key")) rule.key = read_key(*v, rule.count);
  if (const auto v = fields.find("ignore_case")) rule.ignore_case = v->flag();
  if (const auto v = fields.find("missing_key")) rule.missing_key = v->word<MissingKey>();
  read_limit(fields.require("limit", is_concurrent(rule.count) ? "100" : "100/s"), config.plans,
             rule);
  read_arithmetic(fields, config.plans, rule);
  read_costs(fields, rule);
  for_each_limit(rule, config.plans, [&](const Limit& limit, std::string_view plan) {
    check_against_limit(fields, rule, limit, plan);
  });
  read_scope(fields, config, rule);
  read_consequences(fields, config, rule);
  read_charging(fields, config.plans, rule);
  return rule;
}

size_t limits_of(const Rule& rule, const Plans& plans) {
  size_t own = 0;
  for_each_limit(rule, plans, [&](const Limit&, std::string_view) { ++own; });
  return rule.scope == Scope::local ? own : 2 * own;
}

}  // namespace

void read_rules(const Value& value, Config& config) {
  const std::vector<Value> items = value.items();
  if (items.size() > max_rules) {
    value.fail(fmt::format(
        "more than the limit of {} rules; one rule can match many hosts and paths", max_rules));
  }
  std::map<std::string, int> lines;
  size_t limits = 0;
  for (const Value& item : items) {
    Rule rule = read_rule(item, config);
    if (const auto [first, is_new] = lines.emplace(rule.name, rule.line); !is_new) {
      item.fail(fmt::format("the name \"{}\" is repeated, first on line {}; rename one", rule.name,
                            first->second));
    }
    limits += limits_of(rule, config.plans);
    if (limits > max_limits) {
      item.fail(fmt::format(
          "rules times plans come to more than {} limits, where one that is shared "
          "through Redis counts twice; use fewer rules with limit: plan, or fewer plans",
          max_limits));
    }
    config.rules.push_back(std::move(rule));
  }
}

}  // namespace headgate::config
