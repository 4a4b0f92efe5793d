#pragma once

#include <cstdint>

#include "headgate/base/time.hpp"
#include "headgate/flow/record_pool.hpp"

namespace headgate::flow {

/// At most one deadline for each record of a pool: a binary heap that knows where each one is.
class Deadlines {
 public:
  explicit Deadlines(uint32_t records)
      : heap_(records + size_t{1}, base::Paging::on_use),
        places_(records + size_t{1}, base::Paging::on_use) {}

  /// base::never takes the deadline away.
  void set(Index record, base::Instant when);
  /// Only ever makes it sooner.
  void advance(Index record, base::Instant when) {
    if (places_[record] == 0 || when < heap_[places_[record]].when) set(record, when);
  }

  [[nodiscard]] base::Instant first() const { return size_ == 0 ? base::never : heap_[1].when; }
  [[nodiscard]] Index first_record() const { return heap_[1].record; }

 private:
  struct Entry {
    base::Instant when;
    Index record;
  };

  /// Moves an entry from `place`, which is vacant, to where it belongs.
  void sift(uint32_t place, Entry entry);
  void put(uint32_t place, Entry entry);

  base::TableMemory<Entry> heap_;  // From 1.
  base::TableMemory<uint32_t> places_;
  uint32_t size_ = 0;
};

}  // namespace headgate::flow
