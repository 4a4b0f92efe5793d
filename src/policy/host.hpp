#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "ban_list.hpp"
#include "headgate/limit/host.hpp"
#include "headgate/policy/policy.hpp"
#include "plan_exchange.hpp"
#include "rulebook.hpp"
#include "strikes.hpp"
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
  std::vector<Ban> take_strikes(Journal& journal, base::Instant now);  ///< Gives the bans earned.

  const Policy::Options options;
  limit::Host buckets;
  std::vector<std::unique_ptr<Worker>> workers;
  PlanExchange plan_exchange;

  std::mutex reload_mutex;

  // Workers read these.
  alignas(64) std::atomic<uint32_t> notices{0};
  std::atomic<Edition*> published{nullptr};

  // The mutex guards the rest, except for the readers of the ban table.
  alignas(64) std::mutex mutex;
  std::deque<std::shared_ptr<Edition>> editions;  ///< The one in force is last.
  BanList bans;
  Strikes strikes;
  TopClients top;
  base::Now last_maintained;
  uint64_t bans_earned = 0;
  uint64_t bans_without_room = 0;
  uint64_t mirrored_generation = 0;
};

struct Blocking {
  Block block = Block::none;
  base::Instant until = base::never;
};
Blocking blocking_of(const Rulebook& book, const BanTable& bans, base::Address source,
                     base::Instant now);

}  // namespace headgate::policy
