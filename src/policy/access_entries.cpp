#include "access_entries.hpp"

#include <algorithm>
#include <functional>
#include <iterator>

namespace headgate::policy {

bool AccessEntries::merge(const AccessEntry& entry, Origin origin, base::Instant now) {
  const Key key{entry.prefix, entry.kind};
  // Restoring adds keys in order.
  const bool is_last = entries_.empty() || std::prev(entries_.end())->first < key;
  auto held = is_last ? entries_.end() : entries_.lower_bound(key);
  const bool known = held != entries_.end() && held->first == key;
  const base::Instant until = entry.until > now ? entry.until : AccessEntry::ended;
  base::Instant keep_until = is_global(entry.kind) ? std::max(until, entry.keep_until) : until;

  if (known) {
    Value& old = held->second;
    const bool same_stamp = entry.stamp_us == old.stamp_us;
    const bool lifts = entry.until == AccessEntry::ended && old.until != AccessEntry::ended;
    if (entry.stamp_us < old.stamp_us || (same_stamp && !lifts)) {
      if (same_stamp && origin == Origin::fleet) old.shared_in_round = round_;
      return true;
    }
    if (is_global(entry.kind)) {
      const bool endless = old.keep_until == base::never;
      keep_until =
          std::max(keep_until, endless ? now + AccessEntry::tombstone_life : old.keep_until);
    }
  } else if (keep_until <= now) {
    return true;
  }
  const PrefixTable& table = is_exemption(entry.kind) ? exemptions_ : bans_;
  if (until > now && table.size() >= max_bans && !table.contains(entry.prefix)) return false;

  if (!known) held = entries_.try_emplace(held, key);
  held->second = {entry.stamp_us, until, keep_until, &*rule_names_.insert(entry.rule).first,
                  origin == Origin::fleet ? round_ : 0};
  update_table(held);
  schedule(*held);
  if (origin == Origin::this_host && is_global(entry.kind)) queue_for_fleet(key);
  ++version_;
  return true;
}

bool AccessEntries::replace(AccessEntry entry, base::Instant now) {
  if (const auto old = entries_.find({entry.prefix, entry.kind}); old != entries_.end()) {
    entry.stamp_us = std::max(entry.stamp_us, old->second.stamp_us + 1);
  }
  return merge(entry, Origin::this_host, now);
}

void AccessEntries::schedule(const Map::value_type& held) {
  if (held.second.next_event() == base::never) return;
  if (timers_.size() > 2 * entries_.size() + 1024) {
    timers_.clear();
    for (const auto& [key, value] : entries_) timers_.emplace_back(value.next_event(), key);
    std::ranges::make_heap(timers_, std::greater());
    return;
  }
  timers_.emplace_back(held.second.next_event(), held.first);
  std::ranges::push_heap(timers_, std::greater());
}

void AccessEntries::expire(base::Instant now) {
  while (!timers_.empty() && timers_.front().first <= now) {
    std::ranges::pop_heap(timers_, std::greater());
    const auto held = entries_.find(timers_.back().second);
    timers_.pop_back();
    if (held == entries_.end() || held->second.next_event() > now) continue;
    if (std::exchange(held->second.until, AccessEntry::ended) != AccessEntry::ended) {
      update_table(held);
    }
    if (held->second.keep_until <= now) {
      entries_.erase(held);
    } else {
      schedule(*held);
    }
  }
}

void AccessEntries::update_table(Map::const_iterator changed) {
  const base::Prefix prefix = changed->first.first;
  const bool exemption = is_exemption(changed->first.second);
  while (changed != entries_.begin() && std::prev(changed)->first.first == prefix) --changed;
  base::Instant until = AccessEntry::ended;
  for (; changed != entries_.end() && changed->first.first == prefix; ++changed) {
    if (is_exemption(changed->first.second) != exemption) continue;
    until = std::max(until, changed->second.until);
  }

  PrefixTable& table = exemption ? exemptions_ : bans_;
  const bool removed = until == AccessEntry::ended;
  if (removed) {
    table.erase(prefix);
  } else {
    table.set(prefix, until);
  }
  if (unmirrored_.bans.size() + unmirrored_.exemptions.size() == max_backlog) {
    unmirrored_ = {.start_over = true};
  }
  if (unmirrored_.start_over) return;
  (exemption ? unmirrored_.exemptions : unmirrored_.bans).push_back({prefix, until, removed});
}

bool AccessEntries::in_force(const Key& key, base::Instant now) const {
  const auto held = entries_.find(key);
  return held != entries_.end() && held->second.until > now;
}

std::vector<Ban> AccessEntries::list(bool exemptions, const std::optional<base::Prefix>& after,
                                     size_t at_most, base::Instant now) const {
  std::vector<Ban> listed;
  if ((exemptions ? exemptions_ : bans_).size() == 0) return listed;
  auto held = after ? entries_.upper_bound({*after, Kind::global_exemption}) : entries_.begin();
  for (; held != entries_.end(); ++held) {
    const auto& [prefix, kind] = held->first;
    const Value& value = held->second;
    if (is_exemption(kind) != exemptions || value.until <= now) continue;
    if (listed.empty() || listed.back().prefix != prefix) {
      if (listed.size() == at_most) break;
      listed.push_back({prefix, AccessEntry::ended});
    }
    if (value.until < listed.back().until) continue;
    listed.back() = {prefix, value.until, *value.rule,
                     is_global(kind) ? Reach::everywhere : Reach::this_host};
  }
  return listed;
}

AccessEntry AccessEntries::entry_of(const Map::value_type& held) {
  const auto& [key, value] = held;
  return {key.first, key.second, value.stamp_us, value.until, value.keep_until, *value.rule};
}

std::optional<AccessEntries::Key> AccessEntries::copy(const Key& from, size_t at_most,
                                                      std::vector<AccessEntry>& out) const {
  for (auto held = entries_.lower_bound(from); held != entries_.end(); ++held) {
    if (at_most-- == 0) return held->first;
    out.push_back(entry_of(*held));
  }
  return std::nullopt;
}

void AccessEntries::take_changes(BlockChanges& changes) {
  changes = std::exchange(unmirrored_, {});
  if (!changes.start_over) return;
  for (const auto& [key, value] : entries_) {
    if (value.until == AccessEntry::ended) continue;
    auto& list = is_exemption(key.second) ? changes.exemptions : changes.bans;
    if (list.empty() || list.back().prefix != key.first) list.push_back({key.first, value.until});
    list.back().until = std::max(list.back().until, value.until);
  }
}

void AccessEntries::queue_for_fleet(const Key& key) {
  if (newly_unshared_.size() == max_backlog) {
    newly_unshared_.clear();
    walk_from_ = Key{{.bits = 0}, {}};
  }
  newly_unshared_.push_back(key);
}

void AccessEntries::reshare() {
  ++round_;
  walk_from_ = Key{{.bits = 0}, {}};
}

bool AccessEntries::take_unshared(size_t at_most, bool also_old, std::vector<AccessEntry>& out) {
  const auto offer = [&](Map::value_type& held) {
    if (is_global(held.first.second) &&
        std::exchange(held.second.shared_in_round, round_) != round_) {
      out.push_back(entry_of(held));
    }
  };
  for (; !newly_unshared_.empty() && out.size() < at_most; newly_unshared_.pop_front()) {
    if (const auto held = entries_.find(newly_unshared_.front()); held != entries_.end()) {
      offer(*held);
    }
  }
  if (also_old && walk_from_) {
    auto held = entries_.lower_bound(*walk_from_);
    for (size_t looks = 64 * at_most; looks > 0 && held != entries_.end() && out.size() < at_most;
         --looks) {
      offer(*held++);
    }
    walk_from_ = held == entries_.end() ? std::nullopt : std::optional(held->first);
  }
  return !newly_unshared_.empty() || (also_old && walk_from_);
}

}  // namespace headgate::policy
