#include "pci_device.hpp"

#include <algorithm>
#include <array>
#include <fstream>
#include <utility>

#include "headgate/base/ascii.hpp"

namespace headgate::dpdk {
namespace {

namespace fs = std::filesystem;

constexpr unsigned vendor_amazon = 0x1d0f;
constexpr unsigned vendor_intel = 0x8086;

// The device ids are those in DPDK 22.11's drivers.
constexpr std::array<unsigned, 32> ice_ids{
    0x0dbd, 0x0dcd, 0x124c, 0x124d, 0x124e, 0x124f, 0x151d, 0x1591, 0x1592, 0x1593, 0x1599,
    0x159a, 0x159b, 0x1888, 0x188a, 0x188b, 0x188c, 0x188d, 0x188e, 0x1890, 0x1891, 0x1892,
    0x1893, 0x1894, 0x1897, 0x1898, 0x1899, 0x189a, 0x579c, 0x579d, 0x579e, 0x579f};
// In a virtual machine nothing but the id tells a virtual function.
constexpr std::array<unsigned, 10> intel_function_ids{0x10ca, 0x10ed, 0x1515, 0x1520, 0x154c,
                                                      0x1565, 0x15a8, 0x15c5, 0x1889, 0x37cd};

std::string link_target(const fs::path& link) {
  std::error_code none;
  return read_symlink(link, none).filename();
}

std::vector<std::string> names_in(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code none;
  for (const auto& entry : fs::directory_iterator(folder, none)) {
    names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

unsigned read_id(const fs::path& file) {
  unsigned id = 0;
  std::ifstream(file) >> std::hex >> id;
  return id;
}

}  // namespace

PciDevice::PciDevice(const std::string& description, fs::path root) : root_(std::move(root)) {
  address_ = base::to_lower(description.substr(0, description.find(',')));
  if (std::ranges::count(address_, ':') == 1) address_.insert(0, "0000:");
  folder_ = root_ / "sys/bus/pci/devices" / address_;
}

bool PciDevice::exists() const { return read_id(folder_ / "vendor") != 0; }

PciDevice::Model PciDevice::model() const {
  const unsigned vendor = read_id(folder_ / "vendor");
  const unsigned id = read_id(folder_ / "device");
  const auto is_intel = [&](const auto& ids) {
    return vendor == vendor_intel && std::ranges::count(ids, id) != 0;
  };
  if (vendor == vendor_amazon && (id == 0xec20 || id == 0xec21)) return Model::ena;
  if (!link_target(folder_ / "physfn").empty() || is_intel(intel_function_ids)) {
    return Model::virtual_function;
  }
  if (is_intel(ice_ids)) return Model::ice;
  return driver() == "mlx5_core" ? Model::mlx5 : Model::other;
}

std::string PciDevice::driver() const { return link_target(folder_ / "driver"); }

bool PciDevice::is_shared_with_kernel() const {
  const std::string bound = driver();
  return bound == "mlx5_core" || bound == "mlx4_core";
}

bool PciDevice::is_bound_for_dpdk() const {
  const std::string bound = driver();
  return bound == "vfio-pci" || bound == "igb_uio" || bound == "uio_pci_generic";
}

bool PciDevice::has_iommu() const {
  std::string name;  // vfio's unsafe mode makes up a group, and names it so.
  std::ifstream(folder_ / "iommu_group/name") >> name;
  return !link_target(folder_ / "iommu_group").empty() && name != "vfio-noiommu";
}

std::vector<std::string> PciDevice::interfaces() const {
  for (const std::string& child : names_in(folder_)) {
    if (child.starts_with("virtio")) return names_in(folder_ / child / "net");
  }
  return names_in(folder_ / "net");
}

std::vector<PciDevice> PciDevice::group_members() const {
  std::vector<PciDevice> members;
  for (const std::string& other : names_in(folder_ / "iommu_group/devices")) {
    if (other != address_) members.emplace_back(other, root_);
  }
  return members;
}

fs::path PciDevice::vfio_file() const {
  return root_ / "dev/vfio" /
         ((has_iommu() ? "" : "noiommu-") + link_target(folder_ / "iommu_group"));
}

std::optional<PciDevice::Parent> PciDevice::parent() const {
  constexpr std::string_view prefix = "virtfn";  // And the number, as a link to each function.
  const fs::path physical = folder_ / "physfn";
  const std::vector<std::string> names = names_in(physical / "net");
  for (const std::string& child : names_in(physical)) {
    if (!names.empty() && child.starts_with(prefix) && link_target(physical / child) == address_) {
      return Parent{names.front(), child.substr(prefix.size())};
    }
  }
  return {};
}

}  // namespace headgate::dpdk
