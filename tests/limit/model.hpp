#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>

#include "headgate/limit/quota.hpp"

namespace headgate::limit {

/// The five algorithms as the manual words them, with no care for speed. Times are nanoseconds from
/// the start of a window, and never go back.
class Model {
 public:
  explicit Model(const Spec& spec)
      : spec_(spec),
        count_(spec.count),
        period_(spec.period.count()),
        cost_(spec.cost),
        level_(Wide{spec.burst} * period_) {}

  [[nodiscard]] bool admits(int64_t now) const {
    if (spec_.algorithm != base::Algorithm::leaky_bucket) return remaining(now) >= cost_;
    const auto waiting =
        std::ranges::count_if(turns_, [&](Wide turn) { return turn > now * count_; });
    const Wide wait = turn(now) - now * count_;
    return wait == 0 || (waiting < Wide{spec_.queue} && wait <= spec_.max_delay.count() * count_);
  }

  /// Not for leaky_bucket.
  [[nodiscard]] Wide remaining(int64_t now) const {
    const Wide window = now / period_;
    switch (spec_.algorithm) {
      case base::Algorithm::token_bucket: return level(now) / period_;
      case base::Algorithm::fixed_window: return count_ - in_window(window);
      case base::Algorithm::sliding_window:
        return count_ - in_window(window) -
               in_window(window - 1) * ((window + 1) * period_ - now) / period_;
      default:
        return count_ - cost_ * (times_.end() - std::ranges::upper_bound(times_, now - period_));
    }
  }

  /// Returns how long the request is held.
  int64_t admit(int64_t now) {
    level_ = level(now) - cost_ * period_;
    last_ = now;
    windows_[now / period_] += cost_;
    times_.push_back(now);
    if (spec_.algorithm != base::Algorithm::leaky_bucket) return 0;
    turns_.push_back(turn(now));
    while (turns_.size() > 1 && turns_.front() <= now * count_) turns_.pop_front();
    return static_cast<int64_t>((turns_.back() + count_ - 1) / count_ - now);
  }

 private:
  /// Tokens times the period.
  [[nodiscard]] Wide level(int64_t now) const {
    return std::min(level_ + (now - last_) * count_, spec_.burst * period_);
  }
  /// When a request would leave, times the count.
  [[nodiscard]] Wide turn(int64_t now) const {
    return std::max(now * count_, turns_.empty() ? 0 : turns_.back() + cost_ * period_);
  }
  [[nodiscard]] Wide in_window(Wide window) const {
    const auto found = windows_.find(window);
    return found == windows_.end() ? 0 : found->second;
  }

  Spec spec_;
  Wide count_;
  Wide period_;
  Wide cost_;
  Wide level_;
  int64_t last_ = 0;
  std::map<Wide, Wide> windows_;
  std::deque<Wide> times_;
  std::deque<Wide> turns_;
};

}  // namespace headgate::limit
