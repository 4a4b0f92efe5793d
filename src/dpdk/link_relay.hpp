#pragma once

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
  /// What a port gets to negotiate a link, at the start and after it was held down.
  static constexpr base::Duration settle_time = std::chrono::seconds(10);

  explicit LinkRelay(base::Instant start)
      : excused_until_{start + settle_time, start + settle_time} {}

  /// `has_link` is by side. Returns the port that should be down from now on.
  std::optional<net::Side> update(std::array<bool, 2> has_link, base::Instant now) {
    if (held_) {
      if (!has_link[index(opposite(*held_))]) return held_;
      excused_until_[index(*held_)] = now + settle_time;
      return held_ = std::nullopt;
    }
    for (const net::Side side : {net::Side::outside, net::Side::inside}) {
      if (has_link[index(side)]) {
        excused_until_[index(side)] = now;
      } else if (now >= excused_until_[index(side)] && has_link[index(opposite(side))]) {
        held_ = opposite(side);
      }
    }
    return held_;
  }

 private:
  static size_t index(net::Side side) { return static_cast<size_t>(side); }

  std::array<base::Instant, 2> excused_until_;
  std::optional<net::Side> held_;
};

}  // namespace headgate::dpdk
