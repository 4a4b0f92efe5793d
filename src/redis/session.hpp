#pragma once

#include <optional>
#include <string>

#include "clear_feed.hpp"
#include "exact_calls.hpp"
#include "plan_reader.hpp"
#include "reconciler.hpp"
#include "session_context.hpp"
#include "shards.hpp"
#include "spent_feed.hpp"

namespace headgate::redis {

/// All that the sync thread does under one set of `redis` settings.
class SyncSession {
 public:
  /// Keeps `health` up to date, but for the age of the last sync.
  SyncSession(const config::Redis& settings, limit::Fleet& fleet, policy::PlanLookups& lookups,
              const Identity& identity, Health& health);

  /// Sends what is due, and returns when more will be.
  base::Instant step();
  /// Sleeps until then, a reply or `wake_fd`, and takes in the replies.
  void wait(base::Instant until, int wake_fd) { context_.client.wait(until, wake_fd); }
  /// Reports the last use, leaves the fleet, and hands back all that is unanswered.
  void finish();

  /// `url` names a cluster, so this session must give way to one that batches keys by slot.
  [[nodiscard]] bool found_cluster() const {
    return context_.client.needs_one_slot() && !context_.is_cluster;
  }
  /// Redis has answered or failed for the first time.
  [[nodiscard]] bool settled() const { return settled_; }
  [[nodiscard]] std::optional<base::Instant> synced_at() const { return context_.synced_at; }

 private:
  void update_health();
  void log_changes(base::Instant now);

  config::Redis settings_;
  SessionContext context_;
  Shards shards_;
  ExactCalls exact_calls_;
  PlanReader plan_reader_;
  SpentFeed spent_feed_;
  Reconciler reconciler_;
  ClearFeed clear_feed_;

  uint64_t calls_before_;
  bool settled_ = false;
  std::optional<base::Instant> outage_began_at_;
  base::Instant last_failing_at_;
};

}  // namespace headgate::redis
