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

/// Connects as the sync thread would, and checks that Redis answers, runs scripts, takes writes
/// under the prefix and holds a layout that this release reads. Gives at least one finding, takes a
/// few times `timeout` at most, does not throw, and does not count as a host of the fleet.
std::vector<Finding> probe(const config::Redis& settings);

}  // namespace headgate::redis
