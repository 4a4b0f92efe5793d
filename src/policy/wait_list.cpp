#include "wait_list.hpp"

#include <algorithm>

namespace headgate::policy {

WaitList::WaitList(limit::Core& core, PlanCache& plans) : core_(core), plans_(plans) {
  for_plans_.reserve(capacity);
  free_.reserve(capacity);
  for (WaitId wait = capacity; wait > 0; --wait) free_.push_back(wait - 1);
}

std::optional<WaitId> WaitList::for_plan(uint64_t key_id, uint32_t cookie, base::Instant deadline) {
  if (free_.empty()) return std::nullopt;
  const WaitId wait = free_.back();
  free_.pop_back();
  ++size_;
  slots_[wait] = {.key_id = key_id, .deadline = deadline, .cookie = cookie, .queued = true};
  for_plans_.push_back(wait);
  plan_deadline_ = std::min(plan_deadline_, deadline);
  return wait;
}

std::optional<WaitId> WaitList::for_verdicts(std::span<const limit::Question> questions,
                                             uint32_t cookie, base::Now now) {
  if (free_.empty()) return std::nullopt;
  const WaitId wait = free_.back();
  slots_[wait] = {.verdicts = core_.ask(questions, wait, now), .cookie = cookie};
  if (!slots_[wait].verdicts) return std::nullopt;
  free_.pop_back();
  ++size_;
  return wait;
}

void WaitList::poll_plans(base::Instant now) {
  if (!plans_.take_answers(now) && now < plan_deadline_) return;
  plan_deadline_ = base::never;
  std::erase_if(for_plans_, [&](WaitId wait) {
    const Slot& slot = slots_[wait];
    if (slot.ended) {
      free_.push_back(wait);
      return true;
    }
    const PlanCache::Reading reading = plans_.read(slot.key_id, now);
    if (now >= slot.deadline || !(reading.is_first || reading.is_stale)) return woken_.push(wait);
    plan_deadline_ = std::min(plan_deadline_, slot.deadline);
    return false;
  });
}

std::optional<uint32_t> WaitList::next_woken(base::Now now) {
  poll_plans(now.mono);
  for (WaitId wait = 0; woken_.pop(wait);) {
    slots_[wait].queued = false;
    if (!slots_[wait].ended) return slots_[wait].cookie;
    free_.push_back(wait);
  }
  const std::optional<uint32_t> wait = core_.next_woken(now);
  return wait ? std::optional(slots_[*wait].cookie) : std::nullopt;
}

void WaitList::end(WaitId wait) {
  Slot& slot = slots_[wait];
  if (slot.verdicts) core_.end_wait(*slot.verdicts);
  slot.ended = true;
  --size_;
  if (!slot.queued) free_.push_back(wait);
}

}  // namespace headgate::policy
