#pragma once

#include <atomic>
#include <cstdint>

#include "headgate/base/table_memory.hpp"
#include "unlocked_copy.hpp"

namespace headgate::limit {

/// Records named by a number above zero. Only those that have been used take memory. The free ones
/// are a lock-free stack, linked by the member `next`.
template <class T, uint32_t T::* next>
class RecordPool {
 public:
  explicit RecordPool(size_t size) : records_(size + 1, base::Paging::on_use) {}

  /// Zero when there is none left. The record holds whatever it held before.
  uint32_t take() {
    for (Top top = free_.load(); top.index != 0;) {
      Top below{0, top.changes + 1};
      unlocked_copy(below.index, records_[top.index].*next);
      if (free_.compare_exchange_weak(top, below)) return top.index;
    }
    for (uint32_t index = end(); index < records_.size();) {
      if (end_.compare_exchange_weak(index, index + 1)) return index;
    }
    return 0;
  }

  void give(uint32_t index) {
    Top top = free_.load();
    do {
      records_[index].*next = top.index;
    } while (!free_.compare_exchange_weak(top, {index, top.changes + 1}));
  }

  T& operator[](uint32_t index) { return records_[index]; }
  /// One past the highest record ever taken.
  [[nodiscard]] uint32_t end() const { return end_.load(std::memory_order_relaxed); }
  [[nodiscard]] size_t size() const { return records_.size(); }

 private:
  struct alignas(8) Top {
    uint32_t index;
    uint32_t changes;  // Tells a record that was taken and given back from one that stayed.
  };

  base::TableMemory<T> records_;
  alignas(64) std::atomic<Top> free_{};
  std::atomic<uint32_t> end_{1};
};

}  // namespace headgate::limit
