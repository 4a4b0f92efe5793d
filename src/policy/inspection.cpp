// An operator's questions: show, usage, clear and explain.

#include "headgate/policy/inspection.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <tuple>

#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"
#include "headgate/config/names.hpp"
#include "key_survey.hpp"
#include "shared_state.hpp"

namespace headgate::policy {
namespace {

using RuleFinding = Explanation::Rule;

/// One way to read what an operator typed.
struct KeyReading {
  Hit::Basis basis;
  TypedKey key;
};

const CompiledRule& rule_named(const Rulebook& book, std::string_view name) {
  if (const CompiledRule* rule = book.find_rule(name)) return *rule;
  throw base::BadInput("no rule is named \"" + base::printable(name.substr(0, 80)) +
                       "\"; the stats list the rules");
}

std::vector<KeyReading> readings_of(const CompiledRule& rule, std::string_view text) {
  std::vector<KeyReading> readings;
  for (const Hit::Basis basis : {Hit::Basis::key, Hit::Basis::address}) {
    if (auto key = rule.reader(basis).parse(text)) readings.push_back({basis, std::move(*key)});
  }
  if (readings.empty()) {
    throw base::BadInput("rule \"" + base::printable(rule.settings.name) + "\" counts by " +
                         config::to_string(rule.settings.key) +
                         "; give a value for each part, joined by commas");
  }
  const bool key_is_address = rule.key.has_address() && rule.settings.key.size() == 1;
  if (readings.size() == 2 && key_is_address && !rule.by_plan) readings.pop_back();
  if (readings.size() == 2 && !key_is_address && text.starts_with("ip:"))
    readings.erase(readings.begin());
  return readings;
}

std::optional<uint16_t> plan_in_store(const Rulebook& book, std::string_view api_key,
                                      const PlanSource& source) {
  const std::optional<std::string> name = book.has_store && source ? source(api_key) : std::nullopt;
  return name ? book.plans.by_tag(plan_tag(*name)) : std::nullopt;
}

uint64_t hash_of(const CompiledRule& rule, const KeyReading& reading) {
  return rule.reader(reading.basis).hash(reading.key) ^ rule.salt(reading.basis);
}

KeySurvey::Counter counter_of(const CompiledRule& rule, const CompiledLimit& limit,
                              const KeyReading& reading) {
  const limit::Name name =
      rule.reader(reading.basis).name(reading.key, rule.name_seed(reading.basis));
  return {limit.quota, hash_of(rule, reading) ^ limit.salt,
          limit::variant_name(name, limit.quota->spec.variant)};
}

KeySurvey survey_of(const Allowance& allowance, const KeyReading& reading) {
  const CompiledRule& rule = *allowance.rule;
  KeySurvey survey{
      {.rule = rule.settings.name, .key = rule.reader(reading.basis).describe(reading.key)}};
  if (allowance.plan != nullptr) survey.state.plan = allowance.plan->name;
  for (const CompiledLimit& limit : allowance.limits)
    survey.counters.push_back(counter_of(rule, limit, reading));
  return survey;
}

/// The plan of which most limits were the last that the key met on this host.
const Allowance* last_allowance(const limit::Limiter& limiter, const CompiledRule& rule,
                                const KeyReading& reading, base::Now now) {
  const auto met = [&](const Allowance& allowance) {
    return std::ranges::count_if(allowance.limits, [&](const CompiledLimit& limit) {
      return limiter.usage(*limit.quota, hash_of(rule, reading) ^ limit.salt, now).last_under ==
             limit.quota;
    });
  };
  const Allowance& likeliest = *std::ranges::max_element(rule.allowances, {}, met);
  return met(likeliest) > 0 ? &likeliest : nullptr;
}

/// For a key that an operator has typed, so without a request that could name its plan.
KeySurvey survey_of(const SharedState& shared, const Rulebook& book, const CompiledRule& rule,
                    const KeyReading& reading, base::Now now, const PlanSource& plans) {
  if (!rule.by_plan) return survey_of(rule.allowances.front(), reading);
  const Allowance& fallback = rule.allowances[book.plans.keyless_plan()];
  if (reading.basis != Hit::Basis::key) return survey_of(fallback, reading);
  const std::string api_key = rule.key.plan_key(reading.key);
  std::optional<uint16_t> plan = book.plans.in_file(book.plans.id_of(api_key));
  if (!plan) plan = plan_in_store(book, api_key, plans);
  if (plan) return survey_of(rule.allowances[*plan], reading);
  const Allowance* last =
      book.plan_source ? last_allowance(shared.buckets, rule, reading, now) : nullptr;
  KeySurvey survey = survey_of(last != nullptr ? *last : fallback, reading);
  survey.state.plan_is_unknown = book.plan_source && last == nullptr;
  return survey;
}

/// Adds the counters that only other plans have, each under its highest limit, which cuts no count.
void add_other_counters(KeySurvey& survey, const CompiledRule& rule, const KeyReading& reading) {
  if (survey.state.plan_is_unknown) {
    survey.state.plan.clear();
    survey.counters.clear();
  }
  std::map<uint32_t, const CompiledLimit*> others;
  for (const Allowance& allowance : rule.allowances) {
    for (const CompiledLimit& limit : allowance.limits) {
      const CompiledLimit*& highest = others[limit.quota->spec.variant];
      if (highest == nullptr || limit.quota->spec.count > highest->quota->spec.count)
        highest = &limit;
    }
  }
  for (const KeySurvey::Counter& counter : survey.counters)
    others.erase(counter.quota->spec.variant);
  for (const auto& [variant, limit] : others)
    survey.counters.emplace_back(counter_of(rule, *limit, reading)).applies = false;
}

/// Of two readings, the one that is in use is meant, and else the address.
KeyState& meant_of(std::span<KeySurvey> readings) {
  const auto use = [](const KeySurvey& survey) {
    uint64_t sum = 0;
    for (const LimitState& limit : survey.state.limits)
      sum += limit.used + limit.used_before.value_or(0);
    return sum;
  };
  return (use(readings.front()) > use(readings.back()) ? readings.front() : readings.back()).state;
}

/// The hits of one rule, each with its plan.
std::vector<Hit> hits_of(const Rulebook& book, HitFinder& finder, const Request& request,
                         const CompiledRule& rule, const PlanSource& plans) {
  const Subject& subject = finder.reader().read(request);
  Prepared prepared{.client = subject.client, .behind_proxy = subject.behind_proxy};
  std::vector<Hit> hits(KeyReader::max_keys);
  finder.add(rule, request, subject, hits, prepared);
  hits.resize(prepared.count);
  for (Hit& hit : hits) {
    if (hit.basis != Hit::Basis::plan_unknown) continue;
    const std::string_view api_key = finder.plan_key_of(request, prepared.client, hit);
    finder.assign_plan(plan_in_store(book, api_key, plans), prepared.client, hit);
  }
  hits.resize(finder.finish(request, prepared, hits).size());
  return hits;
}

/// The finding lacks its state and, until that is read, admits.
std::pair<RuleFinding, KeySurvey> explain_hit(const Subject& subject, const Hit& hit) {
  const CompiledRule& rule = *hit.allowance->rule;
  RuleFinding finding{.dry_run = hit.allowance->dry_run,
                      .by_address = hit.basis == Hit::Basis::address};
  if (hit.basis == Hit::Basis::missing) {
    finding.outcome = RuleFinding::Outcome::refuses_missing_key;
    return {finding, {{.rule = rule.settings.name}}};
  }
  if (hit.allowance->limits.empty()) finding.outcome = RuleFinding::Outcome::unlimited;
  KeySurvey survey =
      survey_of(*hit.allowance, {hit.basis, rule.reader(hit.basis).copy(subject, hit.variant)});
  for (size_t at = 0; at < survey.counters.size(); ++at) {
    survey.counters[at].cost = std::min(hit.cost, hit.allowance->limits[at].max_cost);
    finding.cost = hit.cost;
  }
  return {finding, std::move(survey)};
}

/// Zero, and the variants of all the rule's limits.
std::set<uint32_t> variants_of(const CompiledRule& rule) {
  std::set<uint32_t> variants{0};
  for (const Allowance& allowance : rule.allowances) {
    for (const CompiledLimit& limit : allowance.limits) variants.insert(limit.quota->spec.variant);
  }
  return variants;
}

}  // namespace

std::string_view name(Explanation::Rule::Outcome outcome) {
  constexpr std::array<std::string_view, 6> names{
      "admits", "refuses", "unlimited", "excepted", "skipped_missing_key", "refuses_missing_key"};
  return names[static_cast<size_t>(outcome)];
}

KeyState Policy::show(std::string_view rule_name, std::string_view key, base::Now now,
                      const PlanSource& plans, const CountSource& counts) const {
  const std::shared_ptr<const Rulebook> book = shared_->share_book();
  const CompiledRule& rule = rule_named(*book, rule_name);
  std::vector<KeySurvey> surveys;
  for (const KeyReading& reading : readings_of(rule, key))
    surveys.push_back(survey_of(*shared_, *book, rule, reading, now, plans));
  read_counters(surveys, shared_->buckets, now, counts);
  return meant_of(surveys);
}

std::vector<KeyState> Policy::usage(std::string_view rule_name, std::span<const std::string> keys,
                                    base::Now now, const PlanSource& plans,
                                    const CountSource& counts) const {
  const std::shared_ptr<const Rulebook> book = shared_->share_book();
  const CompiledRule& rule = rule_named(*book, rule_name);
  std::vector<KeySurvey> surveys;
  std::vector<size_t> ends;  // Of each key's readings.
  for (const std::string& key : keys) {
    for (const KeyReading& reading : readings_of(rule, key)) {
      add_other_counters(
          surveys.emplace_back(survey_of(*shared_, *book, rule, reading, now, plans)), rule,
          reading);
    }
    ends.push_back(surveys.size());
  }
  read_counters(surveys, shared_->buckets, now, counts);

  std::vector<KeyState> states;
  size_t begin = 0;
  for (const size_t end : ends) {
    KeyState& state = states.emplace_back(meant_of(std::span(surveys).subspan(begin, end - begin)));
    begin = end;
    if (!state.limit) continue;
    std::erase_if(state.limits, [](const LimitState& limit) {
      return !limit.applies && limit.used + limit.used_before.value_or(0) == 0;
    });
  }
  return states;
}

void Policy::clear(std::string_view rule, std::string_view key, base::Now /*now*/) {
  const std::shared_ptr<const Rulebook> book = shared_->share_book();
  const CompiledRule& named = rule_named(*book, rule);
  for (const KeyReading& reading : readings_of(named, key)) {
    for (const uint32_t variant : variants_of(named))
      shared_->buckets.clear(limit::variant_hash(hash_of(named, reading), variant));
  }
  shared_->notify_workers();
}

std::vector<limit::Name> Policy::shared_names(std::string_view rule_name,
                                              std::string_view key) const {
  const std::shared_ptr<const Rulebook> book = shared_->share_book();
  const CompiledRule& rule = rule_named(*book, rule_name);
  const std::vector<KeyReading> readings = readings_of(rule, key);
  std::vector<limit::Name> names;
  if (!book->has_store || config::scope_in_effect(rule.settings) == base::Scope::local)
    return names;
  for (const KeyReading& reading : readings) {
    const limit::Name name =
        rule.reader(reading.basis).name(reading.key, rule.name_seed(reading.basis));
    for (const uint32_t variant : variants_of(rule))
      names.push_back(limit::variant_name(name, variant));
  }
  return names;
}

Explanation Policy::explain(const Request& request, base::Now now, const PlanSource& plans,
                            const CountSource& counts) const {
  const std::shared_ptr<const Rulebook> book = shared_->share_book();
  HitFinder finder(*book);
  jwt::TokenCounts uncounted;
  const auto tokens = book->tokens ? book->tokens->spare_cache(uncounted, now) : nullptr;
  finder.use_tokens(tokens.get());
  Explanation explanation;
  const Subject& subject = finder.reader().read(request);
  explanation.client = subject.client.without_nat64();
  explanation.path = subject.path;
  explanation.exempt = shared_->access.is_exempt(subject.client, now.mono);
  explanation.block = shared_->access.block(request.peer, now.mono).block;
  if (explanation.block == Block::none) {
    explanation.block = shared_->access.block(subject.client, now.mono).block;
  }
  if (explanation.block != Block::none) explanation.verdict = Verdict::refuse;
  if (explanation.exempt) return explanation;

  using Outcome = RuleFinding::Outcome;
  std::vector<KeySurvey> surveys;  // One for each finding.
  for (const auto& [index, is_applied] : finder.reader().match_with_excepted(subject)) {
    const CompiledRule& rule = book->rules[index];
    const std::vector<Hit> hits =
        is_applied ? hits_of(*book, finder, request, rule, plans) : std::vector<Hit>{};
    if (hits.empty()) {
      explanation.rules.push_back(
          {is_applied ? Outcome::skipped_missing_key : Outcome::excepted, rule.settings.dry_run});
      surveys.push_back({{.rule = rule.settings.name}});
    }
    for (const Hit& hit : hits) {
      std::tie(explanation.rules.emplace_back(), surveys.emplace_back()) =
          explain_hit(subject, hit);
    }
  }
  read_counters(surveys, shared_->buckets, now, counts);
  for (size_t i = 0; i < surveys.size(); ++i) {
    RuleFinding& finding = explanation.rules[i];
    finding.state = std::move(surveys[i].state);
    if (finding.state.retry_after > base::Duration{}) finding.outcome = Outcome::refuses;
    const bool refuses =
        finding.outcome == Outcome::refuses || finding.outcome == Outcome::refuses_missing_key;
    if (refuses && !finding.dry_run) explanation.verdict = Verdict::refuse;
  }
  return explanation;
}

}  // namespace headgate::policy
