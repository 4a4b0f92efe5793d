#pragma once

#include "headgate/dpdk/interface.hpp"
#include "packet_socket.hpp"
#include "port.hpp"

namespace headgate::dpdk {

/// A port on an interface that the kernel drives.
class InterfacePort : public Port {
 public:
  [[nodiscard]] bool has_link() const override { return interface_.has_link(); }
  bool set_link(bool up) override;
  [[nodiscard]] std::optional<std::string> fatal_fault() const override;

 protected:
  /// Both throw base::Failure.
  explicit InterfacePort(const PortSetup& setup);
  /// With room in its MTU for two VLAN tags.
  void bring_up(const PortSetup& setup) const;

  Interface interface_;
};

class PacketPort final : public InterfacePort {
 public:
  explicit PacketPort(const PortSetup& setup);

  [[nodiscard]] std::string description() const override {
    return "af_packet on " + interface_.driver();
  }
  /// The socket holds the mode for as long as it is open, whatever the interface's flag says.
  [[nodiscard]] bool is_promiscuous() const override { return true; }
  uint64_t missed() override { return socket_.missed(); }

 private:
  PacketSocket socket_;
};

}  // namespace headgate::dpdk
