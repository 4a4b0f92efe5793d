#pragma once

#include <vector>

#include "headgate/base/finding.hpp"
#include "headgate/config/config.hpp"

namespace headgate::dpdk {

/// Holds this host against a file that has `ports`. Changes nothing and needs no privilege.
/// With `force`, the host's own addresses on a port are a warning and not an error.
std::vector<base::Finding> check_host(const config::Config& config, bool force);

}  // namespace headgate::dpdk
