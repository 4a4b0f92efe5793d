#pragma once

#include <vector>

#include "headgate/bpf/xdp_filter.hpp"
#include "headgate/bpf/xdp_link.hpp"
#include "headgate/dpdk/checks.hpp"
#include "headgate/policy/policy.hpp"

namespace headgate::main {

std::vector<base::Finding> check_guard(const config::Config& config);

/// `ports.guard`: XDP drops denied and banned sources, and the host keeps its interfaces. Nothing
/// is dropped once the process has ended, or has stood still for a few seconds.
class Guard {
 public:
  /// Throws base::Failure.
  Guard(const config::Config& config, policy::Policy& policy);

  /// At least once a second and after each change of the bans, from one thread at a time.
  void tick();
  /// From any thread.
  [[nodiscard]] bpf::Drops drops() const { return filter_.drops(); }

 private:
  policy::Policy& policy_;
  bpf::XdpFilter filter_;
  std::vector<base::Descriptor> claims_;
  std::vector<bpf::XdpLink> links_;
};

}  // namespace headgate::main
