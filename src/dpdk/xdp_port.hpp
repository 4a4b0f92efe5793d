#pragma once

#include <vector>

#include "headgate/dpdk/xdp_hooks.hpp"
#include "interface_port.hpp"

namespace headgate::dpdk {

/// Every queue of an interface, through DPDK's net_af_xdp. Its devices are never closed, because
/// closing one removes whatever XDP program is attached. They end with the process.
class XdpPort final : public InterfacePort {
 public:
  static constexpr unsigned fill_ring = 2048;  ///< The buffers that the driver posts to each queue.
  /// In zero-copy mode the NIC receives into those same buffers. A stalled worker's receive ring
  /// must not hold them all, or no frame would reach the bypass.
  static constexpr unsigned max_ring = fill_ring / 2;
  static constexpr unsigned max_retries = 2;
  /// The driver does not give back the buffers of a queue that it failed to bind.
  static constexpr unsigned lost_to_retries = max_retries * fill_ring;

  /// Throws base::Failure.
  XdpPort(const PortSetup& setup, net::Side side, XdpHooks& hooks);

  [[nodiscard]] std::string description() const override;
  [[nodiscard]] bool is_promiscuous() const override { return interface_.is_promiscuous(); }
  uint64_t missed() override;
  uint64_t unsent() override;
  [[nodiscard]] uint64_t buffer_shortages() const override;

 private:
  void open_device(const PortSetup& setup, const std::string& description, uint16_t queues);
  void bind_queue(const PortSetup& setup, Queue queue);

  std::vector<int> sockets_;  // The driver owns them.
  unsigned retries_ = 0;
  uint64_t earlier_drops_ = interface_.transmit_drops().value_or(0);
  uint64_t unsent_ = 0;
};

}  // namespace headgate::dpdk
