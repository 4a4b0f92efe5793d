#pragma once

#include <cstdint>

#include "headgate/limit/quota.hpp"

namespace headgate::limit {

/// Fixed and sliding windows, as they stand at one moment. Times are since the Unix epoch.
class Window {
 public:
  /// Two counts and the window's number fill a State. With these bounds the number lasts until
  /// 2109.
  static constexpr int64_t max_count = 8'000'000'000'000;
  static constexpr int64_t min_period_ns = 1'000'000;

  Window(const Rate& rate, State state, int64_t now_ns);
  static State pack(int64_t index, int64_t current, int64_t previous);
  [[nodiscard]] State state() const { return pack(index_, current_, previous_); }

  [[nodiscard]] int64_t start_ns() const { return index_ * rate_.period_ns; }
  [[nodiscard]] int64_t left_ns() const { return start_ns() + rate_.period_ns - now_ns_; }
  [[nodiscard]] int64_t current() const { return current_; }
  [[nodiscard]] int64_t previous() const { return previous_; }

  [[nodiscard]] int64_t used() const;
  [[nodiscard]] bool fits(int64_t cost) const;
  /// For a cost that does not fit.
  [[nodiscard]] int64_t wait_ns(int64_t cost) const;

  /// Adds to the window that holds `at_ns`, which is not in the future.
  void book(int64_t amount, int64_t at_ns);

 private:
  void roll(int64_t windows);
  [[nodiscard]] Wide carried_ns() const;

  const Rate& rate_;
  int64_t now_ns_;
  int64_t index_;
  int64_t current_;
  int64_t previous_;
};

}  // namespace headgate::limit
