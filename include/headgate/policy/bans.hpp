#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "headgate/base/address.hpp"
#include "headgate/base/time.hpp"

namespace headgate::policy {

/// The most prefixes that can be banned. As many can be exempted.
constexpr size_t max_bans = 1'000'000;

/// Where a ban or an exemption holds.
enum class Reach : uint8_t { this_host, everywhere };

/// A ban or a timed exemption that is in force.
struct Ban {
  base::Prefix prefix;
  base::Instant until = base::never;
  std::string rule;  ///< Empty for an operator's.
  Reach reach = Reach::this_host;
};

/// What a mirror of the blocked sources must do to catch up. A source is dropped if it is in
/// `deny`, or else if it is in a ban that has not ended, and neither in `spared` nor exempted.
struct BlockChanges {
  struct Change {
    base::Prefix prefix;
    base::Instant until;   ///< On the monotonic clock.
    bool removed = false;  ///< It was lifted, or it ended.
  };

  bool lists_changed = false;        ///< The next three replace the mirror's.
  std::vector<base::Prefix> deny;    ///< `deny` and `deny_files`, in order and disjoint.
  std::vector<base::Prefix> spared;  ///< `exempt` and `trusted_proxies`.
  std::vector<base::Prefix> balancers;

  bool start_over = false;         ///< Forget the next two first: they are then complete.
  std::vector<Change> bans;        ///< In the order in which they happened.
  std::vector<Change> exemptions;  ///< Likewise.
};

}  // namespace headgate::policy
