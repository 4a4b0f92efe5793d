#include "dpdk/pci_checks.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>

namespace headgate::dpdk {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

/// A made-up host with one well-set-up device on node 1, where CPU 2 is and CPU 0 is not.
class PciChecks : public testing::Test {
 protected:
  PciChecks() {
    write(device / "numa_node", "1");
    write(device / "local_cpulist", "2-3");
    write(group / "devices/0000:3b:00.1");
    write(root / "dev/vfio/7");
    write(root / "sys/devices/system/cpu/cpu2/node1");
    write(root / "sys/devices/system/cpu/cpu0/node0");
    fs::create_symlink(group, device / "iommu_group");
    identify("0x8086", "0x1572");
    bind(device, "vfio-pci");
  }
  ~PciChecks() override { fs::remove_all(root); }

  static void write(const fs::path& file, const char* line = "") {
    fs::create_directories(file.parent_path());
    std::ofstream(file) << line << '\n';
  }

  static void bind(const fs::path& folder, const std::string& driver) {
    fs::create_directories(folder);
    fs::remove(folder / "driver");
    fs::create_symlink("../drivers/" + driver, folder / "driver");
  }

  void identify(const char* vendor, const char* id) const {
    write(device / "vendor", vendor);
    write(device / "device", id);
  }

  /// Every finding that has a remedy, a line each.
  std::string report(const std::string& address = "0000:3b:00.1", unsigned cpu = 2,
                     bool force = false) const {
    std::vector<base::Finding> all;
    check_pci(PciDevice(address, root), {cpu}, force, {all, "port"});
    std::string text;
    for (const base::Finding& finding : all) {
      if (finding.level == base::Finding::Level::error) text += "error: ";
      if (finding.level != base::Finding::Level::ok)
        text += finding.text + "; " + finding.remedy + "\n";
    }
    return text;
  }

  fs::path root = fs::temp_directory_path() / ("headgate-host-" + std::to_string(getpid()));
  fs::path devices = root / "sys/bus/pci/devices";
  fs::path device = devices / "0000:3b:00.1";
  fs::path group = root / "sys/kernel/iommu_groups/7";
};

TEST_F(PciChecks, AReadyDeviceNeedsNothingHoweverItIsSpelt) {
  EXPECT_EQ(report(), "");
  EXPECT_EQ(report("3B:00.1"), "");
  EXPECT_EQ(report("0000:3b:00.1,rx_low_latency=1"), "");
}

TEST_F(PciChecks, AMissingDeviceIsFound) {
  EXPECT_THAT(report("0000:3b:00.2"), HasSubstr("error: there is no PCI device 0000:3b:00.2"));
}

TEST_F(PciChecks, ADeviceThatTheKernelDrivesMustBeRebound) {
  bind(device, "i40e");
  EXPECT_THAT(report(), HasSubstr("`driverctl set-override 0000:3b:00.1 vfio-pci`"));
}

TEST_F(PciChecks, AMissingOrMadeUpIommuIsFound) {
  EXPECT_FALSE(PciDevice("3b:00.1", root).needs_physical_addresses());
  write(group / "name", "vfio-noiommu");
  EXPECT_THAT(report(), HasSubstr("iommu=pt"));
  EXPECT_THAT(report(), HasSubstr("dev/vfio/noiommu-7"));
  EXPECT_TRUE(PciDevice("3b:00.1", root).needs_physical_addresses());
  fs::remove(device / "iommu_group");
  EXPECT_THAT(report(), HasSubstr("iommu=pt"));
}

TEST_F(PciChecks, TheWholeIommuGroupMustBeFreeOfKernelDrivers) {
  write(group / "devices/0000:3b:00.0");
  bind(devices / "0000:3b:00.0", "i40e");
  EXPECT_THAT(report(), HasSubstr("error: 0000:3b:00.1 shares its IOMMU group with 0000:3b:00.0"));
  bind(devices / "0000:3b:00.0", "vfio-pci");
  EXPECT_EQ(report(), "");
}

TEST_F(PciChecks, AWorkerOnAnotherNodeIsToldTheNearCpus) {
  EXPECT_THAT(report("0000:3b:00.1", 0), HasSubstr("choose workers from CPUs 2-3"));
}

// The loopback interface stands in for one that has an address.
TEST_F(PciChecks, AnNvidiaPortThatCarriesTheHostsAddressNeedsForce) {
  identify("0x15b3", "0x1003");
  bind(device, "mlx4_core");
  EXPECT_EQ(report(), "");
  write(device / "net/lo/ifindex");
  EXPECT_THAT(report(), HasSubstr("error: lo carries this host's address"));
  EXPECT_THAT(report("0000:3b:00.1", 2, true), testing::StartsWith("lo carries"));
}

TEST_F(PciChecks, Mlx5IsToldHowToLetItsLinkGoDown) {
  identify("0x15b3", "0x1017");
  bind(device, "mlx5_core");
  EXPECT_THAT(report(), HasSubstr("KEEP_ETH_LINK_UP_P1=0"));
}

TEST_F(PciChecks, IceNeedsItsPackage) {
  identify("0x8086", "0x159b");
  EXPECT_THAT(report(), HasSubstr("ice.pkg"));
  write(root / "lib/firmware/intel/ice/ddp/ice.pkg");
  EXPECT_EQ(report(), "");
}

TEST_F(PciChecks, AVirtualFunctionIsToldHowToBecomeTrusted) {
  identify("0x8086", "0x1889");
  EXPECT_THAT(report(), HasSubstr("`ip link set PF vf N trust on spoofchk off`"));
  const fs::path physical = devices / "0000:3b:00.0";
  write(physical / "net/ens1f0/ifindex");
  fs::create_symlink("../0000:3b:00.2", physical / "virtfn0");
  fs::create_symlink("../0000:3b:00.1", physical / "virtfn1");
  fs::create_symlink(physical, device / "physfn");
  EXPECT_THAT(report(), HasSubstr("`ip link set ens1f0 vf 1 trust on spoofchk off`"));
}

TEST_F(PciChecks, AnEnaCannotBeAPciPort) {
  identify("0x1d0f", "0xec20");
  EXPECT_THAT(report(), HasSubstr("error: 0000:3b:00.1 is an ENA"));
}

}  // namespace
}  // namespace headgate::dpdk
