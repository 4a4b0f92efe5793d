#include "port_checks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "headgate/dpdk/interface.hpp"
#include "pci_checks.hpp"
#include "sizes.hpp"

namespace headgate::dpdk {
namespace {

using enum base::Finding::Level;

/// Under XDP, Intel's drivers need a frame to fit one buffer of 3 KiB, with two tags and its CRC.
unsigned largest_xdp_mtu(const Interface& interface) {
  constexpr std::array intel{"igb", "ixgbe", "i40e", "ice"};
  constexpr unsigned intel_mtu = 3072 - ethernet_header_bytes - two_tags_bytes - 4;
  return std::ranges::count(intel, interface.driver()) != 0 ? intel_mtu - two_tags_bytes
                                                            : xdp_max_mtu;
}

void check_mtu(const Interface& interface, bool xdp, unsigned wanted, const Findings& findings) {
  const std::string& name = interface.name();
  const unsigned mtu = interface.mtu();
  const unsigned largest = largest_xdp_mtu(interface);
  if (xdp && (wanted > largest || mtu > largest + two_tags_bytes)) {
    findings.add(error,
                 fmt::format("af_xdp takes an MTU of at most {}, but {} has {} and dpdk.mtu is {}",
                             largest, name, mtu, wanted),
                 "lower the MTU, or use driver: af_packet or a pci port for jumbo frames");
  } else if (mtu < wanted) {
    findings.add(warning,
                 fmt::format("the MTU of {} is {}, below dpdk.mtu ({}), and is raised if it can be",
                             name, mtu, wanted),
                 fmt::format("run `ip link set {} mtu {}`, or lower dpdk.mtu", name,
                             wanted + two_tags_bytes));
  } else if (mtu > wanted + two_tags_bytes) {
    findings.add(
        warning,
        fmt::format("the MTU of {} is {}, above dpdk.mtu ({}), so the other port may not "
                    "take its longest frames",
                    name, mtu, wanted),
        fmt::format("set dpdk.mtu to {}, or run `ip link set {} mtu {}`", mtu, name, wanted));
  } else {
    findings.add(ok, fmt::format("the MTU of {} is {}", name, mtu));
  }
}

void check_queues(const Interface& interface, bool xdp, size_t workers, const Findings& findings) {
  const Interface::Queues queues = interface.queues();
  const std::string text =
      fmt::format("{} has {} receive queue{} for {} worker{}", interface.name(), queues.receive,
                  queues.receive == 1 ? "" : "s", workers, workers == 1 ? "" : "s");
  const std::string remedy = fmt::format("run `ethtool -L {} {}`", interface.name(),
                                         queues.combined ? fmt::format("combined {}", workers)
                                                         : fmt::format("rx {0} tx {0}", workers));
  if (!xdp) {
    if (workers == 1) return;
    findings.add(advice, "af_packet has one receive queue, which one of the workers reads for all",
                 "use driver: af_xdp to spread the reading");
  } else if (queues.under_xdp > xdp_max_queues) {
    findings.add(error, fmt::format("{}, and af_xdp reads {} at most", text, xdp_max_queues),
                 remedy);
  } else if (queues.receive > workers) {
    findings.add(advice, text + ", and each queue costs memory and polling time", remedy);
  } else if (queues.receive < workers) {
    findings.add(advice, text + ", so some workers wait for another to read their frames", remedy);
  } else {
    findings.add(ok, text);
  }
}

void check_offloads(const Interface& interface, bool xdp, const Findings& findings) {
  const Interface::Offloads offloads = interface.offloads();
  const size_t before = findings.all.size();
  const auto report = [&](base::Finding::Level level, const char* what, const char* harm,
                          const char* feature) {
    findings.add(level, fmt::format("{} is on for {}, and {}", what, interface.name(), harm),
                 fmt::format("run `ethtool -K {} {} off`", interface.name(), feature));
  };
  const char* const merges = "merges frames into ones too long to forward";
  if (offloads.lro) report(warning, "LRO", merges, "lro");
  // The kernel turns this off by itself under an XDP program.
  if (offloads.hardware_gro && !xdp) report(warning, "Hardware GRO", merges, "rx-gro-hw");
  // XDP runs before GRO, and the kernel cuts up again what it merged for the bypass.
  if (offloads.gro) {
    report(xdp ? advice : warning, "GRO", xdp ? "merges the frames that cross the bypass" : merges,
           "gro");
  }
  // A packet socket is told the tag. On veth the sender's setting decides, not this one.
  if (offloads.vlan_stripping && xdp && interface.driver() != "veth") {
    report(warning, "VLAN stripping", "takes the tags off frames before XDP sees them", "rxvlan");
  }
  if (findings.all.size() == before) {
    findings.add(ok, fmt::format("no offload of {} changes frames", interface.name()));
  }
}

/// A packet socket only gets a copy of each frame, and the host's own stack gets the frame.
void check_host_stack(const std::string& name, const Findings& findings) {
  const std::string setting = fmt::format("net/ipv6/conf/{}/disable_ipv6", name);
  int disabled = 1;
  std::ifstream("/proc/sys/" + setting) >> disabled;
  if (disabled != 0) return;
  findings.add(
      warning,
      fmt::format("a router advertisement that crosses {} can give this host an address", name),
      fmt::format("run `sysctl {}=1`", setting));
}

/// Headgate passes link loss on by taking the interface down, which not every NIC shows its peer.
void check_link_on_close(const Interface& interface, const Findings& findings) {
  constexpr const char* flag = "link-down-on-close";
  if (interface.private_flag(flag).value_or(true)) return;
  findings.add(warning,
               fmt::format("{} keeps its link while it is down, so link loss is not passed on",
                           interface.name()),
               fmt::format("run `ethtool --set-priv-flags {} {} on`", interface.name(), flag));
}

}  // namespace

void check_host_address(const Interface& interface, bool force, const Findings& findings) {
  const auto address = interface.host_address();
  if (!address) return;
  findings.add(force ? warning : error,
               fmt::format("{} carries this host's address {}, which Headgate would cut off",
                           interface.name(), *address),
               "move the address to another interface, or go on with `run --force`");
}

void check_interface(const config::Port& port, const config::Dpdk& dpdk, size_t workers, bool force,
                     const Findings& findings) {
  const std::string& name = port.name;
  const auto interface = Interface::find(name);
  if (!interface) {
    return findings.add(error, fmt::format("there is no interface {}", name),
                        "choose one that `ip link` lists");
  }
  check_host_address(*interface, force, findings);
  if (!interface->is_ethernet()) {
    return findings.add(error, fmt::format("{} is not an Ethernet interface", name),
                        "choose one that `ip link` shows as link/ether");
  }
  const bool xdp = port.kind == config::Port::Kind::af_xdp;
  findings.add(ok, fmt::format("{} has the driver {}, and is read through {}", name,
                               interface->driver(), xdp ? "af_xdp" : "af_packet"));
  if (!interface->is_up()) {
    findings.add(advice, fmt::format("{} is down, so its link is unknown", name),
                 fmt::format("`run` brings it up, as does `ip link set {} up`", name));
  } else if (!interface->has_link()) {
    findings.add(warning, fmt::format("{} has no link", name), "check its cable and its neighbour");
  }
  check_mtu(*interface, xdp, dpdk.mtu, findings);
  check_queues(*interface, xdp, workers, findings);
  check_offloads(*interface, xdp, findings);
  if (!xdp) check_host_stack(name, findings);
  check_link_on_close(*interface, findings);
  if (const PciDevice device(interface->bus_address()); device.exists()) {
    check_model(device, findings);
  }
}

}  // namespace headgate::dpdk
