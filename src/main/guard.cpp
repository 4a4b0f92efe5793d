#include "guard.hpp"

#include <spdlog/spdlog.h>

#include "headgate/base/error.hpp"
#include "headgate/bpf/hooks.hpp"
#include "headgate/dpdk/interface.hpp"
#include "headgate/dpdk/interface_claim.hpp"

namespace headgate::main {
namespace {

constexpr auto guard_lease = std::chrono::seconds(3);

base::Finding check_guarded(const std::string& name) {
  using enum base::Finding::Level;
  const auto interface = dpdk::Interface::find(name);
  if (!interface) {
    return {error, "ports.guard", fmt::format("{} is not an interface of this host", name),
            "choose from those that `ip link` lists"};
  }
  if (!interface->is_ethernet()) {
    return {error, "ports.guard", fmt::format("{} does not carry Ethernet frames", name),
            "name the interface on which clients' frames arrive"};
  }
  if (bpf::Hooks(name, interface->index()).any_attached()) {
    return {warning, "ports.guard", fmt::format("Headgate is already attached to {}", name),
            "stop the one that runs, or remove what a bridge left with `headgate detach`"};
  }
  return {ok, "ports.guard", fmt::format("{} keeps its addresses, and gets only a filter", name)};
}

bpf::XdpFilter checked_filter(const config::Config& config) {
  for (const base::Finding& finding : check_guard(config)) {
    if (finding.level == base::Finding::Level::ok) continue;
    throw base::Failure(
        fmt::format("{}: {}: {}; {}", config.file, finding.topic, finding.text, finding.remedy));
  }
  return bpf::XdpFilter::for_guard();
}

}  // namespace

std::vector<base::Finding> check_guard(const config::Config& config) {
  std::vector<base::Finding> findings;
  findings.reserve(config.guard.size());
  for (const std::string& name : config.guard) findings.push_back(check_guarded(name));
  return findings;
}

Guard::Guard(const config::Config& config, policy::Policy& policy)
    : policy_(policy), filter_(checked_filter(config)) {
  for (const std::string& name : config.guard) {
    const auto interface = dpdk::Interface::find(name);
    if (!interface) throw base::Failure(fmt::format("ports.guard: {} has gone", name));
    claims_.push_back(dpdk::claim(*interface));
    links_.emplace_back(filter_.program(), name, interface->index());
    spdlog::info("guarding {} with XDP {}", name,
                 links_.back().is_in_driver() ? "in its driver" : "in the kernel's generic mode");
  }
}

void Guard::tick() {
  filter_.apply(policy_.access().take_changes());
  filter_.lease_until(base::read_clocks().mono + guard_lease);
}

}  // namespace headgate::main
