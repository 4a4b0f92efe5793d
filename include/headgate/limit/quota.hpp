#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string_view>

#include "headgate/base/limit_kinds.hpp"
#include "headgate/base/time.hpp"
#include "headgate/limit/entry.hpp"
#include "headgate/limit/store.hpp"

namespace headgate::limit {

/// One rule's limit, or that of one of its plans.
struct Spec {
  uint64_t rule = 0;  ///< Stays the same across reloads while the rule keeps its counts.
  base::Algorithm algorithm = base::Algorithm::token_bucket;
  base::Scope scope = base::Scope::local;  ///< Give `local` where there is no Redis.
  bool open = false;  ///< At most `count` at a time, until released. Always local; no algorithm.
  /// A fixed window over the UTC calendar month, whatever `algorithm` and `period` say. Its count
  /// is a bill: no excess moves to the next month, and a lowered limit forgives nothing.
  bool monthly = false;
  /// A key that comes from a larger limit is refused until its use fits this one. Otherwise the
  /// excess is forgiven, which a client that can switch between the two would turn into a refill.
  bool keeps_use = false;
  /// Tells apart the limits of one rule and key: see variant_hash(). A key that is new under a
  /// variant takes over its counts under variant zero, if those have the same algorithm and period.
  uint32_t variant = 0;
  uint64_t count = 1;  ///< At least 1.
  base::Duration period = std::chrono::seconds(1);
  uint64_t burst = 0;  ///< For token_bucket. Zero stands for `count`.
  uint64_t queue = 0;  ///< For leaky_bucket, in requests of `cost`.
  base::Duration max_delay = std::chrono::seconds(5);
  uint64_t cost = 1;  ///< What a request usually takes. A key with less than that left is refusing.

  friend auto operator<=>(const Spec&, const Spec&) = default;
};

enum class Kind : uint8_t { token, leaky, fixed, sliding, month, log, open };
constexpr bool is_window(Kind kind) { return kind >= Kind::fixed && kind <= Kind::month; }

/// A limit as the arithmetic needs it. In a bucket a token is `period_ns` units, and `count` units
/// drain each nanosecond, so nothing is ever rounded.
struct Rate {
  Wide depth =
      0;  ///< Buckets: the units it holds. For leaky, those that may be ahead of a request.
  int64_t count = 1;
  int64_t period_ns = 1;
  int64_t capacity = 1;  ///< The tokens that a new key has.
  int32_t weight = 1;    ///< How often windows and logs count each use.
  Kind kind = Kind::token;
  bool keeps_debt = false;  ///< A window's excess moves to the next.
};

/// Made by Limiter::quota(), and valid as long as the host. Other parts need only `spec`.
struct Quota {
  Rate rate;
  int64_t lease_count = 0;   ///< `rate.count` and `rate.period_ns` for buckets that cores may draw
  int64_t lease_period = 0;  ///< from, and otherwise zero.
  uint16_t index = 0;
  bool plain = false;      ///< A local token bucket.
  bool global = false;     ///< Has that scope.
  uint32_t max_lease = 0;  ///< The most that a core draws at once.
  int64_t token_ns = 0;    ///< The time in which the rate gives one token, rounded up.
  int64_t quiet_ns = 0;    ///< How long the report of a key that is far from its limit may wait.
  Spec spec;               ///< With `burst` filled in and `scope` as it is in effect.
  Terms terms;
  const Quota* local = nullptr;  ///< The same limit with local scope.
  mutable Entry overflow{};      ///< Shared by the keys that found no room.
};

/// The first bytes of the SHA-256 of `text`, which must cover the rule's name, key, count and
/// algorithm, and the key's value. Does not allocate.
Name name_of(std::string_view text);

/// From a key's hash under variant zero to its hash under `variant`, and back.
constexpr uint64_t variant_hash(uint64_t hash, uint32_t variant) {
  return hash ^ variant * 0x9e37'79b9'7f4a'7c15;
}

/// Whose use is counted.
struct Key {
  /// Keyed, and over Spec::rule as well as the key's value. The same under every plan.
  uint64_t hash = 0;
  /// Needed for shared scopes. Called with `context`, during the call that was given this key, and
  /// only if the host does not know the name yet.
  Name (*name)(const void* context) = nullptr;
  const void* context = nullptr;
};

struct Outcome {
  enum class Status : uint8_t {
    admitted,
    refused,
    ask,  ///< Only the store can tell: see Core::ask(). Nothing was charged.
  };
  /// Where an admission was charged. A refusal from `overflow`, which other keys share, or from
  /// `outage`, is not the client's fault; other refusals have `nowhere`.
  enum class Source : uint8_t { nowhere, host, overflow, store, outage };

  /// Refused: the least time after which the same request passes, above zero. Admitted: how long a
  /// leaky bucket holds the request, and otherwise zero.
  base::Duration wait{};
  Status status = Status::admitted;
  Source source = Source::nowhere;
  uint32_t part = 0;  ///< For Source::store.

  [[nodiscard]] bool admitted() const { return status == Status::admitted; }
  [[nodiscard]] bool refused() const { return status == Status::refused; }
};

/// A key's position, for headers and for people.
struct Balance {
  uint64_t remaining = 0;  ///< Whole tokens.
  base::Duration reset{};  ///< Until the window ends, or until the bucket or log is as new.
  base::Duration wait{};   ///< Until a request of Spec::cost passes. Zero: now.
  bool known = false;      ///< The host has an entry for the key.
};

/// What a key has used, for billing.
struct Usage {
  Balance balance;
  uint64_t used = 0;  ///< In this window. For a bucket or log: what has not come back yet.
  std::optional<uint64_t> used_before;  ///< In the window before, if it counts by windows.
  const Quota* last_under =
      nullptr;  ///< By this host's own figures: the quota of its last request.
};

/// Finds a key's count again after the request is gone. It outlives reloads.
struct Charge {
  uint64_t hash = 0;
  uint32_t cost = 0;
  uint16_t quota = 0;
  bool overflow = false;

  Charge() = default;
  Charge(const Quota& of, const Key& key, uint32_t amount, const Outcome& outcome)
      : hash(key.hash),
        cost(amount),
        quota(of.index),
        overflow(outcome.source == Outcome::Source::overflow) {}
};
static_assert(sizeof(Charge) == 16);

}  // namespace headgate::limit
