#pragma once

#include "headgate/policy/decision.hpp"
#include "headgate/replay/report.hpp"

namespace headgate::replay {

constexpr size_t max_timeline_slots = 24;

/// Counts a verdict, no earlier than the last. Slots start one second wide, and are merged into
/// wider ones, at round times, whenever they would be too many.
void add_to_timeline(Timeline& timeline, base::Duration unix_time, policy::Verdict verdict);

}  // namespace headgate::replay
