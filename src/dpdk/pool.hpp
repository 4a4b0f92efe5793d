#pragma once

#include <rte_mempool.h>

#include <memory>
#include <optional>

#include "headgate/base/table_memory.hpp"
#include "sizes.hpp"

namespace headgate::dpdk {

/// The frame buffers. One pool serves both ports, so a frame crosses without a copy.
class BufferPool {
 public:
  static constexpr unsigned cache_buffers = 256;  ///< Each worker keeps up to 1.5 times as many.

  /// On the calling thread's NUMA node. Throws base::Failure.
  explicit BufferPool(const MemoryPlan& plan);

  [[nodiscard]] rte_mempool* get() const { return pool_.get(); }

 private:
  int populate(const MemoryPlan& plan, int node);

  std::optional<base::TableMemory<char>> own_memory_;
  std::unique_ptr<rte_mempool, void (*)(rte_mempool*)> pool_{nullptr, rte_mempool_free};
};

}  // namespace headgate::dpdk
