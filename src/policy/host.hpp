#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "headgate/limit/host.hpp"
#include "headgate/policy/policy.hpp"
#include "plan_exchange.hpp"
#include "rulebook.hpp"
#include "top_clients.hpp"
#include "worker.hpp"

namespace headgate::policy {

/// A rulebook with the scratch space that it takes, all made before any worker sees it.
struct Edition {
  Edition(config::Config config, const Policy::Options& options, limit::Host& buckets,
          const Rulebook* earlier);

  Rulebook book;
  std::deque<Desk> desks;  ///< One for each worker.
};

/// What a Policy holds.
struct Host {
  Host(config::Config config, const Policy::Options& given);

  /// Of a reload or a clear.
  void notify_workers();
  /// The rules in force, for work that may outlast a reload.
  std::shared_ptr<const Rulebook> share_book();

  // These need the mutex.
  [[nodiscard]] const Rulebook& book() const { return editions.back()->book; }
  void free_unread_editions();
  std::vector<Ban> take_strikes(Journal& journal, base::Now now);  ///< Gives the bans earned.

  const Policy::Options options;
  limit::Host buckets;
  AccessList access;
  std::vector<std::unique_ptr<Worker>> workers;
  PlanExchange plan_exchange;

  std::mutex reload_mutex;

  // Workers read these.
  alignas(64) std::atomic<uint32_t> notices{0};
  std::atomic<Edition*> published{nullptr};

  // The mutex guards the rest.
  alignas(64) std::mutex mutex;
  std::deque<std::shared_ptr<Edition>> editions;  ///< The one in force is last.
  TopClients top;
  base::Now last_maintained;
};

}  // namespace headgate::policy
