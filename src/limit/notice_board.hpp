#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <vector>

#include "headgate/base/bytes.hpp"
#include "headgate/limit/store.hpp"
#include "spin_lock.hpp"

namespace headgate::limit {

/// Notices from other hosts, each kept until its key's next request here. They go by name, since
/// a key's place in the host's table is known only from a request. Any thread may use it.
class NoticeBoard {
 public:
  explicit NoticeBoard(size_t keys);

  /// Replaces the key's last notice, or else the one in its set that runs out first.
  void post(const Notice& notice);

  /// Nearly always false for a key without a notice. Reads one word.
  [[nodiscard]] bool may_hold(const Name& name) const {
    if (!used_.load(std::memory_order_relaxed)) return false;
    bool found = false;
    for (const auto& tag : tags_[set_of(name)]) {
      found |= tag.load(std::memory_order_relaxed) == tag_of(name);
    }
    return found;
  }

  /// Removes the key's notice. Goes without, rather than wait for a thread that has lost its CPU.
  std::optional<Notice> take(const Name& name) {
    if (!may_hold(name)) [[likely]] {
      return std::nullopt;
    }
    return remove(name);
  }

 private:
  static constexpr unsigned ways = 4;
  /// Sixteen bits of each way's name, or zero for an empty way.
  using Tags = std::array<std::atomic<uint16_t>, ways>;

  // Names are digests, so any of their bits will do.
  static uint16_t tag_of(const Name& name) { return base::load<uint16_t>(&name[12]) | 1; }
  [[nodiscard]] size_t set_of(const Name& name) const {
    return base::load<uint32_t>(&name[8]) & (tags_.size() - 1);
  }

  std::optional<Notice> remove(const Name& name);

  std::vector<Tags> tags_;
  std::vector<std::array<Notice, ways>> sets_;
  std::atomic<bool> used_{false};
  alignas(64) SpinLock lock_;
};

}  // namespace headgate::limit
