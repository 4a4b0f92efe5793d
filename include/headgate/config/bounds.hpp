#pragma once

#include <cstddef>
#include <cstdint>

#include "headgate/base/time.hpp"

// What a configuration may ask for. Anything beyond is refused, and the message names the bound.
namespace headgate::config {

constexpr size_t max_file_bytes = 16 << 20;
constexpr size_t max_values = 2'000'000;  ///< With each alias counted as a copy.
constexpr size_t max_nesting = 16;
constexpr size_t max_rules = 10'000;
constexpr size_t max_plans = 1'000;
constexpr size_t max_list_limits = 8;
constexpr size_t max_costs = 1'000;  ///< Of one rule.
/// Of all rules and their plans. One that hosts share needs a local twin as well.
constexpr size_t max_limits = 65'535;
constexpr size_t max_workers = 64;
constexpr size_t max_name_bytes = 64;
constexpr size_t max_pattern_bytes = 2048;
constexpr size_t max_key_parts = 8;

constexpr uint64_t max_per_second = 100'000'000;
constexpr uint64_t max_bytes_per_second = 125'000'000'000;  ///< 1 Tbit/s.
constexpr uint64_t max_count = 1'000'000'000'000'000;       ///< Exact in Redis's doubles.
constexpr uint64_t max_cost = 1'000'000'000;
constexpr uint64_t max_sliding_log = 10'000;
constexpr uint64_t max_queue = 100'000'000;
constexpr base::Duration min_period = std::chrono::milliseconds(1);
constexpr base::Duration max_period = std::chrono::days(31);
/// How long an empty token bucket may take to fill. Nanoseconds in 64 bits span 292 years.
constexpr base::Duration max_refill = std::chrono::days(3650);

}  // namespace headgate::config
