#include "telemetry.hpp"

#include <algorithm>

namespace headgate::policy {
namespace {

constexpr uint32_t max_stride = 1 << 20;

}  // namespace

uint32_t Sampler::take(uint64_t random) {
  const uint32_t weight = gap_;
  events_ += weight;
  // Past the tick's budget, each further quarter of it doubles the stride.
  if (++picks_ >= picks_per_tick_) {
    picks_ -= picks_per_tick_ / 4;
    stride_ = std::min(stride_ * 2, max_stride);
  }
  // A fixed gap could fall in step with clients that take turns.
  countdown_ = gap_ = 1 + base::reduce(random, 2 * stride_ - 1);
  return weight;
}

void Sampler::tick() {
  const uint32_t unpicked = gap_ - countdown_;
  stride_ = std::min<uint64_t>(1 + (events_ + unpicked) / picks_per_tick_, max_stride);
  countdown_ = gap_ = std::min(countdown_, stride_);
  events_ = picks_ = 0;
}

}  // namespace headgate::policy
