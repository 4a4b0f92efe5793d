#pragma once

#include <functional>
#include <optional>
#include <string>

#include "headgate/config/config.hpp"
#include "headgate/control/protocol.hpp"
#include "headgate/control/wire_report.hpp"
#include "headgate/policy/policy.hpp"
#include "headgate/redis/sync.hpp"

namespace headgate::control {

/// Tells the fleet once a second how this host is doing. For one thread.
class StatusReporter {
 public:
  void tick(base::Instant now, const policy::Policy& policy,
            const std::function<WireReport()>& report, redis::Sync& sync);

 private:
  struct Sample {
    base::Instant time;
    uint64_t seen = 0;
    uint64_t refused = 0;
  };
  std::optional<Sample> last_;
};

/// A row for each live host.
Json run_fleet(const config::Config& config, redis::Sync& sync);

}  // namespace headgate::control
