#pragma once

#include <algorithm>
#include <cstdint>

#include "headgate/limit/quota.hpp"

namespace headgate::limit {

/// Fixed and sliding windows and calendar months, as they stand at one moment. Times are since the
/// Unix epoch.
class Window {
 public:
  /// Two counts and the window's number fill a State. With these bounds the number lasts until
  /// 2109.
  static constexpr int64_t max_count = 8'000'000'000'000;
  static constexpr int64_t min_period_ns = 1'000'000;

  [[gnu::always_inline]] Window(const Rate& rate, State state, int64_t now_ns)
      : rate_(rate),
        now_ns_(std::max<int64_t>(now_ns, 0)),
        index_(static_cast<int64_t>(state >> 2 * count_bits) & index_mask),
        current_(static_cast<int64_t>(state >> count_bits) & count_mask),
        previous_(static_cast<int64_t>(state) & count_mask) {
    if (now_ns_ < start_ns() || left_ns() <= 0) catch_up();
  }
  /// The number of the window that holds a time. That of a month is its first day, counted from
  /// 1970, times 32, plus its days: so only a new month needs the calendar.
  static int64_t index_at(const Rate& rate, int64_t at_ns);
  /// Whether bits from outside are safe to work with.
  static bool is_valid(const Rate& rate, State state);
  static State pack(int64_t index, int64_t current, int64_t previous);
  [[nodiscard]] State state() const { return pack(index_, current_, previous_); }

  [[nodiscard]] int64_t index() const { return index_; }
  [[nodiscard]] int64_t start_ns() const {
    return rate_.kind == Kind::month ? index_ / 32 * day_ns : index_ * rate_.period_ns;
  }
  [[nodiscard]] int64_t length_ns() const {
    return rate_.kind == Kind::month ? index_ % 32 * day_ns : rate_.period_ns;
  }
  [[nodiscard]] int64_t left_ns() const { return start_ns() + length_ns() - now_ns_; }
  [[nodiscard]] int64_t previous_start_ns() const;
  [[nodiscard]] int64_t current() const { return current_; }
  [[nodiscard]] int64_t previous() const { return previous_; }

  [[nodiscard]] int64_t used() const;
  [[nodiscard]] bool fits(int64_t cost) const;
  /// For a cost that does not fit.
  [[nodiscard]] int64_t wait_ns(int64_t cost) const;

  /// Adds to the window that holds `at_ns`, which is not in the future.
  void book(int64_t amount, int64_t at_ns);

 private:
  static constexpr int64_t day_ns = 86'400'000'000'000;
  static constexpr unsigned count_bits = 43;
  static constexpr int64_t count_mask = (int64_t{1} << count_bits) - 1;
  static constexpr int64_t index_mask = (int64_t{1} << (128 - 2 * count_bits)) - 1;

  void catch_up();
  void roll(int64_t windows);
  void turn_month();
  [[nodiscard]] Wide carried_ns() const;

  const Rate& rate_;
  int64_t now_ns_;
  int64_t index_;
  int64_t current_;
  int64_t previous_;
};

}  // namespace headgate::limit
