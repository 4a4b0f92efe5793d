#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <optional>

#include "headgate/base/time.hpp"
#include "headgate/net/frame.hpp"

namespace headgate::dpdk {

/// Decides which port to hold down, so that the neighbour on one side learns of a link lost on the
/// other, as it would from a plain cable.
class LinkRelay {
 public:
  /// What a port gets to negotiate a link, at the start and after it was held down. The time
  /// doubles whenever it runs out, or two slow ports would hold each other down in turn for ever.
  static constexpr base::Duration first_settle_time = std::chrono::seconds(10);
  static constexpr base::Duration longest_settle_time = std::chrono::seconds(160);

  explicit LinkRelay(base::Instant start)
      : negotiating_until_{start + first_settle_time, start + first_settle_time} {}

  /// `has_link` is by side. Returns the port that should be down from now on.
  std::optional<net::Side> update(std::array<bool, 2> has_link, base::Instant now) {
    if (held_) {
      if (!has_link[index(opposite(*held_))]) return held_;
      negotiating_until_[index(*held_)] = now + settle_time_;
      return held_ = std::nullopt;
    }
    for (const net::Side side : {net::Side::outside, net::Side::inside}) {
      std::optional<base::Instant>& deadline = negotiating_until_[index(side)];
      if (has_link[index(side)]) {
        deadline.reset();
      } else if (now >= deadline.value_or(now) && has_link[index(opposite(side))]) {
        if (deadline) settle_time_ = std::min(2 * settle_time_, longest_settle_time);
        deadline.reset();
        held_ = opposite(side);
      }
    }
    return held_;
  }

 private:
  static size_t index(net::Side side) { return static_cast<size_t>(side); }

  std::array<std::optional<base::Instant>, 2> negotiating_until_;
  base::Duration settle_time_ = first_settle_time;
  std::optional<net::Side> held_;
};

}  // namespace headgate::dpdk
