#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "headgate/base/ring.hpp"
#include "headgate/jwt/token_cache.hpp"
#include "headgate/limit/core.hpp"
#include "headgate/policy/decision.hpp"
#include "plan_cache.hpp"

namespace headgate::policy {

/// One worker's requests that wait: for a plan, for the verdict of exact rules, or for a token.
class WaitList {
 public:
  WaitList(limit::Core& core, PlanCache& plans);
  /// After a reload. Whoever waited for another cache is woken.
  void use(jwt::TokenCache* tokens);

  // None: there is no room.
  std::optional<WaitId> for_token(uint64_t token_id, uint32_t cookie, base::Instant deadline);
  std::optional<WaitId> for_plan(uint64_t key_id, uint32_t cookie, base::Instant deadline);
  std::optional<WaitId> for_verdicts(std::span<const limit::Question> questions, uint32_t cookie,
                                     base::Now now);

  /// Takes the answers about plans and tokens, and wakes who waited for them.
  void poll(base::Now now);
  std::optional<uint32_t> next_woken(base::Now now);
  [[nodiscard]] base::Instant next_deadline() const { return lookup_deadline_; }

  /// The core's name for a wait for verdicts.
  [[nodiscard]] std::optional<limit::WaitId> verdicts_of(WaitId wait) const {
    return slots_[wait].verdicts;
  }
  [[nodiscard]] bool is_for_token(WaitId wait) const { return slots_[wait].is_for_token; }
  /// When its request first had to wait, which may have been for something else.
  base::Instant& held_since(WaitId wait) { return slots_[wait].held_since; }
  void end(WaitId wait);
  /// How many have not ended.
  [[nodiscard]] const uint32_t& size() const { return size_; }

 private:
  static constexpr uint32_t capacity = 8192;

  struct Slot {
    uint64_t key_id = 0;
    base::Instant deadline;
    base::Instant held_since;
    std::optional<limit::WaitId> verdicts;
    uint32_t cookie = 0;
    bool queued = false;  // In `for_lookups_` or `woken_`, which then frees it if it has ended.
    bool ended = false;
    bool is_for_token = false;
  };

  bool is_answered(const Slot& slot, base::Instant now);

  limit::Core& core_;
  PlanCache& plans_;
  jwt::TokenCache* tokens_ = nullptr;
  std::vector<Slot> slots_{capacity};
  std::vector<WaitId> free_;
  std::vector<WaitId> for_lookups_;
  base::Ring<WaitId> woken_{capacity};
  uint32_t size_ = 0;
  base::Instant lookup_deadline_ = base::never;
};

}  // namespace headgate::policy
