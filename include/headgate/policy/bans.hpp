#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "headgate/base/address.hpp"
#include "headgate/base/time.hpp"

namespace headgate::policy {

constexpr size_t max_bans = 1'000'000;

struct Ban {
  base::Prefix prefix;
  base::Instant until = base::never;
  std::string rule;  ///< Empty for an operator's ban.
};

/// What a mirror of the blocked sources must do to catch up. A source is dropped if it is in
/// `deny`, or else if it is in a ban that has not ended and is not in `spared`.
struct BlockChanges {
  struct Change {
    base::Prefix prefix;
    base::Instant until;   ///< On the monotonic clock.
    bool removed = false;  ///< It was lifted, or it ended.
  };

  bool lists_changed = false;  ///< The next two replace the mirror's.
  std::vector<base::Prefix> deny;
  std::vector<base::Prefix> spared;  ///< `exempt` and `trusted_proxies`.

  bool start_over = false;   ///< Forget every ban first: `bans` is then all of them.
  std::vector<Change> bans;  ///< In order.
};

}  // namespace headgate::policy
