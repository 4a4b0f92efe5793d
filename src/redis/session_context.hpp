#pragma once

#include <optional>
#include <string>
#include <utility>

#include "client.hpp"
#include "headgate/limit/fleet.hpp"
#include "headgate/redis/sync.hpp"
#include "layout.hpp"

namespace headgate::redis {

/// What a session is told, besides its settings.
struct Identity {
  std::string host_id;         ///< In heartbeats and receipts. No two sessions share one.
  std::string process_id;      ///< In clears.
  bool found_cluster = false;  ///< An earlier session saw that `url` names a cluster.
};

/// What the sync thread's services share.
struct SessionContext {
  SessionContext(const config::Redis& settings, Identity identity, limit::Fleet& host_fleet,
                 Health& running_totals)
      : client(settings),
        layout(settings.prefix),
        is_cluster(identity.found_cluster || client.needs_one_slot()),
        host_id(std::move(identity.host_id)),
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
  const std::string host_id;
  limit::Fleet& fleet;
  Health& totals;
  std::optional<base::Instant> synced_at;
};

}  // namespace headgate::redis
