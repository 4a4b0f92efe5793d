#include "headgate/dpdk/checks.hpp"

#include <fmt/format.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "affinity.hpp"
#include "headgate/base/error.hpp"
#include "headgate/dpdk/cpus.hpp"
#include "headgate/dpdk/interface.hpp"
#include "pci_checks.hpp"
#include "port_checks.hpp"
#include "sizes.hpp"

namespace headgate::dpdk {
namespace {

bool uses(const config::Ports& ports, config::Port::Kind kind) {
  return ports.outside.kind == kind || ports.inside.kind == kind;
}

bool has_capability(unsigned capability) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  return syscall(SYS_capget, &header, sets.data()) == 0 &&
         (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability)) != 0;
}

/// Such a device is given physical addresses.
bool uses_unguarded_device(const config::Ports& ports) {
  const auto unguarded = [](const config::Port& port) {
    return port.kind == config::Port::Kind::pci && PciDevice(port.name).needs_physical_addresses();
  };
  return unguarded(ports.outside) || unguarded(ports.inside);
}

void check_privileges(const config::Ports& ports, const Findings& findings) {
  using Kind = config::Port::Kind;
  const bool xdp = uses(ports, Kind::af_xdp);
  const bool sockets = xdp || uses(ports, Kind::af_packet);
  rlimit locked{};
  getrlimit(RLIMIT_MEMLOCK, &locked);
  const bool pins_memory = (xdp || uses(ports, Kind::pci)) && locked.rlim_cur != RLIM_INFINITY;

  std::vector<const char*> missing;
  const auto need = [&](bool needed, unsigned capability, const char* name) {
    if (needed && !has_capability(capability)) missing.push_back(name);
  };
  need(sockets, CAP_NET_ADMIN, "CAP_NET_ADMIN");
  need(sockets, CAP_NET_RAW, "CAP_NET_RAW");
  // CAP_BPF cannot open an attached program. Physical addresses are read in /proc/self/pagemap.
  const bool unguarded = uses_unguarded_device(ports);
  need(xdp || unguarded, CAP_SYS_ADMIN, "CAP_SYS_ADMIN");
  need(unguarded, CAP_SYS_RAWIO, "CAP_SYS_RAWIO");
  need(pins_memory, CAP_IPC_LOCK, "CAP_IPC_LOCK");
  if (missing.empty()) return findings.add(base::Finding::Level::ok, "enough for these ports");
  findings.add(
      base::Finding::Level::error,
      fmt::format("no permission to open these ports without {}", fmt::join(missing, ", ")),
      "run as root");
}

void check_hugepages(const config::Config& config, size_t workers, const Findings& findings) {
  const MemoryPlan plan = plan_memory(config, workers);
  const std::string text = fmt::format("{} MiB of hugepages are free, and {} MiB are wanted",
                                       free_hugepage_bytes() >> 20, plan.hugepage_bytes() >> 20);
  const std::string remedy =
      fmt::format("raise vm.nr_hugepages by {} with sysctl", (plan.hugepage_bytes() >> 21) + 1);
  if (plan.hugepages) {
    findings.add(base::Finding::Level::ok, text);
  } else if (uses_unguarded_device(*config.ports)) {
    findings.add(base::Finding::Level::error, text + "; a pci port without an IOMMU needs them",
                 remedy);
  } else if (uses(*config.ports, config::Port::Kind::pci)) {
    findings.add(base::Finding::Level::warning, text + "; a pci port is slower without them",
                 remedy);
  } else {
    findings.add(base::Finding::Level::ok, text + "; these ports work without");
  }
}

std::vector<unsigned> check_workers(const config::Config& config, const Findings& findings) {
  try {
    std::vector<unsigned> cpus = worker_cpus(config);
    if (!fill_every_cpu(cpus)) {
      findings.add(base::Finding::Level::ok, fmt::format("on CPU {}", fmt::join(cpus, ", ")));
    } else {
      findings.add(base::Finding::Level::advice,
                   "every CPU has a worker, so other threads interrupt them",
                   "leave one CPU out of workers");
    }
    return cpus;
  } catch (const base::Failure&) {
    findings.add(base::Finding::Level::error,
                 fmt::format("this process cannot run on every CPU of [{}]",
                             fmt::join(config.workers, ", ")),
                 "choose from those that `lscpu` lists");
    return config.workers;
  }
}

}  // namespace

std::vector<base::Finding> check_host(const config::Config& config, bool force) {
  std::vector<base::Finding> all;
  const config::Ports& ports = *config.ports;
  const std::vector<unsigned> cpus = check_workers(config, {all, "workers"});
  for (const auto& [port, topic] :
       {std::pair(&ports.outside, "ports.outside"), std::pair(&ports.inside, "ports.inside")}) {
    const Findings findings{all, topic};
    if (is_interface(*port)) {
      check_interface(*port, config.dpdk, cpus.size(), force, findings);
    } else if (port->kind == config::Port::Kind::pci) {
      check_pci(PciDevice(port->name), cpus, force, findings);
    } else {
      findings.add(base::Finding::Level::ok, "a virtual device, which only `run` can try");
    }
  }
  check_privileges(ports, {all, "privileges"});
  check_hugepages(config, cpus.size(), {all, "hugepages"});
  return all;
}

}  // namespace headgate::dpdk
