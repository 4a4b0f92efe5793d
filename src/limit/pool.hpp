#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "headgate/base/table_memory.hpp"
#include "spin_lock.hpp"

namespace headgate::limit {

/// Records named by a number above zero. Only those that have been used take memory.
/// `T::next` links the free ones.
template <class T>
class Pool {
 public:
  explicit Pool(size_t size) : records_(size + 1, base::Paging::on_use) {}

  /// Zero when there is none left. The record holds whatever it held before.
  uint32_t take() {
    const std::lock_guard guard(lock_);
    uint32_t index = free_;
    if (index != 0) {
      free_ = records_[index].next;
    } else if (end() < records_.size()) {
      index = end();
      end_.store(index + 1, std::memory_order_relaxed);
    } else {
      return 0;
    }
    in_use_.store(in_use() + 1, std::memory_order_relaxed);
    return index;
  }

  void give(uint32_t index) {
    const std::lock_guard guard(lock_);
    records_[index].next = free_;
    free_ = index;
    in_use_.store(in_use() - 1, std::memory_order_relaxed);
  }

  T& operator[](uint32_t index) { return records_[index]; }
  /// One past the highest record ever taken.
  [[nodiscard]] uint32_t end() const { return end_.load(std::memory_order_relaxed); }
  [[nodiscard]] bool half_full() const { return in_use() > records_.size() / 2; }

 private:
  [[nodiscard]] uint32_t in_use() const { return in_use_.load(std::memory_order_relaxed); }

  base::TableMemory<T> records_;
  alignas(64) SpinLock lock_;
  uint32_t free_ = 0;
  std::atomic<uint32_t> end_{1};
  std::atomic<uint32_t> in_use_{0};
};

}  // namespace headgate::limit
