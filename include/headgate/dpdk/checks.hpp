#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "headgate/config/config.hpp"

namespace headgate::dpdk {

struct Finding {
  enum class Level : uint8_t {
    ok,
    advice,   ///< It works, and could work faster.
    warning,  ///< It starts, but some traffic may suffer.
    error,    ///< It will not start.
  };
  Level level = Level::ok;
  std::string topic;   ///< A key of the file, or a word such as "privileges".
  std::string text;    ///< What was seen, in one line.
  std::string remedy;  ///< Empty when ok.
};

/// Holds this host against a file that has `ports`. Changes nothing and needs no privilege.
/// With `force`, the host's own addresses on a port are a warning and not an error.
std::vector<Finding> check_host(const config::Config& config, bool force);

}  // namespace headgate::dpdk
