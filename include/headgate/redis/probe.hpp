#pragma once

#include <vector>

#include "headgate/base/finding.hpp"
#include "headgate/config/config.hpp"

namespace headgate::redis {

/// What the rules ask of Redis, beyond counting.
struct Demands {
  base::Duration longest_quota{};  ///< The longest period of a shared limit.
  bool global_bans = false;
};

Demands demands_of(const config::Config& config);

/// Connects as the sync thread would, and checks that each shard answers, runs the scripts and
/// takes writes under the prefix. Gives at least one finding, waits about `timeout` for each server
/// that is silent, does not throw, and does not count as a host of the fleet.
std::vector<base::Finding> probe(const config::Redis& settings, const Demands& demands = {});

}  // namespace headgate::redis
