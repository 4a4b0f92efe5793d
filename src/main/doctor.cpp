#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "commands.hpp"
#include "headgate/bpf/hooks.hpp"
#include "headgate/config/load.hpp"
#include "headgate/dpdk/interface.hpp"
#include "headgate/redis/probe.hpp"
#include "kernel_hooks.hpp"

namespace headgate::cli {
namespace {

/// Only for `doctor`: `run` sets the mode itself.
void check_promiscuous(const config::Port& port, const char* topic,
                       std::vector<base::Finding>& findings) {
  const auto interface =
      port.kind == config::Port::Kind::af_xdp ? dpdk::Interface::find(port.name) : std::nullopt;
  if (!interface || interface->is_promiscuous() ||
      !bpf::Hooks(interface->name(), interface->index()).any_attached()) {
    return;
  }
  findings.push_back(
      {base::Finding::Level::warning, topic,
       fmt::format("{} is not promiscuous, so neither Headgate nor its bypass gets unicast frames",
                   port.name),
       fmt::format("run `ip link set {} promisc on`", port.name)});
}

int examine_host(const Arguments& arguments) {
  const config::Config config = config::load_file(arguments.get("--config"));
  std::vector<base::Finding> findings = main::check_ports(config, arguments.has("--force"));
  if (config.ports) {
    check_promiscuous(config.ports->outside, "ports.outside", findings);
    check_promiscuous(config.ports->inside, "ports.inside", findings);
  }
  if (config.redis) {
    std::ranges::move(redis::probe(*config.redis, redis::demands_of(config)),
                      std::back_inserter(findings));
  }

  constexpr std::array labels{"ok", "advice", "warning", "error"};  // As in base::Finding.
  for (const base::Finding& finding : findings) {
    fmt::print("{:8} {}: {}\n", labels.at(static_cast<size_t>(finding.level)), finding.topic,
               finding.text);
    if (!finding.remedy.empty()) fmt::print("{:8} to mend: {}\n", "", finding.remedy);
  }
  const auto errors =
      std::ranges::count(findings, base::Finding::Level::error, &base::Finding::level);
  return errors == 0 ? 0 : 1;
}

}  // namespace

Command doctor_command() {
  return {
      .name = "doctor",
      .summary = "Check this host against a file, and say how to mend each finding",
      .examples = {"sudo headgate doctor -c /etc/headgate/headgate.yaml"},
      .options = {config_option(),
                  {"--force", Option::Kind::flag, "", "Judge the host as `run --force` would"}},
      .run = examine_host,
  };
}

}  // namespace headgate::cli
