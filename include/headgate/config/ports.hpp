#pragma once

#include <cstdint>
#include <string>
#include <vector>

// The sections `ports` and `dpdk`.
namespace headgate::config {

struct Port {
  enum class Kind : uint8_t { af_xdp, af_packet, pci, vdev };
  Kind kind = Kind::af_xdp;
  std::string name;  ///< The interface, PCI address or vdev string.
  bool operator==(const Port&) const = default;
};

struct Ports {
  enum class OnExit : uint8_t { bypass, block };
  Port outside;
  Port inside;
  OnExit on_exit = OnExit::bypass;
  bool operator==(const Ports&) const = default;
};

struct Dpdk {
  uint16_t mtu = 1500;
  uint16_t descriptors = 1024;
  std::vector<std::string> eal_args;
  bool operator==(const Dpdk&) const = default;
};

}  // namespace headgate::config
