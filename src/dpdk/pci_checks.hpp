#pragma once

#include <vector>

#include "pci_device.hpp"
#include "port_checks.hpp"

namespace headgate::dpdk {

/// For a `pci` port.
void check_pci(const PciDevice& device, const std::vector<unsigned>& worker_cpus, bool force,
               const Findings& findings);

/// What this model needs in order to serve as a bridge's port, whichever driver runs it.
void check_model(const PciDevice& device, const Findings& findings);

}  // namespace headgate::dpdk
