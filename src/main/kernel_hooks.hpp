#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "headgate/base/descriptor.hpp"
#include "headgate/bpf/hooks.hpp"
#include "headgate/bpf/xdp_filter.hpp"
#include "headgate/config/config.hpp"
#include "headgate/dpdk/checks.hpp"
#include "headgate/dpdk/xdp_hooks.hpp"

namespace headgate::main {

/// Throws base::BadInput if the file has neither `ports` nor `decide`.
void require_way_in(const config::Config& config);

/// What dpdk::check_host() finds, and what concerns the hooks and the bypass.
std::vector<base::Finding> check_ports(const config::Config& config, bool force);

/// The BPF programs around the ports. They stay attached when it is destroyed.
class KernelHooks final : public dpdk::XdpHooks {
 public:
  /// Claims the interfaces, and sets what the AF_XDP ones do with frames that no worker takes.
  explicit KernelHooks(const config::Ports& ports);

  std::string placeholder_path() override;
  void make_room(net::Side side) override;
  void adopt(net::Side side, std::span<const int> sockets) override;

  /// From any thread.
  void lease_until(base::Instant end) const;
  /// The one that drops sources. Null unless the outside port is AF_XDP.
  bpf::XdpFilter* outside_filter() { return ends_[0].filter ? &*ends_[0].filter : nullptr; }

 private:
  struct End {
    base::Descriptor claim;
    std::optional<bpf::Hooks> hooks;
    std::optional<bpf::XdpFilter> filter;
  };

  std::array<End, 2> ends_;
  base::Descriptor placeholder_;
};

}  // namespace headgate::main
