#pragma once

#include <algorithm>
#include <nlohmann/json.hpp>
#include <string>

#include "headgate/control/protocol.hpp"
#include "headgate/control/wire_report.hpp"
#include "headgate/policy/stats.hpp"

namespace headgate::control {

inline Json totals_json(const policy::RequestTotals& totals) {
  return {{"seen", totals.seen},
          {"allowed", totals.allowed},
          {"delayed", totals.delayed},
          {"refused", totals.refused}};
}

/// The wire's workers come first among the policy's.
inline Json requests_by_way_json(const policy::Stats& policy, const WireReport& report) {
  policy::RequestTotals wire;
  for (size_t at = 0; at < std::min(report.workers.size(), policy.requests_by_worker.size());
       ++at) {
    const policy::RequestTotals& worker = policy.requests_by_worker[at];
    wire = {wire.seen + worker.seen, wire.allowed + worker.allowed, wire.delayed + worker.delayed,
            wire.refused + worker.refused};
  }
  Json ways{{"wire", totals_json(wire)}};
  const decide::Stats decide = report.decide.value_or(decide::Stats{});
  for (size_t at = 0; at < decide::protocol_count; ++at) {
    ways[std::string(decide::protocol_names[at])] = totals_json(decide.requests[at]);
  }
  return ways;
}

inline Json decide_json(const WireReport& report) {
  const decide::Stats decide = report.decide.value_or(decide::Stats{});
  Json events = Json::object();
  for (size_t at = 0; at < decide::event_count; ++at) {
    events[std::string(decide::event_names[at])] = decide.events[at];
  }
  return {{"threads", decide.threads},
          {"connections", decide.connections},
          {"waiting", decide.waiting},
          {"open", decide.open},
          {"events", events}};
}

}  // namespace headgate::control
