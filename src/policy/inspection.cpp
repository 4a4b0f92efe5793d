// An operator's questions: show, clear and explain.

#include "headgate/policy/inspection.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"
#include "headgate/config/names.hpp"
#include "host.hpp"

namespace headgate::policy {
namespace {

using RuleFinding = Explanation::Rule;

/// One way to read what an operator typed.
struct Meaning {
  Hit::Basis basis;
  TypedKey key;
};

const CompiledRule& rule_named(const Rulebook& book, std::string_view name) {
  if (const CompiledRule* rule = book.find_rule(name)) return *rule;
  throw base::BadInput("no rule is named \"" + base::printable(name.substr(0, 80)) +
                       "\"; the stats list the rules");
}

std::vector<Meaning> meanings_of(const CompiledRule& rule, std::string_view text) {
  std::vector<Meaning> meanings;
  for (const Hit::Basis basis : {Hit::Basis::key, Hit::Basis::address}) {
    if (auto key = rule.reader(basis).parse(text)) meanings.push_back({basis, std::move(*key)});
  }
  if (meanings.empty()) {
    throw base::BadInput("rule \"" + base::printable(rule.settings.name) + "\" counts by " +
                         config::to_string(rule.settings.key) +
                         "; give a value for each part, joined by commas");
  }
  const bool key_is_address = rule.key.has_address() && rule.settings.key.size() == 1;
  if (meanings.size() == 2 && key_is_address && !rule.by_plan) meanings.pop_back();
  if (meanings.size() == 2 && !key_is_address && text.starts_with("ip:"))
    meanings.erase(meanings.begin());
  return meanings;
}

std::optional<uint16_t> plan_in_store(const Rulebook& book, std::string_view api_key,
                                      const PlanSource& source) {
  const std::optional<std::string> name = book.has_store && source ? source(api_key) : std::nullopt;
  return name ? book.plans.by_tag(plan_tag(*name)) : std::nullopt;
}

uint64_t hash_of(const CompiledRule& rule, const Meaning& meaning) {
  return rule.reader(meaning.basis).hash(meaning.key) ^ rule.salt(meaning.basis);
}

/// Under the limit with the longest wait, or else the least left.
KeyState state_of(const Host& host, const Allowance& allowance, const Meaning& meaning,
                  base::Now now) {
  const CompiledRule& rule = *allowance.rule;
  KeyState state{.rule = rule.settings.name,
                 .key = rule.reader(meaning.basis).describe(meaning.key)};
  if (allowance.plan != nullptr) state.plan = allowance.plan->name;
  const auto& limits = allowance.plan != nullptr ? allowance.plan->limits : rule.settings.limits;
  for (size_t at = 0; at < limits.size(); ++at) {
    const CompiledLimit& limit = allowance.limits[at];
    const limit::Standing standing =
        host.buckets.standing(*limit.quota, hash_of(rule, meaning) ^ limit.salt, now);
    if (state.limit && std::pair(standing.wait, state.remaining) <=
                           std::pair(state.retry_after, standing.remaining))
      continue;
    state.limit = limits[at].rate;
    state.remaining = standing.remaining;
    state.reset = standing.reset;
    state.retry_after = standing.wait;
  }
  return state;
}

/// The hits of one rule, each with its plan.
std::vector<Hit> hits_of(const Rulebook& book, HitFinder& finder, const Request& request,
                         const CompiledRule& rule, const PlanSource& plans) {
  const Subject& subject = finder.reader().read(request);
  const Prepared prepared{.client = subject.client, .behind_proxy = subject.behind_proxy};
  std::vector<Hit> hits(KeyReader::max_keys);
  HitFinder::Found found;
  finder.add(rule, request, subject, hits, found);
  hits.resize(found.count);
  for (Hit& hit : hits) {
    if (hit.basis != Hit::Basis::plan_unknown) continue;
    const std::string_view api_key = finder.plan_key_of(request, prepared.client, hit);
    finder.assign_plan(plan_in_store(book, api_key, plans), prepared.client, hit);
  }
  hits.resize(finder.finish(request, prepared, hits).size());
  return hits;
}

RuleFinding explain_hit(const Host& host, const Subject& subject, const Hit& hit, base::Now now) {
  const CompiledRule& rule = *hit.allowance->rule;
  RuleFinding finding{.dry_run = hit.allowance->dry_run,
                      .by_address = hit.basis == Hit::Basis::address,
                      .state = {.rule = rule.settings.name}};
  if (hit.basis == Hit::Basis::missing) {
    finding.outcome = RuleFinding::Outcome::refuses_missing_key;
    return finding;
  }
  const Meaning meaning{hit.basis, rule.reader(hit.basis).copy(subject, hit.variant)};
  finding.state = state_of(host, *hit.allowance, meaning, now);
  if (!finding.state.limit) finding.outcome = RuleFinding::Outcome::unlimited;
  if (finding.state.retry_after > base::Duration{}) finding.outcome = RuleFinding::Outcome::refuses;
  return finding;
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
                      const PlanSource& plans) const {
  const std::shared_ptr<const Rulebook> book = host_->share_book();
  const CompiledRule& rule = rule_named(*book, rule_name);
  std::vector<KeyState> states;
  for (const Meaning& meaning : meanings_of(rule, key)) {
    std::optional<uint16_t> plan;
    if (rule.by_plan && meaning.basis == Hit::Basis::key) {
      const std::string api_key = rule.key.plan_key(meaning.key);
      plan = book->plans.in_file(book->plans.id_of(api_key));
      if (!plan) plan = plan_in_store(*book, api_key, plans);
    }
    const uint16_t index = rule.by_plan ? plan.value_or(book->plans.keyless_plan()) : 0;
    states.push_back(state_of(*host_, rule.allowances[index], meaning, now));
  }
  // Of two meanings, the one that is in use is meant, and else the address.
  return states.front().reset > states.back().reset ? states.front() : states.back();
}

void Policy::clear(std::string_view rule, std::string_view key, base::Now /*now*/) {
  const std::shared_ptr<const Rulebook> book = host_->share_book();
  const CompiledRule& named = rule_named(*book, rule);
  for (const Meaning& meaning : meanings_of(named, key)) {
    for (const uint32_t variant : variants_of(named))
      host_->buckets.clear(limit::variant_hash(hash_of(named, meaning), variant));
  }
  host_->notify_workers();
}

std::vector<limit::Name> Policy::shared_names(std::string_view rule_name,
                                              std::string_view key) const {
  const std::shared_ptr<const Rulebook> book = host_->share_book();
  const CompiledRule& rule = rule_named(*book, rule_name);
  const std::vector<Meaning> meanings = meanings_of(rule, key);
  std::vector<limit::Name> names;
  if (!book->has_store || config::scope_in_effect(rule.settings) == base::Scope::local)
    return names;
  for (const Meaning& meaning : meanings) {
    const limit::Name name =
        rule.reader(meaning.basis).name(meaning.key, rule.name_seed(meaning.basis));
    for (const uint32_t variant : variants_of(rule))
      names.push_back(limit::variant_name(name, variant));
  }
  return names;
}

Explanation Policy::explain(const Request& request, base::Now now, const PlanSource& plans) const {
  const std::shared_ptr<const Rulebook> book = host_->share_book();
  HitFinder finder(*book);
  jwt::TokenCounts uncounted;
  const auto tokens = book->tokens ? book->tokens->spare_cache(uncounted, now) : nullptr;
  finder.use_tokens(tokens.get());
  Explanation explanation;
  const Subject& subject = finder.reader().read(request);
  explanation.client = subject.client.without_nat64();
  explanation.path = subject.path;
  explanation.exempt = host_->access.is_exempt(subject.client, now.mono);
  explanation.block = host_->access.block(request.peer, now.mono).block;
  if (explanation.block == Block::none) {
    explanation.block = host_->access.block(subject.client, now.mono).block;
  }
  if (explanation.block != Block::none) explanation.verdict = Verdict::refuse;
  if (explanation.exempt) return explanation;

  using Outcome = RuleFinding::Outcome;
  for (const auto& [index, is_applied] : finder.reader().match_with_excepted(subject)) {
    const CompiledRule& rule = book->rules[index];
    const std::vector<Hit> hits =
        is_applied ? hits_of(*book, finder, request, rule, plans) : std::vector<Hit>{};
    if (hits.empty()) {
      explanation.rules.push_back({is_applied ? Outcome::skipped_missing_key : Outcome::excepted,
                                   rule.settings.dry_run,
                                   false,
                                   {rule.settings.name}});
    }
    for (const Hit& hit : hits) {
      const RuleFinding& finding =
          explanation.rules.emplace_back(explain_hit(*host_, subject, hit, now));
      const bool refuses =
          finding.outcome == Outcome::refuses || finding.outcome == Outcome::refuses_missing_key;
      if (refuses && !finding.dry_run) explanation.verdict = Verdict::refuse;
    }
  }
  return explanation;
}

}  // namespace headgate::policy
