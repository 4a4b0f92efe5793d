#pragma once

#include <optional>
#include <string>

#include "headgate/policy/plan_lookups.hpp"
#include "session_context.hpp"

namespace headgate::redis {

/// Learns once a second whether anyone has written to the hash of plans, so that cached plans need
/// not be read again one by one. It WATCHes the hash; an empty transaction then fails if the hash
/// has changed. Where Redis refuses that, nothing is vouched for, and each cached plan expires.
class PlanWatch {
 public:
  PlanWatch(SessionContext& context, policy::PlanLookups& lookups, uint16_t slot)
      : context_(context), lookups_(lookups), slot_(slot) {}

  /// Returns when to call it again.
  base::Instant step(base::Instant now);

 private:
  /// A WATCH lasts only as long as its connection.
  struct Route {
    std::string server;
    uint64_t connection_changes = 0;

    bool operator==(const Route&) const = default;
  };

  [[nodiscard]] Route route() const;
  void check(base::Instant now);
  void watch();
  void note_failure(const ServerReply& reply);

  SessionContext& context_;
  policy::PlanLookups& lookups_;
  uint16_t slot_;
  std::optional<base::Instant> watched_since_;
  Route watched_by_;
  base::Instant check_at_;
  bool busy_ = false;
};

}  // namespace headgate::redis
