#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace headgate::dpdk {

/// What sysfs says of a PCI device. Nothing here throws.
class PciDevice {
 public:
  /// The models that need something of the host.
  enum class Model : uint8_t { other, ice, mlx5, ena, virtual_function };

  /// `description` is an address, and any arguments for the driver after a comma. `root` holds
  /// sys/, dev/ and lib/.
  explicit PciDevice(const std::string& description, std::filesystem::path root = "/");

  [[nodiscard]] const std::string& address() const { return address_; }
  [[nodiscard]] const std::filesystem::path& root() const { return root_; }
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }

  [[nodiscard]] bool exists() const;
  [[nodiscard]] Model model() const;
  /// The kernel's driver. Empty if it has none.
  [[nodiscard]] std::string driver() const;
  /// DPDK uses NVIDIA's devices beside their kernel driver, which maps the memory for DMA.
  [[nodiscard]] bool is_shared_with_kernel() const;
  /// Bound to vfio-pci or a UIO driver.
  [[nodiscard]] bool is_bound_for_dpdk() const;
  [[nodiscard]] bool has_iommu() const;
  [[nodiscard]] bool needs_physical_addresses() const {
    return is_bound_for_dpdk() && !has_iommu();
  }
  /// The names of the network interfaces that the kernel has on it.
  [[nodiscard]] std::vector<std::string> interfaces() const;
  /// The other devices in its IOMMU group.
  [[nodiscard]] std::vector<PciDevice> group_members() const;
  /// The file in /dev by which vfio opens it.
  [[nodiscard]] std::filesystem::path vfio_file() const;

  struct Parent {
    std::string interface;
    std::string function_number;
  };
  /// For a virtual function whose physical one is on this host.
  [[nodiscard]] std::optional<Parent> parent() const;

 private:
  std::string address_;
  std::filesystem::path root_;
  std::filesystem::path folder_;
};

}  // namespace headgate::dpdk
