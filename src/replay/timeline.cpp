#include "timeline.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <utility>

namespace headgate::replay {
namespace {

/// Each step divides the next, so that slots merge whole.
base::Duration wider_step(base::Duration step) {
  using namespace std::chrono_literals;
  static constexpr std::array<base::Duration, 12> steps{5s,    10s, 30s, 1min, 5min, 10min,
                                                        30min, 1h,  3h,  6h,   12h,  24h};
  const auto* wider = std::ranges::upper_bound(steps, step);
  return wider == steps.end() ? step * 2 : *wider;
}

void lay_out(Timeline& timeline, base::Duration first, base::Duration step) {
  timeline.step = step;
  timeline.start = first - first % step;
}

policy::RequestTotals& slot_at(Timeline& timeline, base::Duration time) {
  const size_t index = (time - timeline.start) / timeline.step;
  if (index >= timeline.slots.size()) timeline.slots.resize(index + 1);
  return timeline.slots[index];
}

void widen(Timeline& timeline) {
  const Timeline narrow = std::exchange(timeline, {timeline.unit});
  lay_out(timeline, narrow.start, wider_step(narrow.step));
  base::Duration time = narrow.start;
  for (const policy::RequestTotals& part : narrow.slots) {
    policy::RequestTotals& whole = slot_at(timeline, time);
    whole.seen += part.seen;
    whole.allowed += part.allowed;
    whole.delayed += part.delayed;
    whole.refused += part.refused;
    time += narrow.step;
  }
}

}  // namespace

void add_to_timeline(Timeline& timeline, base::Duration unix_time, policy::Verdict verdict) {
  if (timeline.slots.empty()) lay_out(timeline, unix_time, std::chrono::seconds(1));
  unix_time = std::max(unix_time, timeline.start);
  while (std::cmp_greater_equal((unix_time - timeline.start) / timeline.step, max_timeline_slots)) {
    widen(timeline);
  }
  policy::RequestTotals& slot = slot_at(timeline, unix_time);
  ++slot.seen;
  slot.allowed += verdict == policy::Verdict::allow;
  slot.delayed += verdict == policy::Verdict::delay;
  slot.refused += verdict == policy::Verdict::refuse;
}

}  // namespace headgate::replay
