#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>

#include "headgate/base/table_memory.hpp"
#include "headgate/limit/entry.hpp"
#include "slot_set.hpp"

namespace headgate::limit {

/// Table slots whose report may wait. A hand passes over all slots once in each turn, so none waits
/// longer than that, and the reports are spread evenly over time. Any thread adds; one advances.
class Sweep {
 public:
  Sweep(size_t slots, int64_t turn_ns)
      : words_(slots / 64 + 1, base::Paging::on_use), turn_ns_(turn_ns) {}

  void add(uint32_t slot) {
    words_[slot / 64].fetch_or(1ULL << slot % 64);
    if (!used_.load(std::memory_order_relaxed)) used_.store(true);
  }

  /// Moves the slots that the hand has passed since the last call into `due`.
  void advance(int64_t now_ns, SlotSet& due) {
    const Wide size = words_.size();
    const Wide hand = Wide{now_ns} * size / turn_ns_;
    if (hand <= hand_) return;
    pass(static_cast<size_t>(hand_ % size), static_cast<size_t>(std::min(hand - hand_, size)), due);
    hand_ = hand;
  }
  void empty_into(SlotSet& due) { pass(0, words_.size(), due); }

 private:
  void pass(size_t word, size_t count, SlotSet& due) {
    if (!used_.load()) return;
    for (; count > 0; --count, word = word + 1 == words_.size() ? 0 : word + 1) {
      if (words_[word].load() == 0) continue;
      for (uint64_t bits = words_[word].exchange(0); bits != 0; bits &= bits - 1) {
        due.add(static_cast<uint32_t>(word * 64 + std::countr_zero(bits)));
      }
    }
  }

  base::TableMemory<std::atomic<uint64_t>> words_;
  std::atomic<bool> used_{false};
  int64_t turn_ns_;
  alignas(64) Wide hand_ = 0;  // In words, since time zero.
};

}  // namespace headgate::limit
