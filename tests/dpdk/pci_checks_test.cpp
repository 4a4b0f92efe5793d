#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>

#include "dpdk/port_checks.hpp"

namespace headgate::dpdk {
namespace {

namespace fs = std::filesystem;

/// A made-up sysfs with one well-set-up device on node 1, where CPU 2 is and CPU 0 is not.
class PciChecks : public testing::Test {
 protected:
  PciChecks() {
    fs::create_directories(device / "iommu_group");
    fs::create_directories(sysfs / "devices/system/cpu/cpu2/node1");
    fs::create_directories(sysfs / "devices/system/cpu/cpu0/node0");
    fs::create_symlink("../drivers/vfio-pci", device / "driver");
    std::ofstream(device / "numa_node") << "1\n";
    std::ofstream(device / "local_cpulist") << "2-3\n";
  }
  ~PciChecks() override { fs::remove_all(sysfs); }

  std::string remedies(const std::string& address = "0000:3b:00.1", unsigned cpu = 2) const {
    std::vector<Finding> all;
    check_pci(address, {cpu}, {all, "port"}, sysfs);
    std::string text;
    for (const Finding& finding : all) text += finding.remedy;
    return text;
  }

  fs::path sysfs = fs::temp_directory_path() / ("headgate-sysfs-" + std::to_string(getpid()));
  fs::path device = sysfs / "bus/pci/devices/0000:3b:00.1";
};

TEST_F(PciChecks, AReadyDeviceNeedsNothingHoweverItIsSpelt) {
  EXPECT_EQ(remedies(), "");
  EXPECT_EQ(remedies("3B:00.1"), "");
}

TEST_F(PciChecks, AMissingDeviceIsFound) {
  EXPECT_NE(remedies("0000:3b:00.2").find("--status"), std::string::npos);
}

TEST_F(PciChecks, ADeviceThatTheKernelDrivesMustBeRebound) {
  fs::remove(device / "driver");
  fs::create_symlink("../drivers/ice", device / "driver");
  EXPECT_NE(remedies().find("-b vfio-pci 0000:3b:00.1"), std::string::npos);
}

TEST_F(PciChecks, AMissingOrMadeUpIommuIsFound) {
  std::ofstream(device / "iommu_group/name") << "vfio-noiommu\n";
  EXPECT_NE(remedies().find("iommu=pt"), std::string::npos);
  fs::remove_all(device / "iommu_group");
  EXPECT_NE(remedies().find("iommu=pt"), std::string::npos);
}

TEST_F(PciChecks, AWorkerOnAnotherNodeIsToldTheNearCpus) {
  EXPECT_EQ(remedies("0000:3b:00.1", 0), "choose workers from CPUs 2-3");
}

}  // namespace
}  // namespace headgate::dpdk
