#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "headgate/base/limit_kinds.hpp"

// What the fleet's store must do. Each call is one atomic step on one key, at the store's own time
// `now`, in whole microseconds since the Unix epoch. All arithmetic is in doubles, on whole
// numbers; it is exact while depth, and count × period for a window, are below 2^53, and beyond
// that is off by one part in 10^16. tests/limit/reference_store.hpp is this text as code.
//
// The transport sees to it that a call is applied at most once. A repeated `add` or `refund` is
// answered as an `add` of nothing, and a repeated `take` with its first `admitted`, or is failed.
//
// A key holds four numbers, {at, a, b, depth}, or a list of times for sliding_log. In each step:
//
// Buckets (token_bucket, leaky_bucket). `a` is the units owed at time `at`, and `b` is the `period`
// that they were measured in. Below zero, `a` tells how long the bucket has been full.
//   1 load    Absent: a = seed_a if that is above 0, else -2^53. Present: now = max(now, at); if b
//             or depth is not the call's, a = min(floor(max(a, 0) / b * period), depth); then
//             a = max(a - (now - at) * count, -2^53); with `reseed` and seed_a > 0, a = max(a,
//             seed_a).
//   2 add     use > 0: a = max(a, -age_us * count) + use * period. use < 0: a = a + use * period.
//     take    admitted = max(a, 0) + use * period <= depth, or for leaky_bucket max(a, 0) <= depth.
//             If so, a = max(a, 0) + use * period.
//     refund  a = a - use * period.
//   3 keep    {now, a, period, depth} for max(a, 0) / count microseconds.
//
// Windows (fixed_window, sliding_window). `a` is the count of the window that starts at `at`, and
// `b` that of the one before. start(t) = t - t % period. To roll {at, a, b} to a later start, by
// k = ceil((start - at) / period) windows: rest = max(a - count * (k - 1), 0), b = min(rest,
// count), a = rest - b. So an excess moves on.
//   1 load    Present: if depth is not the call's, a = min(a, count) and b = min(b, count); if
//             at > now, now = at; roll to start(now). Absent: a = b = 0. If absent or `reseed`:
//             roll {start(now - seed_age_us), seed_a, seed_b} to start(now), and take the greater a
//             and b.
//   2 add     Book earlier_use at time now - earlier_age_us, then use at now - age_us. To book n at
//             time t: if t >= start(now), a = max(a + n, 0); else if t >= start(now) - period,
//             b = max(b + n, 0), and what b has above count moves to a; else nothing.
//     take    admitted = a + use + carried <= count, where carried is 0 for fixed_window, and else
//             floor(b * (start(now) + period - now) / period). If so, a = a + use.
//     refund  Book -use at time stamp_us.
//   3 keep    {start(now), a, b, depth} until start(now) + period * (max(ceil(a / count), 1) + 1).
//
// Months. As fixed_window, but start(t) is the start of t's month in UTC, and counts are never
// capped or moved: one month later b = a and a = 0, and after that both are 0. The key is kept for
// 31 days after its month ends.
//
// sliding_log. One time for each token, oldest first.
//   1 load    If absent, and seed_age_us < period: seed_a times (now - seed_age_us). Then
//             now = max(now, newest), and times <= now - period go.
//   2 add     Append min(use, count) times `now`.
//     take    admitted = length + use <= count. If so, append `use` times `now`. If not, wait_us is
//             the (length + use - count)th oldest time + period - now, or period if there is none.
//     refund  Unless stamp_us <= now - period, remove up to `use` times within stamp_tolerance_us
//             of it, the nearest first, and of two that are as near the earlier.
//   3 keep    Until newest + period. The answer has a = length and b = now - newest, or 0 if empty.
//
// `peek` is `take` without its charge. Step 3 is done only if the call charged or refunded
// something, or brought a seed above zero that step 1 looked at; the key then lives `ttl_margin_us`
// longer than step 3 says, rounded up to a millisecond.
//
// With `keeps_use`, a bucket keeps -count in place of depth, so that its rate is known later. If a
// bucket has that mark and another rate, or a window has another depth above zero, it is first
// drained or rolled under its own terms. If it then holds more tokens than the call's terms allow,
// it stays in its own terms: `add` and `refund` are applied in those, without a seed, and `take`
// does not admit. A bucket then answers with depth, plus what the call's rate drains until the
// tokens fit, and a window with its counts from before step 2, cut to `count`.
//
// A `take` that is `with_next` is one step with the next call. If any of such a list does not
// admit, all of it are peeks, and those that admit are `held_back`.
//
// Before step 1, an absent key with a `variant` becomes a copy of variant_name(name, variant), if
// that is a log for a log, and otherwise if it has the call's depth, and for a bucket b = period,
// for a window at = start(at).
//
// To clear a key, the store keeps for `cleared_ttl_us` a key that is present and holds nothing,
// such as {0, 0, 1, 0}, so that a host that has not heard yet does not seed it again.
namespace headgate::limit {

constexpr int64_t ttl_margin_us = 1'000'000;
constexpr int64_t stamp_tolerance_us = 1'000'000;
constexpr int64_t cleared_ttl_us = 5'000'000;

/// A rule and a key, the same on every host, and of no use to who reads it.
using Name = std::array<uint8_t, 16>;

/// Keys fail in 64 groups, so that one shard can be down while others answer.
constexpr unsigned group_count = 64;
constexpr unsigned group_of(const Name& name) { return name[0] % group_count; }

/// From a key's name under variant zero to its name under `variant`, and back. The group stays.
constexpr Name variant_name(Name name, uint32_t variant) {
  for (unsigned byte = 0; byte < 4; ++byte)
    name[8 + byte] ^= static_cast<uint8_t>(variant >> 8 * byte);
  return name;
}

/// The most calls that are one step.
constexpr size_t max_joined_calls = 16;

/// A limit in the store's units. For windows and logs: N, the period in microseconds, and N again.
/// In a bucket a token is `period` units, `count` units drain each microsecond, and `depth` fit.
struct Terms {
  double count = 1;
  double period = 1;
  double depth = 1;

