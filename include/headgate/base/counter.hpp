#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace headgate::base {

/// Written by one thread, without a locked instruction, and read by any.
class Counter {
 public:
  void add(uint64_t amount = 1) { set(get() + amount); }
  void set(uint64_t value) { value_.store(value, std::memory_order_relaxed); }
  [[nodiscard]] uint64_t get() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<uint64_t> value_{0};
};

/// One counter for each value of an enum that ends in `count_`.
template <class Reason>
class Counters {
 public:
  static constexpr size_t size = static_cast<size_t>(Reason::count_);

  Counter& operator[](Reason reason) { return counters_[static_cast<size_t>(reason)]; }
  const Counter& operator[](Reason reason) const { return counters_[static_cast<size_t>(reason)]; }

 private:
  std::array<Counter, size> counters_;
};

}  // namespace headgate::base
