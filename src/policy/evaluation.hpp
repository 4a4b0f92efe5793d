#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "headgate/base/table_memory.hpp"
#include "hit_finder.hpp"
#include "rulebook.hpp"

// A request while it is being decided, as the evaluator, the reply builder and the reporter see it.
namespace headgate::policy {

struct Evaluation;

/// One limit's part in a decision.
struct Attempt {
  [[nodiscard]] const Allowance& allowance() const { return *hit->allowance; }
  [[nodiscard]] const limit::Quota& quota() const { return *limit->quota; }
  [[nodiscard]] uint32_t cost() const { return std::min(hit->cost, limit->max_cost); }
  [[nodiscard]] limit::Key key() const { return {hit->key ^ limit->salt, name_in_store, this}; }

  static limit::Name name_in_store(const void* attempt);

  const Hit* hit;
  const CompiledLimit* limit;
  const Evaluation* of;
  limit::Outcome outcome;
};

struct Evaluation {
  /// Visits (hit, its attempts) for each hit.
  template <class Visit>
  void for_each_hit(Visit visit) const {
    Attempt* first = attempts.data();
    for (const Hit& hit : hits) {
      const std::span<Attempt> own(first, hit.allowance->limits.size());
      first += own.size();
      visit(hit, own);
    }
  }

  const Request& request;
  const Prepared& prepared;
  Decision& decision;
  HitFinder& finder;
  base::Now now;
  std::span<const Hit> hits;
  std::span<Attempt> attempts;  ///< One for each limit of each hit, in their order.
};

inline limit::Name Attempt::name_in_store(const void* attempt) {
  const Attempt& self = *static_cast<const Attempt*>(attempt);
  const Evaluation& e = *self.of;
  return limit::variant_name(e.finder.name_of(e.request, e.prepared.client, *self.hit),
                             self.quota().spec.variant);
}

/// What a rule, or a whole request, makes of its limits' outcomes.
struct RuleResult {
  void add(const RuleResult& other) {
    if (hit == nullptr || other.weight() > weight()) *this = other;
  }
  /// A missing key, which no wait cures, outweighs any other refusal.
  [[nodiscard]] std::pair<Verdict, base::Duration> weight() const {
    return {verdict, attempt != nullptr ? attempt->outcome.wait : base::Duration::max()};
  }
  [[nodiscard]] base::Duration wait() const {
    return attempt != nullptr ? attempt->outcome.wait : base::Duration{};
  }

  Verdict verdict = Verdict::allow;
  const Hit* hit = nullptr;          ///< Null if the verdict is `allow`.
  const Attempt* attempt = nullptr;  ///< The first with the longest wait. Null for a missing key.
};

inline RuleResult result_of(const Hit& hit, std::span<const Attempt> attempts) {
  if (hit.basis == Hit::Basis::missing) return {Verdict::refuse, &hit};
  RuleResult result;
  for (const Attempt& attempt : attempts) {
    if (attempt.outcome.refused()) {
      result.add({Verdict::refuse, &hit, &attempt});
    } else if (attempt.outcome.wait > base::Duration{}) {
      result.add({Verdict::delay, &hit, &attempt});
    }
  }
  return result;
}

/// One thread's scratch space, with room for a request that meets every rule of a rulebook. Only
/// the pages that are used take memory.
struct alignas(64) Scratch {
  explicit Scratch(const Rulebook& book);

  HitFinder finder;
  base::TableMemory<Hit> hits;
  base::TableMemory<RuleOutcome> outcomes;
  base::TableMemory<Attempt> attempts;
  base::TableMemory<limit::Question> questions;
};

/// Rounded up.
inline uint32_t whole_seconds(base::Duration time) {
  const uint64_t seconds = (static_cast<uint64_t>(time.count()) + 999'999'999) / 1'000'000'000;
  return std::min<uint64_t>(seconds, INT32_MAX);
}

}  // namespace headgate::policy
