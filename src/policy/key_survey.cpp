#include "key_survey.hpp"

#include <utility>

namespace headgate::policy {
namespace {

bool is_shared(const KeySurvey::Counter& counter) {
  return counter.quota->spec.scope != base::Scope::local;
}

void add_limit(KeyState& state, const KeySurvey::Counter& counter, const limit::Usage& usage) {
  const limit::Spec& spec = counter.quota->spec;
  const limit::Balance& balance = usage.balance;
  const LimitState& added = state.limits.emplace_back(
      LimitState{.rate = {spec.count, spec.open ? base::Duration{} : spec.period, spec.monthly},
                 .applies = counter.applies,
                 .used = usage.used,
                 .used_before = usage.used_before,
                 .remaining = balance.remaining,
                 .reset = balance.reset,
                 .retry_after = balance.wait});
  if (!counter.applies) return;
  if (state.limit &&
      std::pair(balance.wait, state.remaining) <= std::pair(state.retry_after, balance.remaining))
    return;
  state.limit = added.rate;
  state.remaining = balance.remaining;
  state.reset = balance.reset;
  state.retry_after = balance.wait;
}

}  // namespace

void read_counters(std::span<KeySurvey> surveys, const limit::Limiter& limiter, base::Now now,
                   const CountSource& fleet) {
  std::vector<limit::Call> questions;
  for (const KeySurvey& survey : surveys) {
    for (const KeySurvey::Counter& counter : survey.counters) {
      if (is_shared(counter))
        questions.push_back(
            limit::Limiter::question_about(*counter.quota, counter.name, counter.cost));
    }
  }
  const std::vector<limit::Answer> answers =
      fleet && !questions.empty() ? fleet(questions) : std::vector<limit::Answer>{};
  auto next = answers.begin();
  for (KeySurvey& survey : surveys) {
    for (const KeySurvey::Counter& counter : survey.counters) {
      std::optional<limit::Answer> answer;
      if (is_shared(counter) && next != answers.end()) answer = *next++;
      survey.state.of_fleet |= answer.has_value();
      add_limit(survey.state, counter,
                limiter.usage(*counter.quota, counter.hash, now, answer, counter.cost));
    }
  }
}

}  // namespace headgate::policy
