#pragma once

#include <deque>
#include <vector>

#include "session_context.hpp"
#include "shards.hpp"
#include "spent_feed.hpp"

namespace headgate::redis {

/// Carries the use of `global` rules to Redis in batches, and sends a batch again until it is
/// answered. Each lane has one batch out at a time and a receipt in Redis with the serial number of
/// the last that was applied, so none is applied twice.
class Reconciler {
 public:
  Reconciler(SessionContext& context, Shards& shards, SpentFeed& spent_feed);

  /// Returns when to call it again.
  base::Instant step(base::Now now);
  /// Nothing is held for a shard that is up.
  [[nodiscard]] bool idle() const;
  /// Hands back every call. The client must not be used afterwards.
  void abandon(base::Now now);

 private:
  struct Held {
    limit::Call call;
    base::Instant taken_at;
  };
  struct Lane {
    std::string receipt;
    uint64_t serial = 0;
    std::vector<Held> batch;
    bool in_flight = false;
    base::Instant paused_until;
  };
  struct Route {
    unsigned group = 0;
    std::deque<Held> queue;
    std::vector<Lane> lanes;
  };

  [[nodiscard]] bool is_open(const Route& route) const;
  [[nodiscard]] bool wants_more() const;
  void take(base::Now now);
  void give_up_on_older(base::Instant limit, Route& route, base::Now now);
  base::Instant fill_lanes(Route& route, base::Instant now);
  void send(const Route& route, Lane& lane, base::Instant now);
  void on_reply(Shard& shard, Lane& lane, const ServerReply& reply);

  SessionContext& context_;
  Shards& shards_;
  SpentFeed& spent_feed_;
  std::vector<Route> routes_;
  std::vector<limit::Call> taken_;
};

}  // namespace headgate::redis
