#pragma once

#include <array>
#include <cstdint>

#include "events.hpp"
#include "headgate/base/ring.hpp"
#include "headgate/policy/record.hpp"
#include "headgate/policy/stats.hpp"
#include "strikes.hpp"
#include "top_talkers.hpp"

namespace headgate::policy {

/// Picks every event while they are few, and else an even sample of a bounded size each tick.
class Sampler {
 public:
  explicit Sampler(uint32_t picks_per_tick) : picks_per_tick_(picks_per_tick) {}

  /// Counts an event. If it is picked, take() must follow.
  bool picks() { return --countdown_ == 0; }
  [[nodiscard]] bool picks_next() const { return countdown_ == 1; }
  /// How many events the picked one stands for.
  uint32_t take(uint64_t random);
  void tick();

 private:
  uint32_t countdown_ = 1;
  uint32_t gap_ = 1;     // What the countdown started from.
  uint32_t stride_ = 1;  // The mean gap.
  uint32_t picks_ = 0;
  uint32_t picks_per_tick_;
  uint64_t events_ = 0;  // In this tick.
};

/// One worker's share of HeldTimes.
class HeldCounters {
 public:
  void add(base::Duration time);
  /// From any thread.
  void add_to(HeldTimes& times) const;

 private:
  std::array<base::Counter, HeldTimes::bounds_ms.size() + 1> buckets_;
  base::Counter sum_us_;  // Nanoseconds would overflow within weeks under a full queue.
};

/// What a worker tells the control thread: counters, and bounded rings.
struct Telemetry {
  static constexpr base::Duration tick = std::chrono::milliseconds(100);

  std::array<base::Counter, 3> requests;  ///< By verdict.
  Events events;
  base::Ring<ClientSample> clients{2048};
  base::Ring<KeySample> keys{2048};
  base::Ring<Strike> strikes{1 << 14};
  base::Ring<StoredRecord> refusals{1024};
  HeldCounters held;
};

}  // namespace headgate::policy
