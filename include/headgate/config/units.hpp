#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "headgate/config/config.hpp"

// Quantities as people write them. Each parser throws base::BadInput with the cause and the way
// out; the caller adds the place.
namespace headgate::config {

constexpr Duration max_duration = std::chrono::days(366);

uint64_t parse_number(std::string_view text);      ///< 1000000, 1_000_000, 1,000,000, 1e6, 1M
uint64_t parse_size(std::string_view text);        ///< In bytes: 512, 32KiB, 1.5 MB, 100Mbit
Duration parse_duration(std::string_view text);    ///< 250ms, 1.5s, 15 minutes, 1h30m
uint32_t parse_percentage(std::string_view text);  ///< 25%, 0.5 %; in hundredths of a percent

/// 100/s, 100r/s, 10 per minute, 5/15min, 1000/month; for bytes also 10MB/s and 1Gbps. A fraction
/// such as 0.5/s becomes 1/2s.
Rate parse_rate(std::string_view text, Count count = Count::requests);

/// In the largest unit that divides it: 250ms, 90s, 15min.
std::string format_duration(Duration duration);

}  // namespace headgate::config
