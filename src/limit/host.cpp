#include "headgate/limit/host.hpp"

#include "account.hpp"
#include "ledger.hpp"

namespace headgate::limit {

Host::Host(const Options& options) : ledger_(std::make_unique<Ledger>(options)), fleet_(*ledger_) {
  for (unsigned worker = 0; worker < options.workers; ++worker) {
    cores_.push_back(std::make_unique<Core>(*ledger_, worker));
  }
}

Host::~Host() = default;

const Quota& Host::quota(const Spec& spec) { return ledger_->quotas.intern(spec); }

Standing Host::standing(const Quota& quota, uint64_t hash, base::Now now) const {
  return Account::find(*ledger_, hash, now).standing(quota, static_cast<int64_t>(quota.spec.cost));
}

bool Host::clear(uint64_t hash) {
  bool found = false;
  if (Account account = Account::find(*ledger_, hash, {}); account) {
    account.clear();
    found = true;
  }
  ++ledger_->clears;
  return found;
}

Stats Host::stats(base::Now now) const {
  const auto total = [&](Event event) {
    uint64_t sum = 0;
    for (const auto& worker : ledger_->workers) sum += worker->events[event].get();
    return sum;
  };
  return {.capacity = ledger_->capacity,
          .keys = ledger_->count_keys(now),
          .evictions = total(Event::eviction),
          .overflows = total(Event::overflow),
          .log_merges = ledger_->chunks.merges.load(std::memory_order_relaxed),
          .share_refusals = total(Event::share_refusal),
          .outage_decisions = total(Event::outage_decision),
          .exact_timeouts = total(Event::exact_timeout),
          .exact_full = total(Event::exact_full)};
}

}  // namespace headgate::limit
