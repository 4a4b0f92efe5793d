#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "ports.hpp"

namespace headgate::load {

/// Exchanges at an even rate. Each is timed from when it was due, not from when it was sent, so
/// that a stall counts against every exchange that it held up.
class Schedule {
 public:
  /// The warm-up is not timed. In it, a forwarder wakes and touches its memory for the first time.
  Schedule(double rate, double warm_up_seconds)
      : cycles_each_(static_cast<double>(rte_get_tsc_hz()) / rate),
        untimed_(static_cast<uint64_t>(rate * warm_up_seconds)),
        start_(rte_rdtsc()) {}

  [[nodiscard]] uint64_t due_by(uint64_t now) const {
    return static_cast<uint64_t>(static_cast<double>(now - start_) / cycles_each_) + 1;
  }

  /// Exchanges end in the order in which they began.
  void record(uint64_t count, uint64_t now) {
    for (; count > 0; --count, ++ended_) {
      if (ended_ < untimed_) continue;
      const double taken =
          static_cast<double>(now - start_) - static_cast<double>(ended_) * cycles_each_;
      ++counts_[static_cast<size_t>(std::clamp(taken / cycles_per_step, 0.0, steps - 1.0))];
    }
  }

  [[nodiscard]] double quantile_us(double share) const {
    const uint64_t timed = ended_ - std::min(ended_, untimed_);
    size_t step = timed == 0 ? steps : 0;  // A stall that outlasts the run is the longest wait.
    for (double left = share * static_cast<double>(timed); left > 0 && step < steps; ++step) {
      left -= counts_[step];
    }
    return static_cast<double>(step) * cycles_per_step * 1e6 /
           static_cast<double>(rte_get_tsc_hz());
  }

 private:
  static constexpr double cycles_per_step = 256;
  static constexpr size_t steps = 1 << 22;  // About 0.4 s. Longer waits count as that.

  std::vector<uint32_t> counts_ = std::vector<uint32_t>(steps);
  double cycles_each_;
  uint64_t untimed_;
  uint64_t start_;
  uint64_t ended_ = 0;
};

}  // namespace headgate::load
