#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <limits>

#include "headgate/limit/fleet.hpp"
#include "headgate/limit/quota.hpp"

// What a host knows of the keys that it shares with the fleet, and of the store.
namespace headgate::limit {

/// The requests that a host may always admit unconfirmed. A burst that hits H hosts at once
/// overshoots by at most H × min(burst, max(this, burst / H)), plus the refill meanwhile.
constexpr int64_t least_share = 100;

/// Tokens that the store has not confirmed, and the time to which they are charged.
struct Use {
  int64_t tokens = 0;
  int64_t since_ns = 0;

  /// Leaves out time in which the rate has more than refilled these tokens, which must not pay for
  /// later ones. So one lump, however late, fills a bucket as its parts did.
  void skip_idle_time(const Quota& quota, int64_t now_ns) {
    const Wide refill_ns = Wide{std::max<int64_t>(tokens, 0)} * quota.token_ns;
    if (refill_ns < now_ns - since_ns) since_ns = now_ns - static_cast<int64_t>(refill_ns);
  }

  bool operator==(const Use&) const = default;
};

/// How soon a key should be reconciled: `quiet` in the next sweep, `urgent` at once, and the others
/// in the next interval.
enum class Need : uint8_t { none, quiet, far, near, urgent };

/// The tokens that a key must have left for a report of `unsent` ones to wait. Then the use that
/// waits on all hosts together is at most an eighth of what is left, and a small limit never waits.
inline int64_t quiet_margin(const Quota& quota, int64_t unsent, uint32_t hosts) {
  if (unsent >> 40 != 0) return int64_t{1} << 61;  // More than any limit.
  return unsent * 8 * hosts + least_share * static_cast<int64_t>(quota.spec.cost);
}

/// The part that every shared key has, in one cache line. The entry's lock guards it.
struct alignas(64) Share {
  State confirmed = 0;  ///< The fleet's state, as last heard.
  Name name{};
  Use pending;
  uint32_t slot = 0;     ///< Of its entry.
  uint32_t detail = 0;   ///< The index of its ShareDetail, or zero.
  uint32_t heard = 0;    ///< When the store last answered, in steps of 17 ms. Zero: never.
  uint16_t divisor = 1;  ///< The entry's state is measured in the rate divided by this.
  uint8_t epoch = 0;     ///< Differs from the store's when that may lack `confirmed`.
  Need need : 3 = Need::none;
  bool named : 1 = false;
  bool curious : 1 = false;  ///< Wants the fleet's state even with no use to report.
  bool rebase : 1 = false;   ///< The entry's state must be made anew from `confirmed`.

  void mark_heard(int64_t now_ns) { heard = std::max(static_cast<uint32_t>(now_ns >> 24), 1U); }
  [[nodiscard]] bool heard_within(int64_t span_ns, int64_t now_ns) const {
    const auto steps = static_cast<int32_t>(static_cast<uint32_t>(now_ns >> 24) - heard);
    return heard != 0 && steps >= -1 && steps <= span_ns >> 24;
  }

  bool operator==(const Share&) const = default;
};
static_assert(sizeof(Share) == 64);

/// The rest, which a key has only while some of it is not zero.
struct ShareDetail {
  Use earlier;  ///< Pending too, from the window before.
  Use in_flight;
  int64_t spent_until_ns = 0;  ///< An exact key: when the store said that it admits `spent_cost`.
  int64_t trusted_until_ns = 0;
  int64_t logged_ns = 0;  ///< An exact log: the newest time in the store, and how many it holds.
  uint32_t logged = 0;
  uint32_t spent_cost = 0;
  uint32_t on_cores = 0;
  uint32_t serial = 0;  ///< Of the call in flight, or zero.

  bool operator==(const ShareDetail&) const = default;
};

/// Whether a time from the store is safe to work with.
constexpr bool is_store_time(int64_t store_us) {
  return store_us > 0 && store_us <= std::numeric_limits<int64_t>::max() / 2000;
}

/// What workers need to know of the store. Only the fleet's thread writes it.
struct StoreStatus {
  static constexpr int64_t unknown = std::numeric_limits<int64_t>::min();

  std::atomic<uint64_t> down{0};
  std::atomic<uint32_t> hosts{1};
  std::atomic<uint8_t> epoch{1};  ///< Changes when the store loses its keys. Never zero.
  std::atomic<base::OnFailure> on_failure{base::OnFailure::local};
  std::atomic<int64_t> timeout_ns{Fleet::Settings{}.timeout.count()};
  /// From monotonic time to each group's clock.
  std::array<std::atomic<int64_t>, group_count> offset_ns;

  [[nodiscard]] bool is_down(const Name& name) const {
    return (down.load(std::memory_order_relaxed) >> group_of(name) & 1) != 0;
  }
  [[nodiscard]] int64_t offset_for(const Name& name, base::Now now) const {
    const int64_t known = offset_ns[group_of(name)].load(std::memory_order_relaxed);
    return known == unknown ? now.unix_offset.count() : known;
  }
};

}  // namespace headgate::limit
