#pragma once

#include <chrono>

namespace headgate::base {

using Duration = std::chrono::nanoseconds;

/// Monotonic time. Only the outer parts read a clock; the others are told the time.
using Instant = std::chrono::time_point<std::chrono::steady_clock, Duration>;

constexpr Instant never = Instant::max();

/// The time of a burst. Durations use `mono`; only window alignment, Date and logs use the offset.
struct Now {
  Instant mono;
  Duration unix_offset{};

  [[nodiscard]] constexpr Duration since_epoch() const {
    return mono.time_since_epoch() + unix_offset;
  }
};

/// Reads both system clocks.
inline Now read_clocks() {
  const Instant mono = std::chrono::steady_clock::now();
  return {mono, std::chrono::system_clock::now().time_since_epoch() - mono.time_since_epoch()};
}

}  // namespace headgate::base
