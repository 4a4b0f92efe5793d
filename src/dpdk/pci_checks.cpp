#include "pci_checks.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace headgate::dpdk {
namespace {

using enum base::Finding::Level;

std::string bind_for_dpdk(const PciDevice& device) {
  return fmt::format("run `driverctl set-override {} vfio-pci`", device.address());
}

void check_driver(const PciDevice& device, const Findings& findings) {
  const std::string driver = device.driver();
  const std::string text =
      fmt::format("{} is bound to {}", device.address(), driver.empty() ? "no driver" : driver);
  if (device.is_bound_for_dpdk() || device.is_shared_with_kernel()) return findings.add(ok, text);
  findings.add(error, text, bind_for_dpdk(device));
}

void check_iommu(const PciDevice& device, const Findings& findings) {
  if (device.has_iommu()) {
    findings.add(ok, fmt::format("an IOMMU guards {}", device.address()));
  } else if (!device.is_shared_with_kernel()) {
    findings.add(warning, fmt::format("no IOMMU guards {}", device.address()),
                 "turn it on in the firmware, and boot with `intel_iommu=on iommu=pt`");
  }
}

/// vfio opens a whole IOMMU group, and only if no driver of the kernel's does DMA in it.
void check_vfio_group(const PciDevice& device, const Findings& findings) {
  for (const PciDevice& member : device.group_members()) {
    const std::string driver = member.driver();
    if (driver.empty() || driver == "vfio-pci" || driver == "pcieport" || driver == "pci-stub") {
      continue;
    }
    findings.add(error,
                 fmt::format("{} shares its IOMMU group with {}, which is bound to {}",
                             device.address(), member.address(), driver),
                 "move the card to another slot or, if the host does not need that device, " +
                     bind_for_dpdk(member));
  }
  const std::string file = device.vfio_file();
  if (faccessat(AT_FDCWD, file.c_str(), R_OK | W_OK, AT_EACCESS) != 0) {
    findings.add(error, fmt::format("this user cannot open {}", file),
                 "run as root, or give the file to the user with a udev rule, as nics.md shows");
  }
}

/// DPDK's ice driver loads its packet parser from a file, and fails without it.
void check_ice_package(const PciDevice& device, const Findings& findings) {
  for (const char* folder : {"lib/firmware/updates/intel/ice/ddp", "lib/firmware/intel/ice/ddp"}) {
    for (const char* file : {"ice.pkg", "ice.pkg.xz"}) {
      std::error_code none;
      if (exists(device.root() / folder / file, none)) return;
    }
  }
  // A package can also be named for the card's serial number, so this is no certain failure.
  findings.add(warning,
               fmt::format("{} needs the DDP package /lib/firmware/intel/ice/ddp/ice.pkg, which "
                           "is missing",
                           device.address()),
               "install it from linux-firmware; if it is there under a version's name, link to it");
}

void check_numa(const PciDevice& device, const std::vector<unsigned>& cpus,
                const Findings& findings) {
  int node = -1;
  std::ifstream(device.folder() / "numa_node") >> node;
  const auto far = std::ranges::find_if(cpus, [&](unsigned cpu) {
    return node >= 0 &&
           !exists(device.root() / fmt::format("sys/devices/system/cpu/cpu{}/node{}", cpu, node));
  });
  if (far == cpus.end()) return findings.add(ok, "the workers are on the device's NUMA node");
  std::string near;
  std::ifstream(device.folder() / "local_cpulist") >> near;
  findings.add(warning, fmt::format("the device is on NUMA node {}, and CPU {} is not", node, *far),
               fmt::format("choose workers from CPUs {}", near));
}

}  // namespace

void check_pci(const PciDevice& device, const std::vector<unsigned>& worker_cpus, bool force,
               const Findings& findings) {
  if (!device.exists()) {
    return findings.add(error, fmt::format("there is no PCI device {}", device.address()),
                        "choose one that `lspci -D` lists");
  }
  // NVIDIA's interfaces stay but stop receiving. Others go when the device is bound for DPDK.
  for (const std::string& name : device.interfaces()) {
    if (const auto interface = Interface::find(name)) {
      check_host_address(*interface, force, findings);
    }
  }
  check_driver(device, findings);
  check_iommu(device, findings);
  if (device.driver() == "vfio-pci") check_vfio_group(device, findings);
  if (device.model() == PciDevice::Model::ice) check_ice_package(device, findings);
  check_model(device, findings);
  check_numa(device, worker_cpus, findings);
}

void check_model(const PciDevice& device, const Findings& findings) {
  const std::string& address = device.address();
  const PciDevice::Model model = device.model();
  if (model == PciDevice::Model::ena) {
    // As an interface it can still serve a host that has taken over its MAC address.
    findings.add(device.is_bound_for_dpdk() ? error : warning,
                 fmt::format("{} is an ENA, which has no promiscuous mode and takes only the "
                             "frames that are addressed to it",
                             address),
                 "let the TLS terminator ask Headgate, with `decide`, in place of a bridge");
  } else if (model == PciDevice::Model::virtual_function) {
    const auto parent = device.parent().value_or(PciDevice::Parent{"PF", "N"});
    findings.add(warning,
                 fmt::format("{} is an SR-IOV function, which reports promiscuous mode but has "
                             "it only if it is trusted",
                             address),
                 fmt::format("where its physical function is, run `ip link set {0} vf {1} trust on "
                             "spoofchk off`; on i40e and ice, first `ethtool --set-priv-flags {0} "
                             "vf-true-promisc-support on`",
                             parent.interface, parent.function_number));
  } else if (model == PciDevice::Model::mlx5) {
    findings.add(advice,
                 fmt::format("the firmware of {} may keep the link up while the port is down, so "
                             "that link loss is not passed on",
                             address),
                 fmt::format("run `mstconfig -d {} set KEEP_ETH_LINK_UP_P1=0` (P2 for the second "
                             "port), and reboot",
                             address));
  }
}

}  // namespace headgate::dpdk
