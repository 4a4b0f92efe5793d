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

void HeldCounters::add(base::Duration time) {
  const auto time_ms = std::chrono::ceil<std::chrono::milliseconds>(time).count();
  const auto& bounds = HeldTimes::bounds_ms;
  buckets_[std::ranges::lower_bound(bounds, time_ms) - bounds.begin()].add();
  sum_us_.add(time / std::chrono::microseconds(1));
}

void HeldCounters::add_to(HeldTimes& times) const {
  for (size_t at = 0; at < buckets_.size(); ++at) times.buckets[at] += buckets_[at].get();
  times.sum += std::chrono::microseconds(sum_us_.get());
}

}  // namespace headgate::policy
