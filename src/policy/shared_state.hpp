#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "evaluation.hpp"
#include "headgate/base/doorbell.hpp"
#include "headgate/limit/limiter.hpp"
#include "headgate/policy/policy.hpp"
#include "plan_exchange.hpp"
#include "rulebook.hpp"
#include "settlement.hpp"
#include "telemetry.hpp"
#include "top_talkers.hpp"

namespace headgate::policy {

/// A rulebook with the scratch space that it takes, all made before any worker sees it.
struct Edition {
  Edition(config::Config config, SharedState& shared, const Rulebook* earlier);

  Rulebook book;
  std::deque<Scratch> scratch;  ///< One for each worker.
};

/// What one worker shares with other threads. Neither side takes a lock for it.
struct alignas(64) WorkerChannel {
  WorkerChannel(size_t keys, unsigned worker) : plans(keys, worker, telemetry.events) {}

  Telemetry telemetry;
  PlanCache plans;
  jwt::TokenCounts token_counts;
  base::Doorbell doorbell;
  std::atomic<uint64_t> generation_in_use{0};  ///< It will never again read an older rulebook.
};

/// What a Policy holds.
struct SharedState {
  SharedState(config::Config config, const Policy::Options& given);

  /// Of a reload or a clear.
  void notify_workers();
  /// The rules in force, for work that may outlast a reload.
  std::shared_ptr<const Rulebook> share_book();

  // These need the mutex.
  [[nodiscard]] const Rulebook& book() const { return editions.back()->book; }
  void free_unread_editions();
  std::vector<Ban> take_strikes(Telemetry& telemetry, base::Now now);  ///< Gives the bans earned.

  const Policy::Options options;
  limit::Limiter buckets;
  AccessList access;
  Settlements settlements;
  std::deque<WorkerChannel> channels;
  std::deque<Decider> deciders;
  PlanExchange plan_exchange;

  std::mutex reload_mutex;
  bool verifies_tokens = false;  ///< Needs `reload_mutex`.

  // Workers read these.
  alignas(64) std::atomic<uint32_t> notices{0};
  std::atomic<Edition*> published{nullptr};

  // The mutex guards the rest.
  alignas(64) std::mutex mutex;
  std::deque<std::shared_ptr<Edition>> editions;  ///< The one in force is last.
  TopTalkers top;
  base::Now last_maintained;
};

}  // namespace headgate::policy
