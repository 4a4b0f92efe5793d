#pragma once

#include <cassert>
#include <cstdint>

#include "headgate/base/table_memory.hpp"

namespace headgate::flow {

/// A place in a pool, from 1 up.
using Index = uint32_t;
constexpr Index no_index = 0;

/// A fixed number of records. The one freed last is taken first, since it is still in the cache.
/// A record is taken as it was left.
template <class T>
class RecordPool {
 public:
  RecordPool(uint32_t capacity, base::Paging paging)
      : records_(capacity + size_t{1}, paging), freed_(capacity, paging), capacity_(capacity) {}

  Index take() {
    assert(available() > 0);
    return freed_count_ > 0 ? freed_[--freed_count_] : ++high_water_;
  }
  void give_back(Index index) { freed_[freed_count_++] = index; }

  T& operator[](Index index) { return records_[index]; }
  const T& operator[](Index index) const { return records_[index]; }
  [[nodiscard]] Index index_of(const T& record) const { return &record - records_.data(); }

  [[nodiscard]] uint32_t capacity() const { return capacity_; }
  [[nodiscard]] uint32_t used() const { return high_water_ - freed_count_; }
  [[nodiscard]] uint32_t available() const { return capacity_ - used(); }
  /// No record past this one has ever been taken.
  [[nodiscard]] Index high_water() const { return high_water_; }

 private:
  base::TableMemory<T> records_;
  base::TableMemory<Index> freed_;
  uint32_t capacity_;
  uint32_t freed_count_ = 0;
  Index high_water_ = 0;
};

}  // namespace headgate::flow
