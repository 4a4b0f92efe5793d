#include <fmt/core.h>

#include <vector>

#include "commands.hpp"
#include "headgate/bpf/hooks.hpp"
#include "headgate/config/load.hpp"
#include "headgate/dpdk/interface.hpp"
#include "headgate/dpdk/interface_claim.hpp"
#include "kernel_hooks.hpp"

namespace headgate::cli {
namespace {

int detach_hooks(const Arguments& arguments) {
  const config::Config config = config::load_file(arguments.get("--config"));
  main::require_way_in(config);
  // A guard leaves nothing behind, but a bridge may have had its interfaces before.
  std::vector<config::Port> ports;
  ports.reserve(config.guard.size());
  for (const std::string& name : config.guard) ports.push_back({.name = name});
  if (config.ports) ports = {config.ports->outside, config.ports->inside};
  if (ports.empty()) fmt::print("{} names no ports, so nothing is attached\n", config.file);
  // All are claimed before any is changed.
  std::vector<std::pair<dpdk::Interface, base::Descriptor>> claimed;
  for (const config::Port& port : ports) {
    auto interface = dpdk::is_interface(port) ? dpdk::Interface::find(port.name) : std::nullopt;
    if (interface) {
      base::Descriptor claim = dpdk::claim(*interface);
      claimed.emplace_back(std::move(*interface), std::move(claim));
    } else {
      fmt::print("{}: not an interface of this host, so nothing is attached\n", port.name);
    }
  }
  for (const auto& [interface, claim] : claimed) {
    const bpf::Hooks hooks(interface.name(), interface.index());
    if (!hooks.any_attached()) {
      fmt::print("{}: nothing of Headgate's is attached\n", interface.name());
      continue;
    }
    hooks.detach_all();
    fmt::print("{}: detached{}\n", interface.name(),
               interface.set_promiscuous(false) == 0 ? "" : ", but still promiscuous");
  }
  return 0;
}

}  // namespace

Command detach_command() {
  return {
      .name = "detach",
      .summary =
          "Remove the bypass and all else that Headgate attached. No frame crosses afterwards",
      .examples = {"sudo headgate detach -c /etc/headgate/headgate.yaml"},
      .options = {config_option()},
      .run = detach_hooks,
  };
}

}  // namespace headgate::cli
