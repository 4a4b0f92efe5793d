#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "headgate/policy/decision.hpp"
#include "headgate/replay/report.hpp"

namespace headgate::replay {

/// Finds who was limited most, in bounded memory. The counts are exact for up to `capacity` names.
/// Past that the least limited are forgotten, so a count may be too low, and is never too high.
class LimitedCounts {
 public:
  static constexpr size_t capacity = 16384;

  /// `spell` gives the name that goes with `id`, and is called only for a new one.
  template <class Spell>
  void add(uint64_t id, policy::Verdict verdict, const Spell& spell) {
    auto found = counts_.find(id);
    if (found == counts_.end()) {
      if (counts_.size() == capacity) forget_lesser_half();
      found = counts_.emplace(id, Limited{spell()}).first;
    }
    ++(verdict == policy::Verdict::refuse ? found->second.refused : found->second.delayed);
  }

  /// The most limited first.
  [[nodiscard]] std::vector<Limited> top(size_t count) const;

 private:
  void forget_lesser_half();

  std::unordered_map<uint64_t, Limited> counts_;
};

}  // namespace headgate::replay
