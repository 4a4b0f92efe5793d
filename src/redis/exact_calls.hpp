#pragma once

#include <list>
#include <vector>

#include "session_context.hpp"
#include "shards.hpp"

namespace headgate::redis {

/// Puts the questions of `exact` rules to Redis the moment they are asked. A request is waiting for
/// each, so one whose reply is lost is failed and never sent again.
class ExactCalls {
 public:
  ExactCalls(SessionContext& context, Shards& shards);

  /// Returns when to call it again.
  base::Instant step(base::Now now);
  [[nodiscard]] bool idle() const { return in_flight_.empty(); }
  /// Hands back every call. The client must not be used afterwards.
  void abandon(base::Now now);

 private:
  using Calls = std::vector<limit::Call>;

  void send(Calls calls, base::Now now);
  void on_reply(Shard& shard, const Calls& calls, const ServerReply& reply);
  void fail(const Calls& calls, base::Now now);

  SessionContext& context_;
  Shards& shards_;
  Calls taken_;
  std::vector<Calls> by_route_;
  std::list<Calls> in_flight_;
};

}  // namespace headgate::redis
