#include "plan_cache.hpp"

#include <algorithm>
#include <tuple>

namespace headgate::policy {
namespace {

constexpr base::Duration retry_after_failure = std::chrono::seconds(1);
constexpr base::Duration budget_span = std::chrono::seconds(2);

}  // namespace

// Twice the slots, so that few lines are asked to hold more keys than they can.
PlanCache::PlanCache(size_t capacity, unsigned worker, Events& events)
    : lines_(capacity / 2 + 1, base::Paging::on_use), events_(events), worker_(worker) {}

void PlanCache::configure(base::Duration lifetime, base::Duration timeout) {
  lifetime_ = lifetime;
  timeout_ = timeout;
}

PlanCache::Entry* PlanCache::find(uint64_t key_id) {
  for (Entry& entry : line_of(key_id)) {
    if (entry.key_id == key_id) return &entry;
  }
  return nullptr;
}

PlanCache::Reading PlanCache::read(uint64_t key_id, base::Instant now) {
  Entry* entry = find(key_id);
  if (entry == nullptr) return {.should_ask = true, .is_guess = true};
  if (entry->asking && now >= entry->due) give_up(*entry, now);
  return {.tag = entry->tag,
          .is_first = !entry->known,
          .is_stale = entry->known && entry->asking && !store_failing_,
          .should_ask = now >= entry->due,
          .is_guess = !entry->answered};
}

bool PlanCache::spend_miss(uint64_t client, base::Instant now) {
  const base::Instant spent = std::max(budget_whole_at_, now) + miss_cost;
  if (spent > now + budget_span) return false;
  if (spent > now + budget_span / 2) {
    base::Instant& whole_at = reserve_whole_at_[base::reduce(client, reserve_whole_at_.size())];
    const base::Instant own = std::max(whole_at, now) + reserve_cost;
    if (own > now + budget_span) return false;
    whole_at = own;
  }
  budget_whole_at_ = spent;
  return true;
}

bool PlanCache::ask(uint64_t key_id, std::string_view api_key, uint64_t client, base::Instant now) {
  Entry* entry = find(key_id);
  const bool may_miss = entry == nullptr || entry->tag == 0;
  if (lookups_.size() >= max_in_flight || (may_miss && !spend_miss(client, now)) ||
      !lookups_.push({base::sha256(api_key), key_id, worker_})) {
    events_[Event::plan_lookup_over_budget].add();
    return false;
  }
  events_[Event::plan_lookup].add();
  if (entry == nullptr) entry = &make_room(key_id, now);
  entry->asking = true;
  entry->due = now + timeout_;
  return true;
}

PlanCache::Entry& PlanCache::make_room(uint64_t key_id, base::Instant now) {
  // Keys with a plan go last, so invented keys can take one place of a line and no more.
  const auto worth = [&](const Entry& entry) {
    return std::tuple(entry.key_id != 0, entry.tag != 0, entry.asking && now < entry.due,
                      entry.due);
  };
  Line& line = line_of(key_id);
  Entry& entry = *std::min_element(line.begin(), line.end(), [&](const Entry& a, const Entry& b) {
    return worth(a) < worth(b);
  });
  if (entry.tag != 0 && now < entry.due) events_[Event::plan_evicted].add();
  entry = {.key_id = key_id};
  return entry;
}

void PlanCache::give_up(Entry& entry, base::Instant now) {
  events_[Event::plan_lookup_failed].add();
  store_failing_ = true;
  entry.known = true;
  entry.asking = false;
  entry.due = now + std::min(lifetime_, retry_after_failure);
}

void PlanCache::answer(uint64_t key_id, PlanTag tag, bool failed) {
  // An answer that finds no room is a look-up that times out.
  std::ignore = answers_.push({key_id, tag, failed});
}

bool PlanCache::take_answers(base::Instant now) {
  bool any = false;
  for (Answer answer; answers_.pop(answer); any = true) {
    Entry* entry = find(answer.key_id);
    if (entry == nullptr) continue;
    if (answer.failed) {
      if (entry->asking) give_up(*entry, now);
      continue;
    }
    if (answer.tag != 0 && entry->tag == 0)
      budget_whole_at_ = std::max(budget_whole_at_, now) - miss_cost;
    *entry = {answer.key_id, now + lifetime_, answer.tag, true, false, true};
    store_failing_ = false;
  }
  return any;
}

}  // namespace headgate::policy
