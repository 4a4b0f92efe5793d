#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "request_matcher.hpp"
#include "rulebook.hpp"

namespace headgate::policy {

/// Works out which rules count a request, by which key and under which plan. It holds scratch
/// space, so it is for one thread.
class HitFinder {
 public:
  explicit HitFinder(const Rulebook& book) : book_(book), reader_(book.index) {}

  RequestMatcher& reader() { return reader_; }

  /// Needed if a rule reads a claim.
  void use_tokens(jwt::TokenCache* tokens) { reader_.scratch().tokens = tokens; }
  jwt::TokenCache* tokens() { return reader_.scratch().tokens; }
  /// Hashes the tokens of a burst's first requests, and has their claims fetched into the CPU's
  /// cache. Each id is for SubjectScratch::note_token().
  std::span<const TokenId> prefetch_tokens(std::span<const Request> requests);

  /// Adds the request's hits to those that `found` counts. Any beyond the room are not stored.
  void find(const Request& request, const Subject& subject, std::span<Hit> room, Prepared& found) {
    for (const uint32_t rule : reader_.match(subject))
      add(book_.rules[rule], request, subject, room, found);
  }

  /// Adds a hit for each value of one rule's key.
  void add(const CompiledRule& rule, const Request& request, const Subject& subject,
           std::span<Hit> room, Prepared& found) const {
    const uint64_t hash = rule.is_plain ? rule.key.read_plain(subject) : 0;
    if (hash == 0) return add_each_key(rule, request, subject, room, found);
    add_key(rule, request, subject, {hash, hash}, rule.cost, room, found);
  }

  /// Completes a hit of basis `plan_unknown` with the plan that the file or the store gives its
  /// key.
  void assign_plan(std::optional<uint16_t> plan, base::Address client, Hit& hit) const {
    if (!plan && hit.claimed_plan != Hit::no_plan) plan = hit.claimed_plan;
    if (!plan) [[unlikely]]
      return lack_plan(client, hit);
    hit.allowance += *plan;
    hit.basis = Hit::Basis::key;
  }

  /// For hits that have their plans: leaves out those that do not count, and turns to a dry run the
  /// keys that are not enforced. Returns the rest.
  std::span<Hit> finish(const Request& request, const Prepared& prepared, std::span<Hit> hits);

  // These read the request again.
  /// What the store calls the key, before any variant is applied.
  limit::Name name_of(const Request& request, base::Address client, const Hit& hit);
  /// Lasts until the next call.
  std::string_view plan_key_of(const Request& request, base::Address client, const Hit& hit);
  /// Printable, with secrets as the start of their SHA-256. Empty if the key is missing.
  std::string_view spell_key(const Request& request, base::Address client, const Hit& hit,
                             std::span<char> out);

 private:
  void add_key(const CompiledRule& rule, const Request& request, const Subject& subject,
               const RequestKey& key, uint32_t cost, std::span<Hit> room, Prepared& found) const {
    if (found.count++ >= room.size()) [[unlikely]] {
      found.is_complete = false;
      return;
    }
    Hit& hit = room[found.count - 1];
    hit.key = key.hash ^ rule.key_salt;
    hit.allowance = rule.allowances.data();
    hit.cost = cost;
    hit.variant = key.variant;
    hit.basis = Hit::Basis::key;
    hit.plan_is = Hit::PlanIs::known;
    if (key.status != RequestKey::Status::present) {
      const bool is_pending = key.status == RequestKey::Status::pending;
      if (!is_pending || await_token(key.hash, hit, found))
        lack_key(subject.client, hit, is_pending);
    } else if (rule.by_plan) {
      find_plan(request, subject, key, hit, found);
    } else {
      return;
    }
    if (hit.basis == Hit::Basis::skipped) --found.count;
    if (hit.basis == Hit::Basis::missing) found.is_complete = false;
  }
  void add_each_key(const CompiledRule& rule, const Request& request, const Subject& subject,
                    std::span<Hit> room, Prepared& found) const;

  static uint32_t cost_of(const CompiledRule& rule, const Request& request, const Subject& subject);
  void lack_key(base::Address client, Hit& hit, bool may_have_one = false) const;
  void lack_plan(base::Address client, Hit& hit) const;
  static void count_by_address(base::Address client, Hit& hit);
  // False if the hit is skipped.
  static bool await_token(uint64_t token, Hit& hit, Prepared& found);
  bool read_claimed_plan(const Request& request, const Subject& subject, Hit& hit,
                         Prepared& found) const;

  bool is_enforced(const Request& request, base::Address client, const Hit& hit);

  void find_plan(const Request& request, const Subject& subject, const RequestKey& key, Hit& hit,
                 Prepared& found) const {
    hit.plan_id = key.plan_id;
    hit.is_verified = key.verified;
    hit.claimed_plan = Hit::no_plan;
    hit.basis = Hit::Basis::plan_unknown;
    if (book_.plan_source && !read_claimed_plan(request, subject, hit, found)) return;
    const std::optional<uint16_t> plan = book_.plans.in_file(key.plan_id);
    if (plan || !book_.has_store) assign_plan(plan, subject.client, hit);
  }

  const Rulebook& book_;
  RequestMatcher reader_;
  std::array<TokenId, 64> token_ids_;
};

}  // namespace headgate::policy
