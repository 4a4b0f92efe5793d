#include "pool.hpp"

#include <fmt/core.h>
#include <rte_errno.h>
#include <rte_mbuf.h>
#include <rte_mbuf_pool_ops.h>
#include <rte_memzone.h>
#include <sched.h>

#include "eal.hpp"
#include "headgate/base/error.hpp"

namespace headgate::dpdk {
namespace {

unsigned element_bytes(const MemoryPlan& plan, unsigned flags) {
  if (!plan.page_per_buffer) return plan.buffer_bytes();
  // The kernel will not use a buffer that straddles two pages.
  rte_mempool_objsz sizes{};
  rte_mempool_calc_obj_size(RTE_CACHE_LINE_SIZE, flags, &sizes);
  return page_bytes - sizes.header_size - sizes.trailer_size;
}

}  // namespace

BufferPool::BufferPool(const MemoryPlan& plan) {
  unsigned cpu = 0;
  unsigned own_node = 0;
  getcpu(&cpu, &own_node);
  const unsigned flags = (plan.page_per_buffer ? RTE_MEMPOOL_F_NO_SPREAD : 0) |
                         (plan.shared_with_device ? 0 : RTE_MEMPOOL_F_NO_IOVA_CONTIG);
  int error = 0;
  for (const int node :
       {plan.hugepages ? static_cast<int>(own_node) : SOCKET_ID_ANY, SOCKET_ID_ANY}) {
    pool_.reset();
    pool_.reset(rte_mempool_create_empty("frames", plan.buffers, element_bytes(plan, flags),
                                         cache_buffers, sizeof(rte_pktmbuf_pool_private), node,
                                         flags));
    error = pool_ ? populate(plan, node) : -rte_errno;
    if (error >= 0) {
      rte_mempool_obj_iter(get(), rte_pktmbuf_init, nullptr);
      return;
    }
  }
  throw base::Failure(fmt::format(
      "no memory for {} frame buffers: {}; reserve more hugepages, or lower dpdk.descriptors",
      plan.buffers, CapturedOutput::cause(error)));
}

int BufferPool::populate(const MemoryPlan& plan, int node) {
  const int error = rte_mempool_set_ops_byname(get(), rte_mbuf_best_mempool_ops(), nullptr);
  if (error != 0) return error;
  rte_pktmbuf_pool_init(get(), nullptr);
  const size_t each = pool_->header_size + pool_->elt_size + pool_->trailer_size;
  const size_t bytes = each * plan.buffers;

  if (!plan.hugepages && !plan.shared_with_device) {
    // Without hugepages DPDK's heap is shared memory, which gets no transparent huge pages.
    own_memory_.emplace(bytes);
    return rte_mempool_populate_virt(get(), own_memory_->data(), bytes, page_bytes, nullptr,
                                     nullptr);
  }
  if (!plan.page_per_buffer) return rte_mempool_populate_default(get());
  // The AF_XDP driver takes the pool to be one run of buffers without a gap.
  const rte_memzone* zone = rte_memzone_reserve_aligned("frames", bytes, node, 0, page_bytes);
  if (zone == nullptr) return -rte_errno;
  return rte_mempool_populate_virt(get(), static_cast<char*>(zone->addr), bytes, zone->hugepage_sz,
                                   nullptr, nullptr);
}

}  // namespace headgate::dpdk
