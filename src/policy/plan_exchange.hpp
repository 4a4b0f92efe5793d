#pragma once

#include <vector>

#include "headgate/base/doorbell.hpp"
#include "headgate/policy/plan_lookups.hpp"
#include "plan_cache.hpp"

namespace headgate::policy {

/// Carries the workers' questions about plans to the thread that serves them, and the answers back.
class PlanExchange final : public PlanLookups {
 public:
  /// In the order of the workers' indexes, before any look-up.
  void add_worker(PlanCache& cache, base::Doorbell& doorbell);

  size_t take(std::span<PlanLookup> lookups) override;
  void answer(const PlanLookup& lookup, std::optional<std::string_view> plan) override;
  void fail(const PlanLookup& lookup) override;
  void unchanged(base::Instant from, base::Instant to) override;

 private:
  struct Asker {
    PlanCache* cache;
    base::Doorbell* doorbell;
  };

  void deliver(const PlanLookup& lookup, PlanTag tag, bool failed);

  std::vector<Asker> askers_;
  size_t next_ = 0;  // The worker whose look-ups are taken first.
};

}  // namespace headgate::policy
