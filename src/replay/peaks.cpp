#include "peaks.hpp"

#include <algorithm>
#include <chrono>
#include <vector>

namespace headgate::replay {
namespace {

struct WindowShape {
  base::Duration length;
  base::Duration grain;  ///< Use leaves the window at the next multiple of this.
};

constexpr std::array<WindowShape, 3> window_shapes{{
    {std::chrono::seconds(1), base::Duration(1)},
    {std::chrono::minutes(1), base::Duration(1)},
    {std::chrono::days(1), std::chrono::hours(1)},
}};

}  // namespace

void Peaks::add(uint64_t key, uint64_t amount, base::Duration time) {
  if (keys_.size() == max_keys_ && !keys_.contains(key)) {
    left_keys_out_ = true;
    return;
  }
  std::array<Use, windows>& uses = keys_[key];
  for (size_t at = 0; at < windows; ++at) {
    auto& [entries, ended] = windows_[at];
    for (; !entries.empty() && entries.front().end <= time; entries.pop_front(), ++ended)
      entries.front().use->current -= entries.front().amount;

    const auto [length, grain] = window_shapes[at];
    const base::Duration end = (time + length + grain - base::Duration(1)) / grain * grain;
    Use& use = uses[at];
    if (use.last_entry <= ended || entries[use.last_entry - ended - 1].end != end) {
      entries.push_back({end, &use, 0});
      use.last_entry = ended + entries.size();
    }
    entries[use.last_entry - ended - 1].amount += amount;
    use.current += amount;
    use.peak = std::max(use.peak, use.current);
  }
}

Suggestion Peaks::suggestion() const {
  Suggestion suggestion{.keys = keys_.size()};
  std::vector<uint64_t> peaks;
  for (size_t at = 0; at < windows && !keys_.empty(); ++at) {
    peaks.clear();
    for (const auto& [key, uses] : keys_) peaks.push_back(uses[at].peak);
    std::ranges::sort(peaks, std::greater());
    // The least that no more than so many keys in a thousand went past.
    const auto passed_by = [&](size_t thousandths) {
      return peaks[peaks.size() * thousandths / 1000];
    };
    suggestion.periods[at] = {passed_by(500), passed_by(100), passed_by(10), passed_by(1),
                              passed_by(0)};
  }
  return suggestion;
}

}  // namespace headgate::replay
