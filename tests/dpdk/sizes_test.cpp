#include "dpdk/sizes.hpp"

#include <gtest/gtest.h>

namespace headgate::dpdk {
namespace {

size_t bytes_per_buffer(uint32_t mtu, bool hugepages) {
  MemoryPlan plan{.frame_bytes = mtu + ethernet_header_bytes + two_tags_bytes,
                  .shared_with_device = true,
                  .hugepages = hugepages};
  const size_t without_buffers = plan.bytes();
  plan.buffers = 1;
  return plan.bytes() - without_buffers;
}

TEST(MemoryPlan, ADevicesBuffersTakeWholePagesWithoutHugepages) {
  EXPECT_EQ(bytes_per_buffer(1500, false), page_bytes);
  EXPECT_EQ(bytes_per_buffer(9000, false), 3 * page_bytes);
  EXPECT_LT(bytes_per_buffer(1500, true), page_bytes);
}

TEST(MemoryPlan, ASmallMtuStillNeedsTheNicsSmallestBuffer) {
  EXPECT_EQ(bytes_per_buffer(576, true), bytes_per_buffer(1500, true));
}

}  // namespace
}  // namespace headgate::dpdk
