#include "plan_exchange.hpp"

namespace headgate::policy {

void PlanExchange::add_worker(PlanCache& cache, base::Doorbell& doorbell) {
  askers_.push_back({&cache, &doorbell});
}

size_t PlanExchange::take(std::span<PlanLookup> lookups) {
  size_t count = 0;
  for (size_t turn = 0; turn < askers_.size() && count < lookups.size(); ++turn) {
    PlanCache& cache = *askers_[next_++ % askers_.size()].cache;
    while (count < lookups.size() && cache.next_lookup(lookups[count])) ++count;
  }
  return count;
}

void PlanExchange::answer(const PlanLookup& lookup, std::optional<std::string_view> plan) {
  deliver(lookup, plan ? plan_tag(*plan) : 0, false);
}

void PlanExchange::fail(const PlanLookup& lookup) { deliver(lookup, 0, true); }

void PlanExchange::unchanged(base::Instant from, base::Instant to) {
  for (const Asker& asker : askers_) asker.cache->unchanged(from, to);
}

void PlanExchange::deliver(const PlanLookup& lookup, PlanTag tag, bool failed) {
  const Asker& asker = askers_[lookup.worker];
  asker.cache->answer(lookup.key_id, tag, failed);
  asker.doorbell->ring();
}

}  // namespace headgate::policy
