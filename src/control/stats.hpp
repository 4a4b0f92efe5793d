#pragma once

#include <cstdint>

#include "headgate/base/time.hpp"
#include "headgate/control/protocol.hpp"
#include "headgate/control/wire_report.hpp"
#include "headgate/policy/access_list.hpp"
#include "headgate/policy/stats.hpp"
#include "headgate/redis/sync.hpp"

namespace headgate::control {

struct ControlFigures {
  base::Duration uptime{};
  uint64_t reloads = 0;
  uint64_t failed_reloads = 0;
  bool last_reload_ok = true;
  uint64_t records_written = 0;
  uint64_t records_lost = 0;
  policy::AccessList::Stats access;
  uint32_t failing_deny_files = 0;
};

/// What `headgatectl stats --json` prints, and the metrics are made from.
Json stats_json(const policy::Stats& policy, const WireReport& wire, const redis::Health& redis,
                const ControlFigures& control);

}  // namespace headgate::control
