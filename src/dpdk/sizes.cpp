#include "sizes.hpp"

#include <rte_mbuf.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "handoff.hpp"
#include "headgate/dpdk/interface.hpp"
#include "headgate/engine/engine.hpp"
#include "pool.hpp"
#include "xdp_port.hpp"

namespace headgate::dpdk {
namespace {

constexpr size_t dpdk_own_bytes = 48 << 20;
// Its header, its padding, and its place in the pool's ring.
constexpr size_t pool_bytes_per_buffer = 256;
constexpr unsigned largest_frame_bytes = 16 << 10;
// A vdev's queues are known only once it is open. Few hold any buffers.
constexpr size_t assumed_vdev_queues = 2;

void add_port(MemoryPlan& plan, const config::Port& port, const config::Dpdk& dpdk,
              size_t workers) {
  using Kind = config::Port::Kind;
  const size_t ring = std::bit_ceil<size_t>(dpdk.descriptors);
  size_t queues = port.kind == Kind::pci ? workers : assumed_vdev_queues;
  if (const auto interface = is_interface(port) ? Interface::find(port.name) : std::nullopt) {
    const unsigned frame = interface->mtu() + ethernet_header_bytes + two_tags_bytes;
    plan.frame_bytes = std::max(plan.frame_bytes, std::min(frame, largest_frame_bytes));
    queues = port.kind == Kind::af_xdp ? interface->queues().under_xdp : 1;
  }
  const bool is_vdev = port.kind == Kind::vdev;
  if (port.kind == Kind::af_xdp || (is_vdev && port.name.starts_with("net_af_xdp"))) {
    plan.page_per_buffer = true;
    plan.buffers += queues * (XdpPort::fill_ring + std::min<size_t>(ring, XdpPort::max_ring)) +
                    XdpPort::lost_to_retries;
  } else {
    plan.buffers += queues * 2 * ring;
  }
  const auto has = [&](const char* word) { return port.name.find(word) != std::string::npos; };
  plan.shared_with_device |=
      port.kind == Kind::pci || (is_vdev && (has("virtio_user") || has("zero-copy=yes")));
}

}  // namespace

unsigned MemoryPlan::buffer_bytes() const {
  // NICs count their buffers in whole KiB, and some store the 4-byte checksum.
  const unsigned room = std::max<unsigned>(RTE_ALIGN_CEIL(frame_bytes + 4, 1024), 2048);
  return sizeof(rte_mbuf) + RTE_PKTMBUF_HEADROOM + room;
}

size_t MemoryPlan::bytes() const {
  size_t each = page_per_buffer ? page_bytes : buffer_bytes() + pool_bytes_per_buffer;
  // For a device, the pool starts each buffer in a new page unless it fits the rest of the last.
  if (shared_with_device && !hugepages) each = RTE_ALIGN_CEIL(each, page_bytes);
  return buffers * each + dpdk_own_bytes;
}

size_t MemoryPlan::hugepage_bytes() const {
  MemoryPlan with_hugepages = *this;
  with_hugepages.hugepages = true;
  return with_hugepages.bytes();
}

MemoryPlan plan_memory(const config::Config& config, size_t workers) {
  MemoryPlan plan;
  plan.frame_bytes = config.dpdk.mtu + ethernet_header_bytes + two_tags_bytes;
  const size_t handed_off = workers > 1 ? Handoff::ring_frames : 0;
  plan.buffers = workers * (engine::Engine::kept_frames(config.tables.connections / workers + 1) +
                            2 * BufferPool::cache_buffers + handed_off);
  add_port(plan, config.ports->outside, config.dpdk, workers);
  add_port(plan, config.ports->inside, config.dpdk, workers);
  plan.hugepages = free_hugepage_bytes() >= plan.hugepage_bytes() &&
                   std::ranges::count(config.dpdk.eal_args, "--no-huge") == 0;
  return plan;
}

size_t free_hugepage_bytes() {
  constexpr std::string_view before_size = "hugepages-";  // As in hugepages-2048kB.
  size_t bytes = 0;
  std::error_code none;
  for (const auto& size : std::filesystem::directory_iterator("/sys/kernel/mm/hugepages", none)) {
    const auto count = [&](const char* file) {
      size_t pages = 0;
      std::ifstream(size.path() / file) >> pages;
      return pages;
    };
    const size_t free = count("free_hugepages");
    const std::string name = size.path().filename();
    bytes += (free - std::min(free, count("resv_hugepages"))) * 1024 *
             std::strtoull(name.c_str() + before_size.size(), nullptr, 10);
  }
  return bytes;
}

}  // namespace headgate::dpdk
