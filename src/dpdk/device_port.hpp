#pragma once

#include <string>
#include <vector>

#include "port.hpp"

namespace headgate::dpdk {

/// Creates a virtual device, or finds a PCI device that the EAL has taken, and gives its port id.
uint16_t find_device(const PortSetup& setup, const std::string& description);

/// Whether it can spread TCP connections over one receive queue for each worker.
bool offers_rss(uint16_t device, unsigned workers);

/// A PCI device or a vdev, which DPDK alone drives.
class DevicePort final : public Port {
 public:
  /// Throws base::Failure.
  DevicePort(PortSetup setup, uint16_t device, bool try_rss);

  [[nodiscard]] std::string description() const override;
  [[nodiscard]] unsigned rss_entries() const override { return rss_entries_; }
  [[nodiscard]] bool has_link() const override;
  [[nodiscard]] bool is_promiscuous() const override;
  bool set_link(bool up) override;
  uint64_t missed() override;
  [[nodiscard]] std::optional<std::string> fatal_fault() const override { return fault_; }

 private:
  struct Device {
    uint16_t id;
    ~Device();
  };

  [[nodiscard]] bool is_pci() const { return setup_.port.kind == config::Port::Kind::pci; }
  [[nodiscard]] int configure();
  void start();
  void restart();

  PortSetup setup_;
  std::vector<uint8_t> rss_key_;  // DPDK keeps a pointer, which most drivers read at each start.
  Device device_;
  bool asks_for_rss_;
  unsigned rss_entries_ = 0;
  std::optional<std::string> fault_;
};

}  // namespace headgate::dpdk
