#pragma once

#include "evaluation.hpp"
#include "random_numbers.hpp"

namespace headgate::policy {

/// Fills in what a decision tells the client. `Replies` turns that into text.
class ReplyBuilder {
 public:
  ReplyBuilder(limit::Core& core, uint64_t seed) : core_(core), random_(seed) {}
  void use(const Rulebook& book);

  /// Over a limit, or without a key.
  void refuse(const Evaluation& e, const RuleResult& result);
  void refuse_blocked(const Evaluation& e, const Blocking& blocking) const;
  void refuse_as_ambiguous(const Evaluation& e) const;
  /// For the headers of an admitted request.
  void state_quota(const Evaluation& e);

 private:
  void start_reply(const Evaluation& e) const;

  limit::Core& core_;
  const Replies* replies_ = nullptr;
  uint32_t jitter_s_ = 0;
  RandomNumbers random_;
};

}  // namespace headgate::policy
