#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "headgate/limit/limiter.hpp"
#include "headgate/policy/policy.hpp"

namespace headgate::policy {

/// One key under one rule, before its counts have been read.
struct KeySurvey {
  struct Counter {
    const limit::Quota* quota = nullptr;
    uint64_t hash = 0;
    limit::Name name{};
    std::optional<uint32_t> cost;  ///< Of the request that is asked about, if there is one.
    bool applies = true;  ///< False: it is that of another plan, which the key may have had.
  };

  KeyState state;
  std::vector<Counter> counters;
};

/// Fills in each state, with one question to the store for all. Its main figures become those of
/// the limit with the longest wait, or else the least left.
void read_counters(std::span<KeySurvey> surveys, const limit::Limiter& limiter, base::Now now,
                   const CountSource& fleet);

}  // namespace headgate::policy
