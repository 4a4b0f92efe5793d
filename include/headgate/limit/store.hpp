#pragma once

#include <array>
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
//   3 keep    {start(now), a, b, depth} until start(now) + period * (max(ceil(a / count), 1) + s),
//             where s is 1 for sliding_window and else 0.
//
// sliding_log. One time for each token, oldest first.
//   1 load    If absent, and seed_age_us < period: seed_a times (now - seed_age_us). Then
//             now = max(now, newest), and times <= now - period go.
//   2 add     Append min(use, count) times `now`.
//     take    admitted = length + use <= count. If so, append `use` times `now`. If not, wait_us is
//             the (length + use - count)th oldest time + period - now, or period if there is none.
//     refund  Remove up to `use` times that equal stamp_us.
//   3 keep    Until newest + period. The answer has a = length and b = now - newest, or 0 if empty.
//
// `peek` is `take` without its charge. Step 3 is done only if the call charged or refunded
// something, or brought a seed above zero that step 1 looked at; the key then lives `ttl_margin_us`
// longer than step 3 says, rounded up to a millisecond.
//
// To clear a key, the store keeps for `cleared_ttl_us` a key that is present and holds nothing,
// such as {0, 0, 1, 0}, so that a host that has not heard yet does not seed it again.
namespace headgate::limit {

constexpr int64_t ttl_margin_us = 1'000'000;
constexpr int64_t cleared_ttl_us = 5'000'000;

/// A rule and a key, the same on every host, and of no use to who reads it.
using Name = std::array<uint8_t, 16>;

/// Keys fail in 64 groups, so that one shard can be down while others answer.
constexpr unsigned group_count = 64;
constexpr unsigned group_of(const Name& name) { return name[0] % group_count; }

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
  bool reseed = false;
  Terms terms;
  int64_t use = 0;  ///< Tokens. Only an `add` may have none, or fewer.
  int64_t age_us = 0;
  int64_t earlier_use = 0;  ///< Only for windows.
  int64_t earlier_age_us = 0;
  int64_t stamp_us = 0;  ///< For `refund`: the `now_us` of the answer to its `take`.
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
  double b = 0;           ///< Not read for buckets.
  int64_t wait_us = 0;    ///< Only for a sliding_log that does not admit.
  bool admitted = false;  ///< Only for `take` and `peek`.
};

/// An answer that left a `global` key spent, as one host passes it on to the others.
struct Notice {
  Name name{};
  int64_t now_us = 0;
  int64_t until_us = 0;  ///< When the key admits again. Zero withdraws an earlier notice.
  double a = 0;
  double b = 0;
  Terms terms;
};

}  // namespace headgate::limit
