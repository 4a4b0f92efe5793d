#include "wait_list.hpp"

#include <algorithm>

namespace headgate::policy {

WaitList::WaitList(limit::Core& core, PlanCache& plans) : core_(core), plans_(plans) {
  for_lookups_.reserve(capacity);
  free_.reserve(capacity);
  for (WaitId wait = capacity; wait > 0; --wait) free_.push_back(wait - 1);
}

std::optional<WaitId> WaitList::for_plan(uint64_t key_id, uint32_t cookie, base::Instant deadline) {
  if (free_.empty()) return std::nullopt;
  const WaitId wait = free_.back();
  free_.pop_back();
  ++size_;
  slots_[wait] = {.key_id = key_id, .deadline = deadline, .cookie = cookie, .queued = true};
  for_lookups_.push_back(wait);
  lookup_deadline_ = std::min(lookup_deadline_, deadline);
  return wait;
}

void WaitList::use(jwt::TokenCache* tokens) {
  tokens_ = tokens;
  if (!for_lookups_.empty()) lookup_deadline_ = base::Instant::min();
}

std::optional<WaitId> WaitList::for_token(uint64_t token_id, uint32_t cookie,
                                          base::Instant deadline) {
  const std::optional<WaitId> wait = for_plan(token_id, cookie, deadline);
  if (wait) slots_[*wait].is_for_token = true;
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

bool WaitList::is_answered(const Slot& slot, base::Instant now) {
  if (slot.is_for_token) return tokens_ == nullptr || !tokens_->is_pending(slot.key_id);
  return !plans_.is_pending(slot.key_id, now);
}

void WaitList::poll(base::Now now) {
  const bool has_tokens = tokens_ != nullptr && tokens_->advance(now);
  if (!plans_.take_answers(now.mono) && !has_tokens && now.mono < lookup_deadline_) return;
  lookup_deadline_ = base::never;
  std::erase_if(for_lookups_, [&](WaitId wait) {
    const Slot& slot = slots_[wait];
    if (slot.ended) {
      free_.push_back(wait);
      return true;
    }
    if (is_answered(slot, now.mono) || now.mono >= slot.deadline) return woken_.push(wait);
    lookup_deadline_ = std::min(lookup_deadline_, slot.deadline);
    return false;
  });
}

std::optional<uint32_t> WaitList::next_woken(base::Now now) {
  poll(now);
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
