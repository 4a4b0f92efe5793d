#include "quotas.hpp"

#include <algorithm>
#include <numeric>
#include <string>

#include "headgate/base/error.hpp"
#include "headgate/base/sha256.hpp"
#include "log.hpp"
#include "window.hpp"

namespace headgate::limit {
namespace {

using base::Algorithm;
using base::Scope;

// With these bounds every product fits 127 bits. The count allows 10^11 a second for 100 days.
constexpr uint64_t max_tokens = 1'000'000'000'000'000'000;
constexpr base::Duration max_period = std::chrono::days(3660);

Kind kind_of(const Spec& spec) {
  if (spec.open) return Kind::open;
  if (spec.monthly) return Kind::month;
  switch (spec.algorithm) {
    case Algorithm::token_bucket: return Kind::token;
    case Algorithm::leaky_bucket: return Kind::leaky;
    case Algorithm::fixed_window: return Kind::fixed;
    case Algorithm::sliding_window: return Kind::sliding;
    case Algorithm::sliding_log: break;
  }
  return Kind::log;
}

Spec in_effect(Spec spec) {
  const Kind kind = kind_of(spec);
  if (spec.burst == 0 || kind != Kind::token) spec.burst = spec.count;
  if (spec.scope == Scope::global && (kind == Kind::leaky || kind == Kind::log)) {
    spec.scope = Scope::exact;
  }
  if (kind == Kind::month) {
    spec.algorithm = Algorithm::fixed_window;
    spec.period = std::chrono::days(31);
  }
  if (kind == Kind::open) {
    spec.scope = Scope::local;
    spec.period = std::chrono::seconds(1);  // What a refused client is told to wait.
  }
  return spec;
}

void check_range(const Spec& spec) {
  const Kind kind = kind_of(spec);
  uint64_t most = max_tokens;
  if (is_window(kind)) most = Window::max_count;
  if (kind == Kind::log) most = Log::max_count;
  if (spec.count == 0 || spec.cost == 0 || std::max(spec.count, spec.burst) > most) {
    throw base::BadInput("limit: out of range for its algorithm; use a count from 1 to " +
                         std::to_string(most));
  }
  const int64_t period_ns = spec.period.count();
  const bool aligned = period_ns >= Window::min_period_ns && period_ns % 1000 == 0;
  if (period_ns <= 0 || spec.period > max_period || (kind > Kind::leaky && !aligned)) {
    throw base::BadInput("limit: period out of range; use whole microseconds, 1ms to 10 years");
  }
}

Rate rate_of(const Spec& spec) {
  Rate rate{.count = static_cast<int64_t>(spec.count),
            .period_ns = spec.period.count(),
            .capacity = static_cast<int64_t>(spec.burst),
            .kind = kind_of(spec),
            .keeps_debt = spec.scope != Scope::local && !spec.monthly};
  if (rate.kind > Kind::leaky) return rate;

  const int64_t common = std::gcd(rate.count, rate.period_ns);
  rate.count /= common;
  rate.period_ns /= common;
  rate.depth = Wide{rate.capacity} * rate.period_ns;
  if (rate.kind == Kind::leaky) {
    // Requests leave one interval apart, so fewer than `queue` are waiting exactly when the next
    // turn is at most `queue` intervals away.
    const Wide queue = Wide{std::min(spec.queue, max_tokens)} * std::min(spec.cost, max_tokens);
    rate.depth = std::min(std::min<Wide>(queue, max_tokens) * rate.period_ns,
                          Wide{std::max<int64_t>(spec.max_delay.count(), 0)} * rate.count);
    rate.capacity = static_cast<int64_t>(rate.depth / rate.period_ns + spec.cost);
  }
  return rate;
}

Terms terms_of(const Rate& rate) {
  const auto count = static_cast<double>(rate.count);
  if (rate.kind > Kind::leaky) return {count, static_cast<double>(rate.period_ns) / 1000, count};
  const int64_t common = std::gcd(rate.period_ns, int64_t{1000});
  const auto whole = [&](Wide units) {
    const Wide fewer = units / common;
    return static_cast<double>(fewer);
  };
  return {whole(Wide{rate.count} * 1000), whole(rate.period_ns), whole(rate.depth)};
}

/// What refills during a lease, or a small part of a large quota. A slot's `mark` must hold both
/// the lease's time and its tokens in the bucket's units.
int64_t largest_lease(const Rate& rate, Scope scope) {
  constexpr int64_t mark_range = int64_t{1} << 61;
  if (scope == Scope::exact || rate.kind == Kind::leaky || rate.kind >= Kind::log) return 0;
  const Wide refill = Wide{rate.count} * lease_ns / rate.period_ns;
  Wide most = std::min<Wide>(std::max<Wide>(refill, rate.capacity / 256), 1 << 24);
  if (rate.kind == Kind::token) {
    if (rate.count > mark_range / lease_ns) return 0;
    most = std::min<Wide>(most, mark_range / rate.period_ns);
  }
  return most < min_lease ? 0 : static_cast<int64_t>(most);
}

/// A sixth of the period at most. A bucket may wait a whole period, since it has no end by which
/// use must be known.
int64_t quiet_wait_ns(const Spec& spec) {
  const int64_t period_ns = spec.period.count();
  if (spec.scope != Scope::global) return 0;
  if (period_ns >= 6 * long_quiet_ns) return long_quiet_ns;
  return period_ns >= (kind_of(spec) == Kind::token ? 1 : 6) * short_quiet_ns ? short_quiet_ns : 0;
}

}  // namespace

Name name_of(std::string_view text) {
  Name name;
  std::copy_n(base::sha256(text).begin(), name.size(), name.begin());
  return name;
}

const Quota& Quotas::intern(const Spec& given) {
  const Spec spec = in_effect(given);
  check_range(spec);
  const std::lock_guard guard(mutex_);
  return add(spec);
}

Quota& Quotas::add(const Spec& spec) {
  if (const auto known = by_spec_.find(spec); known != by_spec_.end()) return known->second;
  Spec local_spec = spec;
  local_spec.scope = Scope::local;
  const Quota* local = spec.scope == Scope::local ? nullptr : &add(local_spec);
  if (by_spec_.size() + 1 == by_index_.size()) {
    throw base::BadInput("rules: more than 65535 different limits since the start; restart");
  }

  Quota& quota = by_spec_[spec];
  quota.spec = spec;
  quota.index = static_cast<uint16_t>(by_spec_.size());
  quota.rate = rate_of(spec);
  quota.terms = terms_of(quota.rate);
  quota.local = local != nullptr ? local : &quota;
  quota.plain = quota.rate.kind == Kind::token && spec.scope == Scope::local;
  quota.global = spec.scope == Scope::global;
  quota.token_ns = (quota.rate.period_ns - 1) / quota.rate.count + 1;
  quota.quiet_ns = quiet_wait_ns(spec);
  quota.max_lease = static_cast<uint32_t>(largest_lease(quota.rate, spec.scope));
  if (quota.max_lease > 0 && quota.rate.kind == Kind::token) {
    quota.lease_count = quota.rate.count;
    quota.lease_period = quota.rate.period_ns;
  }
  quota.overflow.unlock({.quota = quota.index});
  by_index_[quota.index].quota = &quota;
  return quota;
}

}  // namespace headgate::limit
