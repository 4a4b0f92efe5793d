#pragma once

#include <algorithm>
#include <cstdint>

#include "headgate/limit/quota.hpp"

// Token and leaky buckets. The state is the time at which the bucket is as new, times `count`.
// It only grows with use, so a clock that steps back makes no tokens, and asking changes nothing.
namespace headgate::limit::bucket {

/// Rounded up, and capped far enough below the maximum that a time can be added.
inline int64_t quotient(Wide amount, int64_t divisor) {
  constexpr int64_t ceiling = int64_t{1} << 62;
  if (amount <= 0) return 0;
  if (amount < ceiling) return (static_cast<int64_t>(amount) - 1) / divisor + 1;
  return static_cast<int64_t>(std::min<Wide>((amount - 1) / divisor + 1, ceiling));
}

inline Wide owed(const Rate& rate, State state, int64_t now_ns) {
  return std::max<Wide>(state - Wide{now_ns} * rate.count, 0);
}

/// The units that must drain before a request is admitted.
inline Wide excess(const Rate& rate, State state, int64_t now_ns, int64_t cost) {
  const Wide own = rate.kind == Kind::token ? Wide{cost} * rate.period_ns : 0;
  return owed(rate, state, now_ns) + own - rate.depth;
}

inline int64_t available(const Rate& rate, State state, int64_t now_ns) {
  const Wide room = -excess(rate, state, now_ns, 1);
  return room < 0 ? 0 : quotient(room + 1, rate.period_ns);
}

inline State charged(const Rate& rate, State state, int64_t at_ns, int64_t amount) {
  if (amount > 0) state = std::max(state, Wide{at_ns} * rate.count);
  return state + Wide{amount} * rate.period_ns;
}

/// The same tokens used, under another rate.
inline State converted(const Rate& from, const Rate& to, State state, int64_t now_ns) {
  const Wide units = owed(from, state, now_ns);
  const Wide part = quotient(units % from.period_ns * to.period_ns, from.period_ns);
  return Wide{now_ns} * to.count + units / from.period_ns * to.period_ns + part;
}

}  // namespace headgate::limit::bucket
