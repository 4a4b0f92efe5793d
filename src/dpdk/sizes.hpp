#pragma once

#include <cstddef>
#include <cstdint>

#include "headgate/config/config.hpp"

namespace headgate::dpdk {

constexpr unsigned two_tags_bytes = 8;
constexpr unsigned ethernet_header_bytes = 14;
constexpr unsigned page_bytes = 4096;

/// An AF_XDP buffer is one page, less the mbuf's header and headroom and the kernel's headroom.
constexpr unsigned xdp_max_frame_bytes = 3520;
constexpr unsigned xdp_max_mtu = xdp_max_frame_bytes - ethernet_header_bytes - two_tags_bytes;
/// The driver registers the whole pool once for each queue, so memory grows with the square.
constexpr unsigned xdp_max_queues = 32;

/// How much memory the ports and workers need, and where it comes from.
struct MemoryPlan {
  uint32_t buffers = 0;
  uint32_t frame_bytes = 0;
  bool page_per_buffer = false;     ///< The layout that AF_XDP needs.
  bool shared_with_device = false;  ///< By DMA, or with another process.
  bool hugepages = false;

  /// Of a buffer with its mbuf, unless `page_per_buffer` decides that.
  [[nodiscard]] unsigned buffer_bytes() const;
  /// An upper bound, with DPDK's own needs.
  [[nodiscard]] size_t bytes() const;
  /// The same if it came from hugepages.
  [[nodiscard]] size_t hugepage_bytes() const;
};

MemoryPlan plan_memory(const config::Config& config, size_t workers);

size_t free_hugepage_bytes();

}  // namespace headgate::dpdk
