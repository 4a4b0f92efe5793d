#include "ban_list.hpp"

namespace headgate::policy {

bool BanList::add(const Ban& ban) {
  if (entries_.size() >= max_bans && !entries_.contains(ban.prefix)) return false;
  Entry& entry = entries_[ban.prefix];
  by_end_.erase({entry.until, ban.prefix});
  entry = {ban.until, &*rule_names_.insert(ban.rule).first};
  if (ban.until != base::never) by_end_.emplace(ban.until, ban.prefix);
  table_.set(ban.prefix, ban.until);
  note({ban.prefix, ban.until, false});
  return true;
}

bool BanList::remove(const base::Prefix& prefix) {
  const auto entry = entries_.find(prefix);
  if (entry == entries_.end()) return false;
  table_.erase(prefix);
  note({prefix, entry->second.until, true});
  by_end_.erase({entry->second.until, prefix});
  entries_.erase(entry);
  return true;
}

void BanList::expire(base::Instant now) {
  while (!by_end_.empty() && by_end_.begin()->first <= now) {
    const base::Prefix ended = by_end_.begin()->second;
    remove(ended);
  }
}

std::vector<Ban> BanList::list(base::Instant now, size_t at_most) const {
  std::vector<Ban> bans;
  for (const auto& [prefix, entry] : entries_) {
    if (bans.size() == at_most) break;
    if (entry.until > now) bans.push_back({prefix, entry.until, *entry.rule});
  }
  return bans;
}

void BanList::note(const BlockChanges::Change& change) {
  if (changes_.size() == max_changes) {
    start_over_ = true;
    changes_.clear();
  }
  if (!start_over_) changes_.push_back(change);
}

void BanList::take_changes(BlockChanges& changes) {
  changes.start_over = std::exchange(start_over_, false);
  changes.bans = std::exchange(changes_, {});
  if (!changes.start_over) return;
  for (const auto& [prefix, entry] : entries_) changes.bans.push_back({prefix, entry.until, false});
}

}  // namespace headgate::policy
