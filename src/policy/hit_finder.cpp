#include "hit_finder.hpp"

#include <algorithm>

namespace headgate::policy {

[[gnu::noinline, gnu::flatten]] void HitFinder::add_each_key(const CompiledRule& rule,
                                                             const Request& request,
                                                             const Subject& subject,
                                                             std::span<Hit> room,
                                                             Prepared& found) const {
  const uint32_t cost = rule.has_varying_cost ? cost_of(rule, request, subject) : rule.cost;
  const uint32_t first = found.count;
  rule.key.read(subject, [&](const RequestKey& key) {
    add_key(rule, request, subject, key, cost, room, found);
  });
  if (found.count > first + 1 || rule.is_partly_enforced) found.is_complete = false;
}

[[gnu::noinline]] uint32_t HitFinder::cost_of(const CompiledRule& rule, const Request& request,
                                              const Subject& subject) {
  if (!rule.costs) return std::clamp<uint32_t>(request.bytes, 1, INT32_MAX);
  const std::optional<uint32_t> entry = rule.costs->first(subject);
  return entry ? rule.settings.costs[*entry].cost : rule.cost;
}

[[gnu::noinline]] std::span<const TokenId> HitFinder::prefetch_tokens(
    std::span<const Request> requests) {
  SubjectScratch& scratch = reader_.scratch();
  const jwt::VerifiedTokens& verified = scratch.tokens->verified();
  size_t count = 0;
  for (const Request& request : requests.first(std::min(requests.size(), token_ids_.size()))) {
    TokenId& id = token_ids_[count++] = {};
    if (request.kind != Request::Kind::http) continue;
    scratch.start(request.head->size);
    id = book_.any_claim->token_id(*request.head, 0, scratch);
  }
  const std::span ids(token_ids_.data(), count);
  for (const TokenId& id : ids) verified.prefetch_place(id.hash);
  for (const TokenId& id : ids) verified.prefetch_token(id.hash);
  return ids;
}

/// A dry run holds no request. It leaves this one out, since it cannot say what it would have done.
bool HitFinder::await_token(uint64_t token, Hit& hit, Prepared& found) {
  if (hit.allowance->dry_run) {
    hit.basis = Hit::Basis::skipped;
    return false;
  }
  if (token != unchecked_token) found.pending_token = token;
  found.is_complete = false;
  return true;
}

[[gnu::noinline]] bool HitFinder::read_claimed_plan(const Request& request, const Subject& subject,
                                                    Hit& hit, Prepared& found) const {
  const bool is_header = book_.plan_source->kind() == config::KeyPart::Kind::header;
  if (is_header && !subject.behind_proxy && !request.from_terminator) return true;
  // A proxy that adds its header puts it after any that the client sent.
  KeyVariant choices = 0;
  const ValueReader::Value name = book_.plan_source->read(
      subject, is_header ? KeyVariant{ValueReader::last_field} : hit.variant, choices);
  hit.claimed_plan = book_.plans.by_name(name.text).value_or(Hit::no_plan);
  return name.pending_token == 0 || await_token(name.pending_token, hit, found);
}

/// A token that could not be checked may be good, and a client can bring that about by a flood of
/// its own. So such a request is never skipped.
[[gnu::noinline]] void HitFinder::lack_key(base::Address client, Hit& hit,
                                           bool may_have_one) const {
  const CompiledRule& rule = *hit.allowance->rule;
  const config::MissingKey setting = rule.settings.missing_key;
  switch (may_have_one && setting == config::MissingKey::skip ? config::MissingKey::ip : setting) {
    case config::MissingKey::ip:
      if (rule.by_plan) hit.allowance += book_.plans.keyless_plan();
      return count_by_address(client, hit);
    case config::MissingKey::skip: hit.basis = Hit::Basis::skipped; return;
    case config::MissingKey::refuse:
      hit.key = 0;
      hit.basis = Hit::Basis::missing;
      hit.allowance = &rule.keyless;
      return;
  }
}

[[gnu::noinline]] void HitFinder::lack_plan(base::Address client, Hit& hit) const {
  const PlanBook& plans = book_.plans;
  if (!hit.is_verified && !plans.default_plan()) return lack_key(client, hit);
  hit.allowance += plans.keyless_plan();
  hit.basis = Hit::Basis::key;
  if (!hit.is_verified && !plans.counts_unknown_by_key()) count_by_address(client, hit);
}

void HitFinder::count_by_address(base::Address client, Hit& hit) {
  const CompiledRule& rule = *hit.allowance->rule;
  hit.basis = Hit::Basis::address;
  hit.variant = 0;
  hit.key = rule.address_key.hash(client) ^ rule.address_salt;
}

/// Goes by the key's name, which is the same on every host and after a restart. A larger share
/// holds every key of a smaller one.
bool HitFinder::is_enforced(const Request& request, base::Address client, const Hit& hit) {
  const CompiledRule& rule = *hit.allowance->rule;
  const limit::Name name =
      hit.basis == Hit::Basis::missing
          ? rule.address_key.name(reader_.read(request, client), 0, rule.address_seed)
          : name_of(request, client, hit);
  return base::reduce(base::load_be64(&name[8]), config::all_keys) < rule.settings.enforce;
}

std::span<Hit> HitFinder::finish(const Request& request, const Prepared& prepared,
                                 std::span<Hit> hits) {
  // A proxy's own connections and packets carry many clients, so its address is nobody's key.
  const bool is_proxys_own = prepared.behind_proxy && request.kind != Request::Kind::http &&
                             book_.trusted.contains(prepared.client);
  size_t kept = 0;
  size_t first_of_rule = 0;
  for (Hit hit : hits) {
    const CompiledRule& rule = *hit.allowance->rule;
    if (hit.basis == Hit::Basis::skipped) continue;
    if (is_proxys_own && rule.reader(hit.basis).has_address()) continue;
    if (kept > 0 && hits[kept - 1].allowance->rule != &rule) first_of_rule = kept;
    // Two values of a key may both fall back to the address, which is charged once.
    const auto same_rule = hits.subspan(first_of_rule, kept - first_of_rule);
    if (std::ranges::count(same_rule, hit.key, &Hit::key) > 0) continue;
    if (rule.is_partly_enforced && !is_enforced(request, prepared.client, hit)) {
      hit.allowance = hit.basis == Hit::Basis::missing ? &rule.keyless_dry_run
                                                       : hit.allowance + rule.allowances.size() / 2;
    }
    hits[kept++] = hit;
  }
  return hits.first(kept);
}

limit::Name HitFinder::name_of(const Request& request, base::Address client, const Hit& hit) {
  const CompiledRule& rule = *hit.allowance->rule;
  return rule.reader(hit.basis).name(reader_.read(request, client), hit.variant,
                                     rule.name_seed(hit.basis));
}

std::string_view HitFinder::plan_key_of(const Request& request, base::Address client,
                                        const Hit& hit) {
  return hit.allowance->rule->key.plan_key(reader_.read(request, client), hit.variant);
}

std::string_view HitFinder::spell_key(const Request& request, base::Address client, const Hit& hit,
                                      std::span<char> out) {
  if (hit.basis == Hit::Basis::missing) return {};
  return hit.allowance->rule->reader(hit.basis).spell(reader_.read(request, client), hit.variant,
                                                      out);
}

}  // namespace headgate::policy
