#include "rulebook.hpp"

#include <algorithm>
#include <utility>

#include "headgate/base/error.hpp"
#include "headgate/config/check.hpp"
#include "headgate/config/names.hpp"

namespace headgate::policy {
namespace {

/// All that must stay the same for a rule to keep its counts. Names in Redis are made from it.
std::string identity_of(const config::Rule& rule) {
  std::string identity = rule.name;
  identity.append("\n").append(config::to_string(rule.key));
  identity.append("\n").append(config::name(rule.count));
  return identity.append("\n").append(config::name(rule.algorithm));
}

Allowance make_allowance(Rulebook& book, const config::Rule& rule, const config::Plan& plan,
                         limit::Host& buckets) {
  const bool by_bearer = std::any_of(rule.key.begin(), rule.key.end(), [](const auto& part) {
    return part.kind == config::KeyPart::Kind::bearer;
  });
  const config::Rate rate = plan.limits.empty() ? config::Rate{} : plan.limits[0].rate;
  Allowance allowance{nullptr, book.replies.add({rule.name, rate, by_bearer})};
  if (plan.limits.empty()) return allowance;

  limit::Spec spec{.rule = base::Hasher(0).text(identity_of(rule)),
                   .algorithm = rule.algorithm,
                   .scope = book.has_store ? scope_in_effect(rule) : config::Scope::local,
                   .open = rule.count == config::Count::open_connections,
                   .count = rate.count,
                   .burst = rule.burst.value_or(plan.limits[0].burst.value_or(0)),
                   .queue = rule.queue.value_or(rate.count),
                   .max_delay = rule.max_delay,
                   .cost = rule.cost};
  if (!spec.open) spec.period = rate.period;
  try {
    allowance.quota = &buckets.quota(spec);
  } catch (const base::BadInput& error) {
    throw base::BadInput(place_of(*book.config, rule) + ": " + error.what());
  }
  if (!rule.charge_on_status.empty())
    book.charging_statuses[allowance.quota->index] = rule.charge_on_status;
  return allowance;
}

std::vector<PlainRule> plain_rules_of(const std::vector<CompiledRule>& rules) {
  std::vector<PlainRule> plain;
  plain.reserve(rules.size());
  for (const CompiledRule& rule : rules) {
    const config::Rule& settings = rule.settings;
    const Allowance allowance = rule.allowances.front();
    const bool may_hold = !rule.by_plan && (allowance.quota->spec.scope == config::Scope::exact ||
                                            settings.algorithm == config::Algorithm::leaky_bucket);
    const bool has_ticket =
        settings.count == config::Count::open_connections || !settings.charge_on_status.empty();
    plain.push_back({.allowance = allowance,
                     .counters = rule.counters.get(),
                     .cost = rule.cost,
                     .is_plain = !rule.by_plan && !settings.dry_run && !may_hold && !has_ticket &&
                                 settings.count != config::Count::bytes,
                     .bans = settings.ban.has_value(),
                     .action = settings.action});
  }
  return plain;
}

std::vector<PortUse> port_uses_of(const config::Config& config) {
  std::vector<PortUse> uses(1 << 16);
  for (const uint16_t port : config.inspect.http) uses[port].http = true;
  for (const uint16_t port : config.inspect.proxy_protocol) uses[port].proxy = true;

  const auto mark = [](PortUse& use, Request::Kind kind) {
    use.handshakes |= kind == Request::Kind::handshake;
    use.connections |= kind == Request::Kind::connection;
    use.packets |= kind == Request::Kind::packet;
  };
  std::array<bool, 4> on_every_port{};
  for (const config::Rule& rule : config.rules) {
    const Request::Kind kind = kind_counted(rule.count);
    if (kind == Request::Kind::http) continue;
    const config::Coverage covered = config::coverage(config, rule);
    for (const uint16_t port : covered.ports) mark(uses[port], kind);
    if (covered.every_port && !std::exchange(on_every_port[static_cast<size_t>(kind)], true)) {
      for (PortUse& use : uses) mark(use, kind);
    }
  }
  return uses;
}

}  // namespace

CompiledRule::CompiledRule(const config::Rule& rule, const std::string& identity, RuleIndex& index)
    : cost(rule.cost),
      by_plan(rule.limits.empty()),
      salts{index.hasher().text(identity), index.hasher().text(identity + "\naddress")},
      seeds{limit::name_of(identity), limit::name_of(identity + "\naddress")},
      key(index, rule),
      address_key(KeyReader::of_address(index)),
      settings(rule),
      id(index.hasher().text(rule.name)) {}

Rulebook::Rulebook(config::Config source, const Policy::Options& options, limit::Host& buckets,
                   const Rulebook* earlier)
    : config(std::make_shared<const config::Config>(std::move(source))),
      generation(earlier != nullptr ? earlier->generation + 1 : 1),
      has_store(config->redis && !options.stand_alone),
      trusted(config->trusted_proxies),
      index(*config, options.hasher),
      plans(*config, options.hasher),
      replies(*config),
      port_uses(port_uses_of(*config)) {
  std::map<std::string_view, std::shared_ptr<RuleCounters[]>> counters;
  if (earlier != nullptr) {
    charging_statuses = earlier->charging_statuses;
    for (const CompiledRule& rule : earlier->rules) counters[rule.settings.name] = rule.counters;
  }
  rules.reserve(config->rules.size());
  for (const config::Rule& settings : config->rules) {
    CompiledRule& rule = rules.emplace_back(settings, identity_of(settings), index);
    rule.counters = counters[settings.name];
    if (!rule.counters) rule.counters = std::make_unique<RuleCounters[]>(options.workers);
    const std::vector<config::Plan> own{{.limits = settings.limits}};
    for (const config::Plan& plan : rule.by_plan ? config->plans.limits : own) {
      rule.allowances.push_back(make_allowance(*this, settings, plan, buckets));
    }
    if (settings.ban) banning_rules[rule.id] = &rule;
  }
  index.finish();
  plain_rules = plain_rules_of(rules);
  if (earlier != nullptr) replies.inherit(earlier->replies);
}

const CompiledRule* Rulebook::find_rule(std::string_view name) const {
  const auto found = std::find_if(rules.begin(), rules.end(), [&](const CompiledRule& rule) {
    return rule.settings.name == name;
  });
  return found == rules.end() ? nullptr : &*found;
}

}  // namespace headgate::policy
