#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "headgate/base/descriptor.hpp"
#include "headgate/config/config.hpp"

namespace headgate::dpdk {

constexpr bool is_interface(const config::Port& port) {
  return port.kind == config::Port::Kind::af_xdp || port.kind == config::Port::Kind::af_packet;
}

/// A network interface of the kernel. Nothing here throws: the setters give zero or an errno.
class Interface {
 public:
  static std::optional<Interface> find(const std::string& name);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] int index() const { return index_; }
  [[nodiscard]] bool is_ethernet() const;
  [[nodiscard]] bool is_up() const;
  [[nodiscard]] bool has_link() const;
  /// The flag that `ip link set promisc` changes.
  [[nodiscard]] bool is_promiscuous() const;
  [[nodiscard]] unsigned mtu() const;
  [[nodiscard]] std::string driver() const;
  /// Its device's place on a bus, such as a PCI address. Empty for a virtual one.
  [[nodiscard]] std::string bus_address() const;
  /// One of those that `ethtool --show-priv-flags` lists. None if the driver has no such flag.
  [[nodiscard]] std::optional<bool> private_flag(std::string_view flag) const;
  /// The frames that the kernel has dropped on their way out of it. None once it is gone.
  [[nodiscard]] std::optional<uint64_t> transmit_drops() const;

  struct Queues {
    unsigned receive = 1;
    unsigned transmit = 1;
    unsigned under_xdp = 1;  ///< The most receive queues once it has an XDP program.
    bool combined = false;   ///< Every one is a pair, as `ethtool -L combined` makes them.
  };
  [[nodiscard]] Queues queues() const;

  struct Offloads {
    bool gro = false;
    bool hardware_gro = false;
    bool lro = false;
    bool vlan_stripping = false;
  };
  [[nodiscard]] Offloads offloads() const;

  /// One of the host's addresses on it, or on a VLAN, bond or bridge above it. IPv6 link-local
  /// addresses, which every interface gets, do not count.
  [[nodiscard]] std::optional<std::string> host_address() const;

  [[nodiscard]] int set_up(bool up) const;
  [[nodiscard]] int set_promiscuous(bool on) const;
  [[nodiscard]] int set_mtu(unsigned mtu) const;

 private:
  Interface(std::string name, int index);

  std::string name_;
  int index_;
  base::Descriptor socket_;
};

}  // namespace headgate::dpdk