  bool operator==(const Terms&) const = default;
};

struct Call {
  enum class Op : uint8_t { add, take, peek, refund };

  Name name{};
  Op op = Op::add;
  base::Algorithm algorithm = base::Algorithm::token_bucket;
  bool monthly = false;
  bool keeps_use = false;
  bool reseed = false;
  bool with_next = false;
  uint32_t variant = 0;  ///< Only while the key may be new to the store.
  Terms terms;
  int64_t use = 0;  ///< Tokens. Only an `add` may have none, or fewer.
  int64_t age_us = 0;
  int64_t earlier_use = 0;  ///< Only for windows.
  int64_t earlier_age_us = 0;
  int64_t stamp_us = 0;  ///< For `refund`: when the charge was made.
  double seed_a = 0;     ///< What the store last told this host. Mostly zero.
  double seed_b = 0;
  int64_t seed_age_us = 0;  ///< May be below zero for a window.

  /// The host's own notes, which the transport hands back with the answer and does not send.
  struct Origin {
    uint64_t hash = 0;
    int64_t made_ns = 0;
    uint32_t serial = 0;
    uint16_t quota = 0;
    uint16_t worker = 0;
    bool exact = false;
  } origin;
};

/// The key's numbers after step 2.
struct Answer {
  int64_t now_us = 0;  ///< As step 1 left it.
  double a = 0;
  double b = 0;            ///< Not read for buckets.
  int64_t wait_us = 0;     ///< Only for a sliding_log that does not admit.
  bool admitted = false;   ///< Only for `take` and `peek`.
  bool held_back = false;  ///< A `take` that admits, but charged nothing since its list did not.
};

/// An answer that left a `global` key spent, or freed one, as one host passes it on to the others.
struct Notice {
  Name name{};
  int64_t now_us = 0;
  int64_t until_us = 0;  ///< When the key admits again. Zero withdraws an earlier notice.
  double a = 0;
  double b = 0;
  Terms terms;
};

}  // namespace headgate::limit
