#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "headgate/base/time.hpp"

namespace headgate::dpdk {

/// Time from the CPU's cycle counter, set by the system's clocks every millisecond. It never goes
/// back, and a wrong frequency can mislead it only within that millisecond.
class CycleClock {
 public:
  explicit CycleClock(uint64_t cycles_per_second)
      : period_cycles_(cycles_per_second / 1000),
        ns_per_cycle_q32_((uint64_t{1'000'000'000} << 32) / cycles_per_second) {}

  /// `read_clocks` gives a base::Now.
  base::Now at(uint64_t cycles, auto&& read_clocks) {
    uint64_t elapsed = cycles - set_at_cycles_;  // A counter that steps back looks far ahead.
    if (elapsed >= period_cycles_) [[unlikely]] {
      set(read_clocks);
      set_at_cycles_ = cycles;
      elapsed = 0;
    }
    now_.mono = std::max(now_.mono, set_at_ + base::Duration(elapsed * ns_per_cycle_q32_ >> 32));
    return now_;
  }

 private:
  void set(auto&& read_clocks) {
    const base::Now system = read_clocks();
    set_at_ = system.mono;
    // Two clocks cannot be read at one instant, so the offset jitters. A jump is read a second
    // time, for the thread may only have been interrupted between the two.
    if (std::chrono::abs(system.unix_offset - now_.unix_offset) > std::chrono::milliseconds(1)) {
      now_.unix_offset = read_clocks().unix_offset;
    }
  }

  uint64_t period_cycles_;
  uint64_t ns_per_cycle_q32_;
  uint64_t set_at_cycles_ = uint64_t{1} << 63;
  base::Instant set_at_;
  base::Now now_;
};

/// A worker that saw a frame this recently does not sleep: above 500 frames a second it never does.
constexpr base::Duration spin_time = std::chrono::milliseconds(2);
/// Where every CPU has a worker, spinning keeps the programs that it waits for from running.
constexpr base::Duration crowded_spin_time = std::chrono::microseconds(50);

/// How long a worker sleeps after `quiet` without a frame: a sixteenth of that, within bounds.
/// Waking takes up to 30 µs of CPU in a virtual machine, so the longest nap idles at 1.5% of a
/// core.
constexpr base::Duration nap_length(base::Duration quiet, base::Instant now,
                                    base::Instant deadline) {
  if (deadline <= now) return {};
  const base::Duration nap = std::clamp<base::Duration>(quiet / 16, std::chrono::microseconds(50),
                                                        std::chrono::milliseconds(2));
  return std::min(now + nap, deadline) - now;
}

}  // namespace headgate::dpdk
