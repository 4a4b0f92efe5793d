#include "interface_port.hpp"

#include <spdlog/spdlog.h>

#include <cerrno>

#include "sizes.hpp"

namespace headgate::dpdk {
namespace {

Interface existing(const PortSetup& setup) {
  auto found = Interface::find(setup.port.name);
  setup.check(found ? 0 : -ENODEV, "open");
  return std::move(*found);
}

}  // namespace

InterfacePort::InterfacePort(const PortSetup& setup) : interface_(existing(setup)) {}

void InterfacePort::bring_up(const PortSetup& setup) const {
  // The kernel allows for one tag at most. Where the device has no room for two, only full-size
  // frames with two tags are lost.
  for (const unsigned mtu : {setup.dpdk.mtu + two_tags_bytes, unsigned{setup.dpdk.mtu}}) {
    if (interface_.mtu() >= mtu || interface_.set_mtu(mtu) == 0) break;
  }
  if (const unsigned mtu = interface_.mtu(); mtu < setup.dpdk.mtu) {
    spdlog::warn(
        "{0}: its driver refuses an MTU of {1}, so packets over {2} bytes do not cross; "
        "set dpdk.mtu and the neighbours' MTU to {2}",
        interface_.name(), setup.dpdk.mtu, mtu);
  }
  setup.check(-interface_.set_up(true), "bring up");
}

bool InterfacePort::set_link(bool up) {
  // Going down would cost the host its routes through this interface for good.
  return (up || !interface_.host_address()) && interface_.set_up(up) == 0;
}

std::optional<std::string> InterfacePort::fatal_fault() const {
  const auto namesake = Interface::find(interface_.name());
  if (!namesake || namesake->index() == interface_.index()) return {};
  return interface_.name() + " was deleted and made anew; start Headgate again";
}

PacketPort::PacketPort(const PortSetup& setup) : InterfacePort(setup), socket_(setup.pool) {
  bring_up(setup);
  setup.check(-socket_.open(interface_.index(), setup.dpdk.descriptors), "open a packet socket on");
  receive_queues_.push_back({.socket = &socket_});
  transmit_queues_.assign(setup.workers, {.socket = &socket_});
}

}  // namespace headgate::dpdk
