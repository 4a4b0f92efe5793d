#pragma once

#include <atomic>
#include <bit>
#include <cstdint>
#include <optional>

#include "headgate/base/table_memory.hpp"

namespace headgate::limit {

/// A set of table slots that can never be full. Any thread adds; one takes them out, in rounds,
/// each of which passes every slot once, so that none starves.
class SlotSet {
 public:
  explicit SlotSet(size_t slots)
      : words_(slots / 64 + 1, base::Paging::on_use),
        summary_(slots / 4096 + 1, base::Paging::on_use) {}

  /// True for the first addition since a round began.
  bool add(uint32_t slot) {
    if (words_[slot / 64].fetch_or(1ULL << slot % 64) == 0) {
      summary_[slot / 4096].fetch_or(1ULL << slot / 64 % 64);
    }
    return !fresh_.load() && !fresh_.exchange(true);
  }

  [[nodiscard]] bool fresh() const { return fresh_.load(); }
  [[nodiscard]] bool in_round() const { return in_round_; }

  /// False if the last round is not over, or nothing was added since it began.
  bool begin_round() {
    if (in_round_ || !fresh_.exchange(false)) return false;
    in_round_ = true;
    next_group_ = 0;
    return true;
  }

  std::optional<uint32_t> take() {
    while (in_round_ && slots_ == 0) {
      if (group_ != 0) {
        word_ = (next_group_ - 1) * 64 + pop_lowest(group_);
        slots_ = words_[word_].exchange(0);
      } else if (next_group_ < summary_.size()) {
        auto& group = summary_[next_group_++];
        if (group.load() != 0) group_ = group.exchange(0);
      } else {
        in_round_ = false;
      }
    }
    if (!in_round_) return std::nullopt;
    return word_ * 64 + pop_lowest(slots_);
  }

 private:
  static uint32_t pop_lowest(uint64_t& bits) {
    const int lowest = std::countr_zero(bits);
    bits &= bits - 1;
    return lowest;
  }

  base::TableMemory<std::atomic<uint64_t>> words_;
  base::TableMemory<std::atomic<uint64_t>> summary_;  // A bit for each word that is not zero.
  std::atomic<bool> fresh_{false};
  alignas(64) bool in_round_ = false;
  uint32_t next_group_ = 0;
  uint32_t word_ = 0;
  uint64_t group_ = 0;  // Taken from summary_ and words_, and not yet handed out.
  uint64_t slots_ = 0;
};

}  // namespace headgate::limit
