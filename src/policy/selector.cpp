#include "selector.hpp"

namespace headgate::policy {

Selector::Selector(const Rulebook& book) : reader(book.index), book_(book) {}

limit::Name Selector::name_of(const Request& request, base::Address client, const Hit& hit) {
  const Subject subject = subject_of(request, client);
  return book_.rules[hit.rule].reader(hit.basis).name(
      subject, 0, book_.rules[hit.rule].seeds[hit.basis == Hit::Basis::address]);
}

void Selector::find_plan(const Subject& subject, Hit& hit) {
  const std::optional<uint16_t> plan = book_.plans.in_file(hit.plan_key);
  hit.basis = Hit::Basis::plan_unknown;
  if (plan || !book_.has_store) assign_plan(plan, subject.client, hit);
}

void Selector::assign_plan(std::optional<uint16_t> plan, base::Address client, Hit& hit) {
  const PlanBook& plans = book_.plans;
  if (!plan && !plans.default_plan()) return lack_key(client, hit);
  hit.plan = plan ? *plan : *plans.default_plan();
  hit.basis = Hit::Basis::key;
  if (!plan && !plans.counts_unknown_by_key()) count_by_address(client, hit);
}

void Selector::lack_key(base::Address client, Hit& hit) {
  const CompiledRule& rule = book_.rules[hit.rule];
  hit.plan = rule.by_plan ? book_.plans.keyless_plan() : 0;
  switch (rule.settings.missing_key) {
    case config::MissingKey::ip: return count_by_address(client, hit);
    case config::MissingKey::skip: hit.basis = Hit::Basis::skipped; return;
    case config::MissingKey::refuse: hit.basis = Hit::Basis::missing; return;
  }
}

void Selector::count_by_address(base::Address client, Hit& hit) {
  hit.basis = Hit::Basis::address;
  hit.bucket = book_.rules[hit.rule].address_key.hash(client) ^ book_.rules[hit.rule].salts[1];
}

}  // namespace headgate::policy
