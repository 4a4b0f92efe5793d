#pragma once

#include <optional>
#include <vector>

#include "headgate/bpf/drops.hpp"
#include "headgate/decide/stats.hpp"
#include "headgate/dpdk/dataplane.hpp"
#include "headgate/engine/stats.hpp"

namespace headgate::control {

/// The dataplane's figures as plain values, so that this part runs and is tested without DPDK.
struct WireReport {
  dpdk::PortReport outside;
  dpdk::PortReport inside;
  std::vector<dpdk::WorkerReport> workers;
  std::vector<const engine::Stats*> engines;
  dpdk::BufferReport buffers;
  bpf::Drops xdp_drops;
  bool has_bridge = true;
  std::optional<decide::Stats> decide;
};

}  // namespace headgate::control
