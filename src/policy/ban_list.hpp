#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ban_table.hpp"
#include "headgate/policy/bans.hpp"

namespace headgate::policy {

/// The writer's side of the bans: who, why and until when, and the changes that a mirror has
/// missed.
class BanList {
 public:
  explicit BanList(const base::Hasher& hasher) : table_(hasher) {}

  /// Replaces any ban of the same prefix. False if the list is full.
  bool add(const Ban& ban);
  bool remove(const base::Prefix& prefix);
  void expire(base::Instant now);

  [[nodiscard]] std::vector<Ban> list(base::Instant now, size_t at_most) const;
  void take_changes(BlockChanges& changes);

  [[nodiscard]] const BanTable& table() const { return table_; }

 private:
  /// A mirror that is further behind than this starts over.
  static constexpr size_t max_changes = 1 << 17;

  struct Entry {
    base::Instant until;
    const std::string* rule = nullptr;
  };

  void note(const BlockChanges::Change& change);

  BanTable table_;
  std::map<base::Prefix, Entry> entries_;
  std::set<std::pair<base::Instant, base::Prefix>> by_end_;
  std::set<std::string> rule_names_;
  std::vector<BlockChanges::Change> changes_;
  bool start_over_ = true;
};

}  // namespace headgate::policy
