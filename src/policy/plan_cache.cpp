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
  refresh_after_ = lifetime - lifetime / 4;
  longest_trust_ = std::max<base::Duration>(lifetime, std::chrono::minutes(5));
  timeout_ = timeout;
}

PlanCache::Reading PlanCache::read_unsettled(Entry& entry, base::Instant now) {
  if (entry.asking && now >= entry.time() + timeout_) give_up(entry, now);
  const bool awaits_healthy_store = entry.asking && !store_failing_;
  return {
      .tag = static_cast<PlanTag>(entry.tag),
      .is_first = !entry.known || (entry.outdated && awaits_healthy_store),
      .is_stale = entry.known && awaits_healthy_store,
      .should_ask = !entry.asking && now >= entry.time() + std::min(lifetime_, retry_after_failure),
      .is_guess = !entry.answered};
}

bool PlanCache::is_pending(uint64_t key_id, base::Instant now) {
  const Reading reading = read(key_id, now);
  return reading.is_first || reading.is_stale || find(key_id) == nullptr;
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
  entry->outdated = has_expired(*entry, now);
  entry->asking = true;
  entry->set_time(now);
  return true;
}

PlanCache::Entry& PlanCache::make_room(uint64_t key_id, base::Instant now) {
  // Keys with a plan go last, so invented keys can take one place of a line and no more.
  const auto worth = [&](const Entry& entry) {
    return std::tuple(entry.id != 0, entry.tag != 0, entry.asking && now < entry.time() + timeout_,
                      entry.time());
  };
  Line& line = line_of(key_id);
  Entry& entry = *std::min_element(line.begin(), line.end(), [&](const Entry& a, const Entry& b) {
    return worth(a) < worth(b);
  });
  if (entry.tag != 0 && !has_expired(entry, now)) events_[Event::plan_evicted].add();
  entry = {};
  entry.id = key_id & id_mask;
  return entry;
}

void PlanCache::give_up(Entry& entry, base::Instant now) {
  events_[Event::plan_lookup_failed].add();
  store_failing_ = true;
  entry.known = true;
  entry.asking = false;
  entry.outdated = true;
  entry.set_time(now);
}

void PlanCache::answer(uint64_t key_id, PlanTag tag, bool failed) {
  // An answer that finds no room is a look-up that times out.
  std::ignore = answers_.push({key_id, tag, failed});
}

void PlanCache::unchanged(base::Instant from, base::Instant to) {
  unchanged_from_.store(from, std::memory_order_relaxed);
  unchanged_to_.store(to, std::memory_order_release);
}

bool PlanCache::take_answers(base::Instant now) {
  bool any = false;
  for (Answer answer; answers_.pop(answer); any = true) {
    Entry* entry = find(answer.key_id);
    if (entry == nullptr) {  // Another key took its place meanwhile, and a request may wait for it.
      entry = &make_room(answer.key_id, now);
      entry->known = entry->outdated = true;
      entry->set_time(now);
    }
    if (answer.failed) {
      if (entry->asking) give_up(*entry, now);
      continue;
    }
    if (answer.tag != 0 && entry->tag == 0)
      budget_whole_at_ = std::max(budget_whole_at_, now) - miss_cost;
    // A late answer is of unknown age, so it serves only until the key is asked for again.
    entry->outdated = entry->outdated && !entry->asking;
    entry->asking = false;
    entry->known = entry->answered = true;
    entry->tag = answer.tag;
    store_failing_ = false;
  }
  return any;
}

}  // namespace headgate::policy
