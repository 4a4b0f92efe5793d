#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "headgate/config/config.hpp"

namespace headgate::redis {

struct Finding {
  enum class Level : uint8_t { ok, warning, error };
  Level level = Level::ok;
  std::string text;    ///< What was seen, in one printable line without secrets.
  std::string remedy;  ///< Empty when ok.
};

/// What the rules ask of Redis, beyond counting.
struct Demands {
  base::Duration longest_quota{};  ///< The longest period of a shared limit.
  bool global_bans = false;
};

Demands demands_of(const config::Config& config);

/// Connects as the sync thread would, and checks that each shard answers, runs the scripts and
/// takes writes under the prefix. Gives at least one finding, waits about `timeout` for each server
/// that is silent, does not throw, and does not count as a host of the fleet.
std::vector<Finding> probe(const config::Redis& settings, const Demands& demands = {});

}  // namespace headgate::redis
