#pragma once

#include <optional>
#include <string>

#include "client.hpp"
#include "headgate/limit/fleet.hpp"
#include "headgate/redis/sync.hpp"
#include "layout.hpp"

namespace headgate::redis {

/// What the sync thread's services share.
struct SessionContext {
  SessionContext(const config::Redis& settings, limit::Fleet& host_fleet, Health& running_totals)
      : client(settings),
        layout(settings.prefix),
        is_cluster(settings.topology == config::Redis::Topology::cluster),
        fleet(host_fleet),
        totals(running_totals) {}

  /// Calls with the same route may share a batch. A route is also one of its groups.
  [[nodiscard]] unsigned route_of(const limit::Name& name) const {
    return is_cluster ? limit::group_of(name) : 0;
  }
  [[nodiscard]] unsigned route_count() const { return is_cluster ? limit::group_count : 1; }

  Client client;
  const Layout layout;
  const bool is_cluster;
  const std::string host_id = random_id();
  limit::Fleet& fleet;
  Health& totals;
  std::optional<base::Instant> synced_at;
};

}  // namespace headgate::redis
