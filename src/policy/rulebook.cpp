#include "rulebook.hpp"

#include <algorithm>
#include <utility>

#include "headgate/base/error.hpp"
#include "headgate/config/check.hpp"
#include "headgate/config/names.hpp"
#include "matcher.hpp"

namespace headgate::policy {
namespace {

/// All that must stay the same for a rule to keep its counts. Names in Redis are made from it.
std::string identity_of(const config::Rule& rule) {
  std::string identity = rule.name;
  identity.append("\n").append(config::to_string(rule.key));
  identity.append("\n").append(config::name(rule.count));
  return identity.append("\n").append(config::name(rule.algorithm));
}

std::string address_identity_of(const config::Rule& rule) {
  return identity_of(rule) + "\naddress";
}

/// Sets a limit's counts apart from the others of its rule. It depends on the period and algorithm
/// alone, so the counts outlast a change of the list or of the plan. It is part of names in Redis.
uint32_t variant_of(const config::Rate& rate, config::Algorithm algorithm) {
  std::string period = rate.monthly ? "month" : std::to_string(rate.period.count());
  const limit::Name digest = limit::name_of(period.append("\n").append(config::name(algorithm)));
  return base::load_be32(digest.data()) | 1;
}

bool is_by_token(const config::Rule& rule) {
  return std::ranges::any_of(rule.key, [](const config::KeyPart& part) {
    return part.kind == config::KeyPart::Kind::bearer || part.kind == config::KeyPart::Kind::jwt;
  });
}

/// Makes the allowances of one rule.
class AllowanceMaker {
 public:
  AllowanceMaker(Rulebook& book, CompiledRule& rule, limit::Limiter& buckets,
                 Settlements& settlements, unsigned workers)
      : book_(book),
        rule_(rule),
        settings_(rule.settings),
        buckets_(buckets),
        settlements_(settlements),
        workers_(workers),
        spec_rule_(base::load_be64(rule.key_seed.data())) {
    const auto is_list = [](const config::Plan& plan) { return plan.limits.size() > 1; };
    plan_is_claimed_ = rule.by_plan && book.config->plans.from;
    counts_by_period_ =
        rule.by_plan ? plan_is_claimed_ || std::ranges::any_of(book.config->plans.limits, is_list)
                     : settings_.limits.size() > 1;
  }

  void make_all() {
    add_for_each_plan(settings_.dry_run);
    if (rule_.is_partly_enforced) add_for_each_plan(true);
    rule_.keyless = {.counters = counters_of(""), .rule = &rule_, .dry_run = settings_.dry_run};
    rule_.keyless_dry_run = {.counters = counters_of(""), .rule = &rule_, .dry_run = true};
    rule_.keyless_reply =
        book_.replies.add({.rule = settings_.name, .by_token = is_by_token(settings_)});
  }

 private:
  void add_for_each_plan(bool dry_run) {
    if (!rule_.by_plan) return add(settings_.limits, nullptr, dry_run);
    for (const config::Plan& plan : book_.config->plans.limits) add(plan.limits, &plan, dry_run);
  }

  void add(const std::vector<config::Limit>& limits, const config::Plan* plan, bool dry_run) {
    QuotaText text{.rule = settings_.name};
    for (const config::Limit& limit : limits) text.rates.push_back(limit.rate);
    Settlement settlement{.statuses = settings_.charge_on_status,
                          .cost_header = settings_.cost_header,
                          .is_prepaid = settings_.charge_on_status.empty() || settings_.reserve,
                          .is_concurrent = config::is_concurrent(settings_.count)};
    Allowance allowance{.counters = counters_of(plan != nullptr ? plan->name : ""),
                        .rule = &rule_,
                        .plan = plan,
                        .charges_at_once = settlement.is_prepaid,
                        .dry_run = dry_run};
    std::vector<CompiledLimit>& list = book_.limit_lists.emplace_back();
    for (const config::Limit& limit : limits) {
      text.described = list.size();
      CompiledLimit& compiled = list.emplace_back(compile(limit, dry_run));
      compiled.reply_quota = book_.replies.add(text);
      settlement.buckets.push_back({compiled.quota->index, compiled.salt});
      allowance.has_follow_up |= compiled.max_cost != INT32_MAX;
      book_.has_list_plans |= plan != nullptr && compiled.salt != 0;
      book_.has_shared_limits |= compiled.quota->spec.scope != config::Scope::local;
    }
    allowance.limits = list;
    if (!list.empty() && (settlement.is_concurrent || config::needs_response(settings_))) {
      allowance.settlement = settlements_.intern(std::move(settlement));
      allowance.has_follow_up = true;
    }
    rule_.allowances.push_back(allowance);
  }

