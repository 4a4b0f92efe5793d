#pragma once

#include <string>

#include "port.hpp"

namespace headgate::dpdk {

/// Creates a virtual device, or finds a PCI device that the EAL has taken, and gives its port id.
uint16_t find_device(const PortSetup& setup, const std::string& description);

/// The size of their RSS tables, if both devices can send the two directions of a connection to
/// queues of the same number, one for each worker. Otherwise zero.
unsigned common_rss_entries(uint16_t outside, uint16_t inside, unsigned workers);

/// A PCI device or a vdev, which DPDK alone drives.
class DevicePort final : public Port {
 public:
  /// Throws base::Failure.
  DevicePort(const PortSetup& setup, uint16_t device, bool symmetric_rss);

  [[nodiscard]] bool has_link() const override;
  bool set_link(bool up) override;
  uint64_t missed() override;

 private:
  struct Device {
    uint16_t id;
    ~Device();
  };

  Device device_;
};

}  // namespace headgate::dpdk
