#pragma once

#include <algorithm>
#include <cstdint>
#include <random>

#include "headgate/base/time.hpp"

namespace headgate::redis {

/// Exponential back-off with full jitter, so that a fleet does not return to Redis in step.
class Backoff {
 public:
  static constexpr base::Duration first_ceiling = std::chrono::milliseconds(25);
  static constexpr base::Duration last_ceiling = std::chrono::seconds(2);

  explicit Backoff(uint32_t seed = std::random_device{}()) : random_(seed) {}

  /// Uniform between zero and a ceiling that doubles with each call.
  base::Duration next() {
    const base::Duration wait{std::uniform_int_distribution<int64_t>(0, ceiling_.count())(random_)};
    ceiling_ = std::min(2 * ceiling_, last_ceiling);
    return wait;
  }

  void reset() { ceiling_ = first_ceiling; }

 private:
  std::minstd_rand random_;
  base::Duration ceiling_ = first_ceiling;
};

}  // namespace headgate::redis