  CompiledLimit compile(const config::Limit& limit, bool dry_run) {
    const config::Rate& rate = limit.rate;
    limit::Spec spec{.rule = spec_rule_,
                     .algorithm = config::algorithm_of(limit, settings_.algorithm),
                     .open = config::is_concurrent(settings_.count),
                     .monthly = rate.monthly,
                     .keeps_use = plan_is_claimed_,
                     .count = rate.count,
                     .burst = config::burst_of(limit, settings_),
                     .queue = settings_.queue.value_or(rate.count),
                     .max_delay = settings_.max_delay,
                     .cost = settings_.cost};
    if (book_.has_store) spec.scope = config::scope_of(limit, settings_, dry_run);
    if (!spec.open) spec.period = rate.period;
    // A lone limit keeps its count when its period changes, and has the name of layout 1.
    if (counts_by_period_ || rate.monthly || spec.algorithm != settings_.algorithm)
      spec.variant = variant_of(rate, spec.algorithm);

    CompiledLimit compiled{&buckets_.quota(spec), limit::variant_hash(0, spec.variant)};
    const auto is_dearer = [&](const config::Cost& entry) { return entry.cost > spec.burst; };
    if (spec.algorithm == config::Algorithm::token_bucket &&
        std::ranges::any_of(settings_.costs, is_dearer))
      compiled.max_cost = spec.burst;
    return compiled;
  }

  RuleCounters* counters_of(const std::string& plan) {
    std::shared_ptr<RuleCounters[]>& counters = rule_.counters[plan];
    if (!counters) counters = std::make_unique<RuleCounters[]>(workers_);
    return counters.get();
  }

  Rulebook& book_;
  CompiledRule& rule_;
  const config::Rule& settings_;
  limit::Limiter& buckets_;
  Settlements& settlements_;
  unsigned workers_;
  uint64_t spec_rule_;
  bool plan_is_claimed_ = false;  // So a client with two tokens can switch plans at will.
  bool counts_by_period_ = false;
};

std::vector<std::string> cost_headers_of(const config::Config& config) {
  std::vector<std::string> names;
  for (const config::Rule& rule : config.rules) {
    if (!rule.cost_header.empty()) names.push_back(rule.cost_header);
  }
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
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

CompiledRule::CompiledRule(const config::Rule& rule, RuleIndex& rule_index,
                           const base::Hasher& hasher)
    : key_salt(hasher.text(identity_of(rule))),
      cost(rule.cost),
      by_plan(rule.limits.empty()),
      has_varying_cost(!rule.costs.empty() || rule.count == config::Count::bytes),
      is_partly_enforced(!rule.dry_run && rule.enforce != config::all_keys),
      key(rule_index, rule),
      address_key(KeyReader::of_address(rule_index)),
      address_salt(hasher.text(address_identity_of(rule))),
      key_seed(limit::name_of(identity_of(rule))),
      address_seed(limit::name_of(address_identity_of(rule))),
      settings(rule),
      id(hasher.text(rule.name)) {}

Rulebook::Rulebook(config::Config source, const Policy::Options& options, limit::Limiter& buckets,
                   Settlements& settlements, const Rulebook* earlier)
    : config(std::make_shared<const config::Config>(std::move(source))),
      generation(earlier != nullptr ? earlier->generation + 1 : 1),
      has_store(config->redis && !options.stand_alone),
      takes_shortcuts(options.takes_shortcuts),
      index(*config, options.hasher),
      trusted(config->trusted_proxies),
      plans(*config, options.hasher),
      replies(*config),
      port_uses(port_uses_of(*config)),
      cost_headers(cost_headers_of(*config)) {
  std::map<std::string_view, const CompiledRule*> earlier_rules;
  if (earlier != nullptr) {
    for (const CompiledRule& rule : earlier->rules) earlier_rules[rule.settings.name] = &rule;
  }
  rules.reserve(config->rules.size());  // Allowances point at their rule.
  for (const config::Rule& settings : config->rules) {
    CompiledRule& rule = rules.emplace_back(settings, index, options.hasher);
    rule.index = rules.size() - 1;
    rule.is_plain = takes_shortcuts && !rule.has_varying_cost && !rule.is_partly_enforced;
    if (const CompiledRule* before = earlier_rules[settings.name]) rule.counters = before->counters;
    if (!settings.costs.empty()) {
      std::vector<const config::Match*> matches;
      matches.reserve(settings.costs.size());
      for (const config::Cost& entry : settings.costs) matches.push_back(&entry.match);
      rule.costs.emplace(index, matches, place_of(*config, settings));
    }
    try {
      AllowanceMaker(*this, rule, buckets, settlements, options.workers).make_all();
    } catch (const base::BadInput& error) {
      throw base::BadInput(place_of(*config, settings) + ": " + error.what());
    }
    if (settings.ban) banning_rules[rule.id] = &rule;
  }
  if (config->plans.from) plan_source.emplace(index, *config->plans.from);
  if (!index.claims().empty())
    any_claim.emplace(index, config::KeyPart{config::KeyPart::Kind::jwt, index.claims().front()});
  index.finish();
  replies.finish(earlier != nullptr ? &earlier->replies : nullptr);
}

const CompiledRule* Rulebook::find_rule(std::string_view name) const {
  const auto found = std::find_if(rules.begin(), rules.end(), [&](const CompiledRule& rule) {
    return rule.settings.name == name;
  });
  return found == rules.end() ? nullptr : &*found;
}

}  // namespace headgate::policy
