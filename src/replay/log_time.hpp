#pragma once

#include <optional>
#include <string_view>

#include "headgate/base/time.hpp"

namespace headgate::replay {

/// 10/Oct/2000:13:55:36 -0700 or 2000-10-10T13:55:36-07:00, as time since the Unix epoch. Seconds
/// may have a fraction, and a time without a zone is UTC.
std::optional<base::Duration> parse_log_time(std::string_view text);

}  // namespace headgate::replay
