#include "headgate/limit/limiter.hpp"

#include <algorithm>
#include <cmath>

#include "borrow.hpp"
#include "bucket.hpp"
#include "key_table.hpp"

namespace headgate::limit {
namespace {

Usage usage_in(const Meter& meter, Balance balance) {
  Usage usage{balance};
  if (meter.is_window()) {
    usage.used = meter.window().current();
    usage.used_before = meter.window().previous();
  } else if (meter.is_bucket()) {
    usage.used =
        bucket::quotient(bucket::owed(meter.rate, meter.state, meter.now_ns), meter.rate.period_ns);
  } else {
    usage.used = meter.used();
  }
  return usage;
}

Usage usage_in(const Meter& meter, int64_t cost, bool known) {
  return usage_in(meter,
                  {static_cast<uint64_t>(meter.available()), base::Duration(meter.reset_ns()),
                   base::Duration(meter.wait_ns(cost)), known});
}

/// The store tells of a log only its length, the age of its newest time, and the wait.
Usage usage_of_log(const Quota& quota, const Answer& answer) {
  const auto used = static_cast<int64_t>(std::fmin(std::fmax(answer.a, 0), 1e18));
  const auto idle_ns =
      static_cast<int64_t>(std::fmin(std::fmax(answer.b, 0), quota.terms.period)) * 1000;
  return {{static_cast<uint64_t>(std::max<int64_t>(quota.rate.count - used, 0)),
           base::Duration(used > 0 ? quota.rate.period_ns - idle_ns : 0),
           std::chrono::microseconds(
               std::clamp<int64_t>(answer.wait_us, 0, quota.rate.period_ns / 1000)),
           true},
          static_cast<uint64_t>(used)};
}

Usage usage_in_fleet(KeyTable& table, const Quota& quota, uint64_t hash, const Answer& answer,
                     int64_t cost, base::Now now) {
  if (quota.rate.kind == Kind::log) return usage_of_log(quota, answer);
  const Meter told = meter_of(quota, answer, answer.now_us * 1000 - to_ns(now));
  Meter all = told;
  // Use that is in flight was sent before the question, so the answer has it.
  borrow_key(table, hash, now, [&](const Account& account) {
    all = told;
    if (account.share() != nullptr && account.quota().rate.kind == quota.rate.kind)
      account.add_unsent(all);
  });
  return usage_in(all, cost, true);
}

}  // namespace

Limiter::Limiter(const Options& options)
    : table_(std::make_unique<KeyTable>(options)), fleet_(*table_) {
  for (unsigned worker = 0; worker < options.workers; ++worker) {
    cores_.push_back(std::make_unique<Core>(*table_, worker));
  }
}

Limiter::~Limiter() = default;

const Quota& Limiter::quota(const Spec& spec) { return table_->quotas.intern(spec); }

Balance Limiter::standing(const Quota& quota, uint64_t hash, base::Now now) const {
  return usage(quota, hash, now).balance;
}

Usage Limiter::usage(const Quota& quota, uint64_t hash, base::Now now,
                     const std::optional<Answer>& fleet, std::optional<uint32_t> given_cost) const {
  const int64_t cost = given_cost.value_or(quota.spec.cost);
  if (fleet && is_store_time(fleet->now_us))
    return usage_in_fleet(*table_, quota, hash, *fleet, cost, now);
  std::vector<Log::Run> runs;
  Usage usage;
  const auto read = [&](Account& account) {
    std::optional<Chunks> chunks;
    if (account.quota().rate.kind == Kind::log)
      account.use_log(runs, chunks.emplace(runs.size() / 5 + 1));
    usage = usage_in(account.view(quota), account.standing(quota, cost));
    usage.last_under = &account.quota();
  };
  if (borrow_key(*table_, hash, now, read, &runs)) return usage;

  bool inherits = false;
  const auto read_former = [&](Account& former) {
    inherits = former.passes_to(quota);
    if (inherits) read(former);
  };
  if (borrow_key(*table_, variant_hash(hash, quota.spec.variant), now, read_former, &runs) &&
      inherits)
    return usage;
  return usage_in({quota.rate, 0, to_ns(now), now.unix_offset.count(), &table_->chunks}, cost,
                  false);
}

Call Limiter::question_about(const Quota& quota, const Name& name, std::optional<uint32_t> cost) {
  Call call = call_for(quota, name, 0, {});
  call.op = Call::Op::peek;
  call.use = cost.value_or(quota.spec.cost);
  call.variant = variant_to_inherit(quota);
  return call;
}

void Limiter::return_leases(base::Now now) {
  for (const auto& core : cores_) core->return_leases(now);
}

bool Limiter::clear(uint64_t hash) {
  const bool found = borrow_key(*table_, hash, {}, [](Account& account) { account.clear(); });
  ++table_->clears;
  return found;
}

Stats Limiter::stats(base::Now now) const {
  const auto total = [&](Event event) {
    uint64_t sum = 0;
    for (const auto& worker : table_->workers) sum += worker->events[event].get();
    return sum;
  };
  return {.capacity = table_->capacity,
          .keys = table_->count_keys(now),
          .evictions = total(Event::eviction),
          .overflows = total(Event::overflow),
          .log_merges = table_->chunks.merges.load(std::memory_order_relaxed),
          .share_refusals = total(Event::share_refusal),
          .outage_decisions = total(Event::outage_decision),
          .exact_timeouts = total(Event::exact_timeout),
          .exact_full = total(Event::exact_full)};
}

}  // namespace headgate::limit
