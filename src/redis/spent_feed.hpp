#pragma once

#include <deque>
#include <string>

#include "backoff.hpp"
#include "session_context.hpp"
#include "shards.hpp"

namespace headgate::redis {

/// Tells the other hosts of keys that this one has spent, and hears of theirs, through one stream.
/// No count depends on it: a host that misses a notice admits a little more, which is repaid.
class SpentFeed {
 public:
  SpentFeed(SessionContext& context, const Shards& shards) : context_(context), shards_(shards) {}

  /// Queues a notice, or drops it if this host has used its budget.
  void announce(const limit::Notice& notice, base::Instant now);
  /// Returns when to call it again.
  base::Instant step(base::Instant now);
  /// Nothing is left to write.
  [[nodiscard]] bool idle() const { return !writing_ && queue_.empty(); }

  /// Makes every host drop its notice of a key.
  static Command withdrawal(const Layout& layout, const limit::Name& name);

 private:
  base::Instant write(base::Instant now);
  base::Instant read(const ShardPtr& shard, base::Instant now);
  void on_entries(const ServerReply& reply);

  SessionContext& context_;
  const Shards& shards_;

  std::deque<limit::Notice> queue_;
  base::Instant budget_full_at_;
  bool writing_ = false;
  base::Instant write_at_;

  ShardPtr source_;  // Whose stream `last_id_` is of.
  std::string last_id_;
  bool reading_ = false;
  base::Instant read_at_;
  Backoff read_backoff_;
};

}  // namespace headgate::redis
