#pragma once

#include <initializer_list>
#include <nlohmann/json.hpp>
#include <string>

#include "headgate/control/protocol.hpp"

namespace headgate::ctl {

/// The stats now and a moment ago, which together give rates.
class Interval {
 public:
  using Path = std::initializer_list<std::string>;

  /// `before` may be null, or from before a restart: then every rate is zero.
  Interval(const control::Json& before, const control::Json& now)
      : before_(before), now_(now), seconds_(uptime(now) - uptime(before)) {}

  [[nodiscard]] const control::Json& now() const { return now_; }

  /// Zero also for a counter that a reload has just brought or started anew.
  [[nodiscard]] double rate(Path path) const {
    const control::Json* earlier = find(before_, path);
    const control::Json* later = find(now_, path);
    if (seconds_ <= 0 || earlier == nullptr || later == nullptr || *later < *earlier) return 0;
    return (later->get<double>() - earlier->get<double>()) / seconds_;
  }

 private:
  static double uptime(const control::Json& stats) {
    return stats.is_null() ? 0 : stats.at("uptime_seconds").get<double>();
  }

  static const control::Json* find(const control::Json& stats, Path path) {
    const control::Json* node = &stats;
    for (const std::string& step : path) {
      const auto member = node->find(step);
      if (member == node->end()) return nullptr;
      node = &*member;
    }
    return node;
  }

  const control::Json& before_;
  const control::Json& now_;
  double seconds_;
};

}  // namespace headgate::ctl
