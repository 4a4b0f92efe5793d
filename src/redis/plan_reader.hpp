#pragma once

#include <list>
#include <vector>

#include "circuit_breaker.hpp"
#include "headgate/policy/plan_lookups.hpp"
#include "plan_watch.hpp"
#include "session_context.hpp"
#include "shards.hpp"

namespace headgate::redis {

/// Answers the workers' look-ups from the hash of plans, and ends plans that lapse. It has a
/// breaker of its own, because a Redis that takes no writes can still be read, and the hash may be
/// on a node that holds no counters.
class PlanReader {
 public:
  PlanReader(SessionContext& context, const Shards& shards, policy::PlanLookups& lookups);

  /// Returns when to call it again.
  base::Instant step(base::Instant now);
  [[nodiscard]] const CircuitBreaker& breaker() const { return breaker_; }
  /// Fails every look-up. The client must not be used afterwards.
  void abandon();

 private:
  using Lookups = std::vector<policy::PlanLookup>;

  void send(std::span<const policy::PlanLookup> lookups);
  void on_reply(const Lookups& lookups, const ServerReply& reply);
  base::Instant end_lapsed_plans(base::Instant now);
  void probe();
  void fail(std::span<const policy::PlanLookup> lookups);

  SessionContext& context_;
  const Shards& shards_;
  policy::PlanLookups& lookups_;
  uint16_t slot_;
  CircuitBreaker breaker_;
  PlanWatch watch_;
  base::Instant lapse_at_;
  bool probing_ = false;
  bool has_read_ = false;
  Lookups taken_;
  std::list<Lookups> in_flight_;
};

}  // namespace headgate::redis
