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
  } else if (rule.count == Count::open_connections) {
    if (value.text().find('/') != std::string::npos) {
      value.reject("open_connections takes a bare number; for a rate use count: connections");
    }
    rule.limit = Rate{value.number(1, 1'000'000'000)};
  } else {
    rule.limit = value.parsed([&](std::string_view text) { return parse_rate(text, rule.count); });
  }
}

void read_algorithm(const Fields& fields, Rule& rule) {
  if (rule.count == Count::open_connections) {
    forbid(fields, {"algorithm", "burst", "queue", "max_delay"}, "open connections are not a rate");
  }
  if (const auto v = fields.find("algorithm")) {
    rule.algorithm = v->word<Algorithm>();
    if (rule.algorithm == Algorithm::leaky_bucket && rule.count != Count::requests) {
      v->reject("only requests can be held; use token_bucket");
    }
  }
  if (rule.algorithm != Algorithm::token_bucket) {
    forbid(fields, {"burst"}, fmt::format("belongs to token_bucket, not {}", name(rule.algorithm)));
  }
  if (rule.algorithm != Algorithm::leaky_bucket) {
    forbid(fields, {"queue", "max_delay"},
           fmt::format("belongs to leaky_bucket, not {}", name(rule.algorithm)));
  }
  if (const auto v = fields.find("burst")) {
    rule.burst = rule.count == Count::bytes ? v->size(1, max_count) : v->number(1, max_count);
  }
  if (const auto v = fields.find("queue")) rule.queue = v->number(1, max_queue);
  if (const auto v = fields.find("max_delay"))
    rule.max_delay = v->duration({}, std::chrono::days(1));
  if (const auto v = fields.find("cost")) {
    rule.cost = v->number(1, max_cost);
    if (rule.cost != 1 && (rule.count == Count::bytes || rule.count == Count::open_connections)) {
      v->reject(fmt::format("{} are counted as they are; remove it", name(rule.count)));
    }
  }
}

/// Holds the rule against one limit that it may run with: its own, or a plan's.
void check_against_limit(const Fields& fields, const Rule& rule, const Plan& plan) {
  const Rate& rate = *plan.limit;
  const auto whose = [&] { return plan.name.empty() ? "" : " on plan \"" + plan.name + '"'; };
  if (rule.algorithm == Algorithm::sliding_log && rate.count > max_sliding_log) {
    fields.find("limit")->reject(fmt::format(
        "sliding_log takes up to 10,000, not {}{}; use sliding_window", rate.count, whose()));
  }
  uint64_t capacity = rate.count;
  if (rule.algorithm == Algorithm::token_bucket)
    capacity = rule.burst.value_or(plan.burst.value_or(capacity));
  if (rule.algorithm == Algorithm::leaky_bucket)
    capacity = std::max(capacity, rule.queue.value_or(0));
  if (rule.cost > capacity) {
    fields.find("cost")->reject(fmt::format(
        "the rule never holds more than {}{}, so nothing would pass; lower the cost or raise the "
        "{}",
        capacity, whose(), rule.algorithm == Algorithm::token_bucket ? "burst" : "limit"));
  }
  if (rule.burst > rate.count) check_refill(*fields.find("burst"), *rule.burst, rate);
}

void read_scope(const Fields& fields, Config& config, Rule& rule) {
  const auto given = fields.find("scope");
  const bool always_local = counts_traffic(rule) || rule.count == Count::open_connections;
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

Ban read_ban(const Value& value) {
  using namespace std::chrono_literals;
  const Fields fields(value, {"after", "within", "for", "scope"});
  const auto scope = fields.find("scope");
  if (scope && !scope->is_word("local") && !scope->is_word("global")) {
    scope->reject("a ban's scope is local or global");
  }
  return {static_cast<uint32_t>(fields.require("after", "20").number(1, 1'000'000'000)),
          fields.require("within", "1min").duration(1ms, max_period),
          fields.require("for", "10min").duration(1ms, max_duration),
          scope && scope->is_word("global")};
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

void read_consequences(const Fields& fields, Rule& rule) {
  rule.action = rule.count == Count::requests ? Action::reply : Action::drop;
  if (const auto v = fields.find("action")) {
    rule.action = v->word<Action>();
    if (counts_traffic(rule) && rule.action != Action::drop)
      v->reject("a packet can only be dropped; use drop");
    if (rule.count != Count::requests && rule.action == Action::reply) {
      v->reject("only a request can be answered; use drop or reset");
    }
  }
  if (const auto v = fields.find("dry_run")) rule.dry_run = v->flag();
  if (const auto v = fields.find("ban"); v && !v->is_off()) rule.ban = read_ban(*v);
  if (const auto v = fields.find("charge_on_status")) {
    if (rule.count != Count::requests) v->fail("only requests have a status; remove it");
    if (rule.algorithm == Algorithm::leaky_bucket) {
      v->fail("a leaky bucket spaces requests before their status is known; use another algorithm");
    }
    rule.charge_on_status = read_statuses(*v);
  }
}

Rule read_rule(const Value& value, Config& config) {
  const Fields fields(value, {"name", "count", "match", "except", "key", "missing_key", "limit",
                              "algorithm", "burst", "queue", "max_delay", "cost", "scope", "action",
                              "dry_run", "ban", "charge_on_status"});
  Rule rule{.name = fields.require("name", "per-client").label(), .line = value.line()};
  if (const auto v = fields.find("count")) rule.count = v->word<Count>();
  read_match_and_except(fields, rule);
  if (const auto v = fields.find("key")) rule.key = read_key(*v, rule.count);
  if (const auto v = fields.find("missing_key")) rule.missing_key = v->word<MissingKey>();
  read_limit(fields.require("limit", rule.count == Count::open_connections ? "100" : "100/s"),
             config.plans, rule);
  read_algorithm(fields, rule);
  if (rule.limit) {
    check_against_limit(fields, rule, {.limit = rule.limit});
  } else {
    for (const Plan& plan : config.plans.limits) {
      if (plan.limit) check_against_limit(fields, rule, plan);
    }
  }
  read_scope(fields, config, rule);
  read_consequences(fields, rule);
  if (rule.ban && rule.ban->global && !config.redis) {
    config.remarks.push_back(fields.find("ban")->located(
        "without redis a global ban holds on this host alone; add redis.url"));
  }
  return rule;
}

size_t limits_of(const Rule& rule, const Plans& plans) {
  const auto is_limited = [](const Plan& plan) { return plan.limit.has_value(); };
  const size_t own = rule.limit ? 1 : std::ranges::count_if(plans.limits, is_limited);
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
