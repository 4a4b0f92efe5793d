#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "headgate/base/counter.hpp"

namespace headgate::policy {

/// What a worker could not do in the usual way.
enum class Event : uint8_t {
  missing_key_refused,
  blocked_behind_proxy,
  plan_lookup,
  plan_lookup_over_budget,
  plan_lookup_failed,
  plan_evicted,
  waits_full,
  ticket_full,
  cost_header_missing,
  cost_header_invalid,
  strike_lost,
  refusal_not_logged,
  count_,
};

using Events = base::Counters<Event>;

constexpr std::array<std::string_view, Events::size> event_names{
    "missing_key_refused", "blocked_behind_proxy", "plan_lookup", "plan_lookup_over_budget",
    "plan_lookup_failed",  "plan_evicted",         "waits_full",  "ticket_full",
    "cost_header_missing", "cost_header_invalid",  "strike_lost", "refusal_not_logged",
};

}  // namespace headgate::policy
