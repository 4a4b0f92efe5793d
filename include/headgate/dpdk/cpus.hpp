#pragma once

#include <vector>

#include "headgate/config/config.hpp"

namespace headgate::dpdk {

/// The CPU of each worker: those listed, or else the last that this process may use.
/// Throws base::Failure for one that it cannot run on.
std::vector<unsigned> worker_cpus(const config::Config& config);

/// Keeps the calling thread, and those that it starts later, off these CPUs if there are others.
void avoid_cpus(const std::vector<unsigned>& cpus);

}  // namespace headgate::dpdk
