#pragma once

#include <atomic>
#include <bit>
#include <cstddef>
#include <vector>

namespace headgate::base {

/// A bounded queue from one thread to one other. Neither side ever waits.
template <class T>
class Ring {
 public:
  /// The capacity is rounded up to a power of two.
  explicit Ring(size_t capacity) : slots_(std::bit_ceil(capacity)), mask_(slots_.size() - 1) {}

  /// False when full.
  [[nodiscard]] bool push(const T& value) {
    const size_t tail = tail_.load(std::memory_order_relaxed);
    if (tail - known_head_ > mask_) {
      known_head_ = head_.load(std::memory_order_acquire);
      if (tail - known_head_ > mask_) return false;
    }
    slots_[tail & mask_] = value;
    tail_.store(tail + 1, std::memory_order_release);
    return true;
  }

  /// False when empty.
  [[nodiscard]] bool pop(T& value) {
    const size_t head = head_.load(std::memory_order_relaxed);
    if (head == known_tail_) {
      known_tail_ = tail_.load(std::memory_order_acquire);
      if (head == known_tail_) return false;
    }
    value = slots_[head & mask_];
    head_.store(head + 1, std::memory_order_release);
    return true;
  }

  /// Already stale when another thread is at work.
  [[nodiscard]] size_t size() const {
    const size_t head = head_.load(std::memory_order_acquire);
    return tail_.load(std::memory_order_acquire) - head;
  }

 private:
  std::vector<T> slots_;
  size_t mask_;
  alignas(64) std::atomic<size_t> tail_{0};
  size_t known_head_ = 0;  // The writer's copy.
  alignas(64) std::atomic<size_t> head_{0};
  size_t known_tail_ = 0;  // The reader's copy.
};

}  // namespace headgate::base
