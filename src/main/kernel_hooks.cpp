#include "kernel_hooks.hpp"

#include <fmt/core.h>

#include "guard.hpp"
#include "headgate/base/error.hpp"
#include "headgate/dpdk/interface.hpp"
#include "headgate/dpdk/interface_claim.hpp"

namespace headgate::main {
namespace {

bool is_xdp(const config::Port& port) { return port.kind == config::Port::Kind::af_xdp; }

bool has_bypass(const config::Ports& ports) {
  return ports.on_exit == config::Ports::OnExit::bypass && is_xdp(ports.outside) &&
         is_xdp(ports.inside);
}

void check_hooks(const config::Port& port, const char* topic,
                 std::vector<base::Finding>& findings) {
  using enum base::Finding::Level;
  const auto interface = is_xdp(port) ? dpdk::Interface::find(port.name) : std::nullopt;
  if (!interface) return;
  const bpf::Hooks hooks(interface->name(), interface->index());
  if (const auto foreign = hooks.in_the_way()) {
    findings.push_back({error, topic, foreign->text, foreign->remedy});
  } else if (const auto hidden = hooks.overshadowed()) {
    findings.push_back({warning, topic, hidden->text, hidden->remedy});
  } else {
    findings.push_back({ok, topic, fmt::format("no other program has a hook on {}", port.name)});
  }
}

}  // namespace

void require_way_in(const config::Config& config) {
  if (config.ports || config.decide || !config.guard.empty()) return;
  throw base::BadInput(
      fmt::format("{}: ports: missing; add ports: {{outside: {{interface: NAME}}, inside: "
                  "{{interface: NAME}}}}, or decide: {{http: unix:/PATH}} for a terminator to ask",
                  config.file));
}

std::vector<base::Finding> check_ports(const config::Config& config, bool force) {
  using enum base::Finding::Level;
  require_way_in(config);
  if (!config.guard.empty()) return check_guard(config);
  if (!config.ports) return {{ok, "ports", "none are used, so `run` needs no root"}};
  const config::Ports& ports = *config.ports;
  std::vector<base::Finding> findings = dpdk::check_host(config, force);
  check_hooks(ports.outside, "ports.outside", findings);
  check_hooks(ports.inside, "ports.inside", findings);
  if (has_bypass(ports)) {
    findings.push_back({ok, "ports.on_exit", "frames cross unlimited while no process runs"});
  } else if (ports.on_exit == config::Ports::OnExit::block) {
    findings.push_back({ok, "ports.on_exit", "nothing crosses while no process runs"});
  } else {
    findings.push_back({advice, "ports.on_exit",
                        "nothing crosses while no process runs: the bypass needs two af_xdp ports",
                        "use a bypass NIC, or a second path that takes over"});
  }
  return findings;
}

KernelHooks::KernelHooks(const config::Ports& ports) {
  const std::array named{&ports.outside, &ports.inside};
  std::array<int, 2> indexes{};
  for (size_t i = 0; i < 2; ++i) {
    const auto interface =
        dpdk::is_interface(*named[i]) ? dpdk::Interface::find(named[i]->name) : std::nullopt;
    if (!interface) continue;
    indexes[i] = interface->index();
    ends_[i].claim = dpdk::claim(*interface);
    ends_[i].hooks.emplace(interface->name(), interface->index());
    if (is_xdp(*named[i])) ends_[i].filter.emplace(static_cast<net::Side>(i));
  }
  for (size_t i = 0; i < 2; ++i) {
    if (ends_[i].filter) {
      ends_[i].hooks->attach_tc(bpf::load_bypass(has_bypass(ports) ? indexes[1 - i] : 0));
    } else if (ends_[i].hooks) {
      // A bypass from an earlier run would carry a copy of every frame around the packet socket.
      ends_[i].hooks->detach_all();
    }
  }
}

std::string KernelHooks::placeholder_path() {
  if (!placeholder_) placeholder_ = bpf::placeholder_file();
  return fmt::format("/proc/self/fd/{}", placeholder_.get());
}

void KernelHooks::make_room(net::Side side) {
  ends_[static_cast<size_t>(side)].hooks->detach_xdp();
}

void KernelHooks::adopt(net::Side side, std::span<const int> sockets) {
  End& end = ends_[static_cast<size_t>(side)];
  end.filter->set_sockets(sockets);
  end.hooks->attach_xdp(end.filter->program());
}

void KernelHooks::lease_until(base::Instant end) const {
  for (const End& each : ends_) {
    if (each.filter) each.filter->lease_until(end);
  }
}

}  // namespace headgate::main
