// An operator's questions: show, clear and explain.

#include "headgate/policy/inspection.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"
#include "headgate/config/names.hpp"
#include "host.hpp"

namespace headgate::policy {
namespace {

using RuleFinding = Explanation::Rule;

/// One way to read what an operator typed.
struct Meaning {
  const KeyReader* reader;
  TypedKey key;
};

const CompiledRule& rule_named(const Rulebook& book, std::string_view name) {
  if (const CompiledRule* rule = book.find_rule(name)) return *rule;
  throw base::BadInput("no rule is named \"" + base::printable(name.substr(0, 80)) +
                       "\"; the stats list the rules");
}

std::vector<Meaning> meanings_of(const CompiledRule& rule, std::string_view text) {
  std::vector<Meaning> meanings;
  for (const KeyReader* reader : {&rule.key, &rule.address_key}) {
    if (auto key = reader->parse(text)) meanings.push_back({reader, std::move(*key)});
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

KeyState state_of(const Host& host, const Rulebook& book, const CompiledRule& rule,
                  const Meaning& meaning, uint16_t plan, base::Now now) {
  KeyState state{.rule = rule.settings.name, .key = meaning.reader->describe(meaning.key)};
  const auto& limits = rule.by_plan ? book.config->plans.limits[plan].limits : rule.settings.limits;
  if (!limits.empty()) state.limit = limits[0].rate;
  if (rule.by_plan) state.plan = book.config->plans.limits[plan].name;
  if (const limit::Quota* quota = rule.allowances[plan].quota) {
    const limit::Standing standing = host.buckets.standing(
        *quota, meaning.reader->hash(meaning.key) ^ rule.salts[meaning.reader != &rule.key], now);
    state.remaining = standing.remaining;
    state.reset = standing.reset;
    state.retry_after = standing.wait;
  }
  return state;
}

RuleFinding finding_of(const Host& host, const Rulebook& book, Selector& selector,
                       const Subject& subject, uint32_t index, base::Now now,
                       const PlanSource& plans) {
  const CompiledRule& rule = book.rules[index];
  Hit hit{};
  selector.read_key(index, subject, hit);
  if (hit.basis == Hit::Basis::plan_unknown) {
    const std::string_view api_key = rule.key.plan_key(subject, 0);
    selector.assign_plan(plan_in_store(book, api_key, plans), subject.client, hit);
  }
  RuleFinding finding{.dry_run = rule.settings.dry_run,
                      .by_address = hit.basis == Hit::Basis::address,
                      .state = {.rule = rule.settings.name}};
  if (hit.basis == Hit::Basis::skipped || hit.basis == Hit::Basis::missing) {
    finding.outcome = hit.basis == Hit::Basis::skipped ? RuleFinding::Outcome::skipped_missing_key
                                                       : RuleFinding::Outcome::refuses_missing_key;
    return finding;
  }
  const KeyReader& reader = rule.reader(hit.basis);
  const Meaning meaning{&reader, reader.copy(subject, 0)};
  finding.state = state_of(host, book, rule, meaning, hit.plan, now);
  if (!finding.state.limit) finding.outcome = RuleFinding::Outcome::unlimited;
  if (finding.state.retry_after > base::Duration{}) finding.outcome = RuleFinding::Outcome::refuses;
  return finding;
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
    if (rule.by_plan && meaning.reader == &rule.key) {
      const std::string api_key = rule.key.plan_key(meaning.key);
      plan = book->plans.in_file(book->plans.id_of(api_key));
      if (!plan) plan = plan_in_store(*book, api_key, plans);
    }
    const uint16_t index = rule.by_plan ? plan.value_or(book->plans.keyless_plan()) : 0;
    states.push_back(state_of(*host_, *book, rule, meaning, index, now));
  }
  // Of two meanings, the one that is in use is meant, and else the address.
  return states.front().reset > states.back().reset ? states.front() : states.back();
}

void Policy::clear(std::string_view rule, std::string_view key, base::Now /*now*/) {
  const std::shared_ptr<const Rulebook> book = host_->share_book();
  const CompiledRule& named = rule_named(*book, rule);
  for (const Meaning& meaning : meanings_of(named, key)) {
    host_->buckets.clear(meaning.reader->hash(meaning.key) ^
                         named.salts[meaning.reader != &named.key]);
  }
  host_->notify_workers();
}

std::vector<limit::Name> Policy::shared_names(std::string_view rule_name,
                                              std::string_view key) const {
  const std::shared_ptr<const Rulebook> book = host_->share_book();
  const CompiledRule& rule = rule_named(*book, rule_name);
  const bool is_shared =
      std::any_of(rule.allowances.begin(), rule.allowances.end(), [](const Allowance& one) {
        return one.quota != nullptr && one.quota->spec.scope != base::Scope::local;
      });
  std::vector<limit::Name> names;
  for (const Meaning& meaning : meanings_of(rule, key)) {
    if (is_shared)
      names.push_back(meaning.reader->name(meaning.key, rule.seeds[meaning.reader != &rule.key]));
  }
  return names;
}

Explanation Policy::explain(const Request& request, base::Now now, const PlanSource& plans) const {
  const std::shared_ptr<const Rulebook> book = host_->share_book();
  Selector selector(*book);
  Explanation explanation;
  const Subject& subject = selector.reader.read(request);
  explanation.client = subject.client.without_nat64();
  explanation.path = subject.path;
  explanation.exempt = host_->access.is_exempt(subject.client, now.mono);
  explanation.block = host_->access.block(request.peer, now.mono).block;
  if (explanation.block == Block::none) {
    explanation.block = host_->access.block(subject.client, now.mono).block;
  }
  if (explanation.block != Block::none) explanation.verdict = Verdict::refuse;
  if (explanation.exempt) return explanation;

  for (const auto& [index, is_applied] : selector.reader.match_with_excepted(subject)) {
    const config::Rule& rule = book->rules[index].settings;
    const RuleFinding& finding = explanation.rules.emplace_back(
        is_applied ? finding_of(*host_, *book, selector, subject, index, now, plans)
                   : RuleFinding{RuleFinding::Outcome::excepted, rule.dry_run, false, {rule.name}});
    const bool refuses = finding.outcome == RuleFinding::Outcome::refuses ||
                         finding.outcome == RuleFinding::Outcome::refuses_missing_key;
    if (refuses && !rule.dry_run) explanation.verdict = Verdict::refuse;
  }
  return explanation;
}

}  // namespace headgate::policy
