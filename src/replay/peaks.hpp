#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <unordered_map>

#include "headgate/replay/report.hpp"

namespace headgate::replay {

/// The most that each key of one rule used in any second, minute and day.
///
/// The windows slide, because a limit that is taken from fixed ones would refuse a burst that lies
/// across their edge. A day's use is kept by the hour, so its peak may take in up to 25 hours.
class Peaks {
 public:
  /// Keys past `max_keys` are left out.
  explicit Peaks(size_t max_keys) : max_keys_(max_keys) {}

  /// `time` never goes back.
  void add(uint64_t key, uint64_t amount, base::Duration time);

  [[nodiscard]] Suggestion suggestion() const;
  [[nodiscard]] bool left_keys_out() const { return left_keys_out_; }

 private:
  static constexpr size_t windows = std::tuple_size_v<decltype(Suggestion::periods)>;

  struct Use {
    uint64_t current = 0;
    uint64_t peak = 0;
    uint64_t last_entry = 0;  // Counted from 1, over all that its window has had.
  };

  struct Entry {
    base::Duration end;
    Use* use;
    uint64_t amount;
  };

  struct Window {
    std::deque<Entry> entries;
    uint64_t ended = 0;
  };

  size_t max_keys_;
  std::unordered_map<uint64_t, std::array<Use, windows>> keys_;
  std::array<Window, windows> windows_;
  bool left_keys_out_ = false;
};

}  // namespace headgate::replay
