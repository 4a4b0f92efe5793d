#include "interface_port.hpp"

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

InterfacePort::InterfacePort(const PortSetup& setup) : interface_(existing(setup)) {
  // The kernel allows for one tag at most. Where the device has no such room, only full-size frames
  // with two tags are lost; where it has none for dpdk.mtu either, the doctor says so.
  for (const unsigned mtu : {setup.dpdk.mtu + two_tags_bytes, unsigned{setup.dpdk.mtu}}) {
    if (interface_.mtu() >= mtu || interface_.set_mtu(mtu) == 0) break;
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
  setup.check(-socket_.open(interface_.index(), setup.dpdk.descriptors), "open a packet socket on");
  receive_queues_.push_back({.socket = &socket_});
  transmit_queues_.assign(setup.workers, {.socket = &socket_});
}

}  // namespace headgate::dpdk
