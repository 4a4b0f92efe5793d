#include "probe.hpp"

#include <algorithm>

namespace headgate::ctl {
namespace {

/// Above a leaky bucket's default `max_delay`, so that a held request is not taken for a lost one.
constexpr Seconds request_timeout{10};

Attempt::Outcome outcome_of(const Response& response) {
  if (response.status == 0) return Attempt::Outcome::unanswered;
  return is_refusal(response) ? Attempt::Outcome::refused : Attempt::Outcome::admitted;
}

}  // namespace

ProbeEnd probe(const ProbeBounds& bounds, const ProbeWorld& world, uint64_t seed) {
  std::mt19937_64 random(seed);
  unsigned failures = 0;
  for (unsigned sent = 1;; ++sent) {
    Attempt attempt{.at = world.elapsed()};
    attempt.response = world.send(std::min(request_timeout, bounds.time - attempt.at));
    attempt.outcome = outcome_of(attempt.response);

    std::optional<ProbeEnd> end;
    if (attempt.outcome == Attempt::Outcome::admitted) {
      if (failures > 0 && bounds.until_recovered) end = ProbeEnd::recovered;
      failures = 0;
    } else {
      // "Retry-After: 0" taken at its word would make a tight loop.
      const Seconds told = read_retry_after(attempt.response).value_or(Seconds(0));
      attempt.told_to_wait = told > Seconds(0);
      attempt.wait = attempt.told_to_wait ? told : back_off(failures, random);
      if (++failures > bounds.retries) end = ProbeEnd::retries;
    }
    if (!end && sent == bounds.requests) end = ProbeEnd::requests;
    if (!end && world.elapsed() + attempt.wait.value_or(Seconds(0)) >= bounds.time) {
      end = ProbeEnd::time;
    }
    if (end) attempt.wait.reset();
    world.report(attempt);
    if (end) return *end;
    if (attempt.wait) world.sleep(*attempt.wait);
  }
}

}  // namespace headgate::ctl
