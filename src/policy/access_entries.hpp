#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "headgate/policy/access_entry.hpp"
#include "headgate/policy/bans.hpp"
#include "prefix_table.hpp"

namespace headgate::policy {

/// The writer's side of the bans and timed exemptions: who, why and until when. It keeps the tables
/// that workers read, and notes what the XDP mirror and the fleet have yet to hear.
class AccessEntries {
 public:
  using Kind = AccessEntry::Kind;
  using Key = std::pair<base::Prefix, Kind>;
  enum class Origin : uint8_t { this_host, fleet };

  explicit AccessEntries(const base::Hasher& hasher) : bans_(hasher), exemptions_(hasher) {}

  /// Takes the entry unless it has a later one. False if there is no room.
  bool merge(const AccessEntry& entry, Origin origin, base::Instant now);
  /// Like merge(), but first moves the stamp past that of the entry which it replaces.
  bool replace(AccessEntry entry, base::Instant now);
  void expire(base::Instant now);

  [[nodiscard]] bool in_force(const Key& key, base::Instant now) const;
  /// One for each prefix, in order, after `after`: the entry that lasts longest.
  [[nodiscard]] std::vector<Ban> list(bool exemptions, const std::optional<base::Prefix>& after,
                                      size_t at_most, base::Instant now) const;
  /// All kinds, tombstones too, in order from `from`. Returns the key to go on from.
  std::optional<Key> copy(const Key& from, size_t at_most, std::vector<AccessEntry>& out) const;
  [[nodiscard]] uint64_t version() const { return version_; }

  /// What the XDP maps have yet to hear.
  void take_changes(BlockChanges& changes);

  /// Global entries that the fleet may lack: new ones, and with `also_old` those that it has not
  /// shown since reshare(). Returns whether there may be more.
  bool take_unshared(size_t at_most, bool also_old, std::vector<AccessEntry>& out);
  void reshare();

  [[nodiscard]] const PrefixTable& bans() const { return bans_; }
  [[nodiscard]] const PrefixTable& exemptions() const { return exemptions_; }

 private:
  /// A mirror or a fleet that is further behind than this goes through everything.
  static constexpr size_t max_backlog = 1 << 17;

  struct Value {
    int64_t stamp_us = 0;
    base::Instant until = AccessEntry::ended;
    base::Instant keep_until = AccessEntry::ended;
    const std::string* rule = nullptr;
    uint32_t shared_in_round = 0;  // Equals `round_` once Redis has shown it, or it is on its way.

    [[nodiscard]] base::Instant next_event() const {
      return until == AccessEntry::ended ? keep_until : until;
    }
  };
  using Map = std::map<Key, Value>;
  using Timer = std::pair<base::Instant, Key>;

  static AccessEntry entry_of(const Map::value_type& held);
  void schedule(const Map::value_type& held);
  void update_table(Map::const_iterator changed);
  void queue_for_fleet(const Key& key);

  PrefixTable bans_;
  PrefixTable exemptions_;
  Map entries_;
  std::vector<Timer> timers_;  // A heap, soonest first. An entry that changed leaves a stale one.
  std::set<std::string> rule_names_;
  uint64_t version_ = 0;

  BlockChanges unmirrored_{.start_over = true};

  uint32_t round_ = 1;  // reshare() counts it up, which marks every entry as unshared at once.
  std::deque<Key> newly_unshared_;
  std::optional<Key> walk_from_;  // The search for older entries that the fleet lacks.
};

}  // namespace headgate::policy
