#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "circuit_breaker.hpp"
#include "session_context.hpp"

namespace headgate::redis {

/// One server, and the groups of keys that it holds.
struct Shard {
  std::string server;  ///< Empty until Sentinel or the cluster has named it.
  uint64_t groups = 0;
  CircuitBreaker breaker;
  bool heard = false;  ///< A heartbeat has been answered or has failed.
  bool beating = false;
  base::Instant beat_at;
  int64_t last_beat_ms = 0;  ///< By Redis's clock.
  uint32_t hosts = 0;
};
using ShardPtr = std::shared_ptr<Shard>;

/// Keeps a heartbeat with each shard, which is also the probe of one that is down. Tells the fleet
/// which groups are down, how many hosts there are, and when Redis has lost data.
class Shards {
 public:
  explicit Shards(SessionContext& context);

  /// Returns when to call it again.
  base::Instant step(base::Instant now);
  /// Takes this host out of the count.
  void leave();
  [[nodiscard]] bool idle() const;

  [[nodiscard]] const ShardPtr& of(unsigned group) const { return by_group_[group]; }
  [[nodiscard]] const std::vector<ShardPtr>& all() const { return shards_; }
  /// Known not to answer.
  [[nodiscard]] bool is_silent(const std::string& server) const;

 private:
  void regroup();
  void beat(const ShardPtr& shard);
  void on_beat(Shard& shard, const ServerReply& reply, base::Instant sent_at);
  void count_hosts(base::Instant now);
  void report_down();

  SessionContext& context_;
  std::vector<ShardPtr> shards_;
  std::array<ShardPtr, limit::group_count> by_group_;
  uint64_t routes_version_ = 0;
  std::optional<uint64_t> groups_down_;
  base::Instant roll_call_ends_at_;  // Until then, a host that is missing may only be late.
};

}  // namespace headgate::redis
