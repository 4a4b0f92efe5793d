#pragma once

#include <array>
#include <functional>

#include "evaluation.hpp"
#include "random_numbers.hpp"
#include "telemetry.hpp"

namespace headgate::policy {

/// Tells of one worker's decisions: counters, strikes, samples for `top`, the log and the observer.
class Reporter {
 public:
  struct Options {
    unsigned worker = 0;
    uint64_t seed = 0;
    Observer* observer = nullptr;
    std::function<void(base::Now)> on_strike;  ///< If given, it runs after each strike is queued.
  };

  Reporter(Telemetry& telemetry, Options options);
  void use(const Rulebook& book, Scratch& scratch);
  /// With the worker's timed work.
  void tick(base::Instant now);

  /// Of any request that has its verdict.
  void count(const Evaluation& e) {
    if (count(e.request.kind, e.hits, e.decision.verdict)) [[unlikely]]
      sample(e, sampler_for(e.request.kind));
  }
  /// Enough for a request that is not sampled. True if it is.
  bool count(Request::Kind kind, std::span<const Hit> hits, Verdict verdict) {
    for (const Hit& hit : hits) hit.allowance->counters[options_.worker].matched.add();
    if (kind == Request::Kind::http) telemetry_.requests[static_cast<size_t>(verdict)].add();
    return sampler_for(kind).picks();
  }
  bool samples_next(Request::Kind kind) { return sampler_for(kind).picks_next(); }

  /// Also of a request that some rule refuses or delays, if only in a dry run.
  void count_objections(const Evaluation& e, const RuleResult& decisive);
  void log_block(const Evaluation& e);
  /// Once for a request that waited or is delayed, with the sum of both.
  void count_held(const Request& request, base::Duration time) {
    if (request.kind == Request::Kind::http) telemetry_.held.add(time);
  }

  [[nodiscard]] bool has_observer() const { return options_.observer != nullptr; }
  void show_observer(const Evaluation& e, const RuleResult& decisive);

 private:
  Sampler& sampler_for(Request::Kind kind) {
    return kind == Request::Kind::http ? request_sampler_ : other_sampler_;
  }
  void sample(const Evaluation& e, Sampler& sampler);
  void strike(const Evaluation& e, const RuleResult& result);
  void log(const Evaluation& e, const RuleResult& result);

  Telemetry& telemetry_;
  Options options_;
  Sampler request_sampler_;
  Sampler other_sampler_;
  Sampler refusal_sampler_;
  bool logs_refusals_ = false;
  const Rulebook* book_ = nullptr;
  Scratch* scratch_ = nullptr;
  base::Instant next_tick_ = base::Instant::min();
  RandomNumbers random_;
};

}  // namespace headgate::policy
