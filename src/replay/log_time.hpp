#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "headgate/base/time.hpp"

namespace headgate::replay {

/// 10/Oct/2000:13:55:36 -0700, 2000-10-10T13:55:36-07:00 or 971211336, as time since the Unix
/// epoch. Seconds may have a fraction, and a time without a zone is UTC. A number that is too large
/// for seconds is of milli-, micro- or nanoseconds.
std::optional<base::Duration> parse_log_time(std::string_view text);

/// Seconds, as in $request_time. Zero for anything else, and for over a week.
base::Duration parse_log_duration(std::string_view text);

/// As " -0700" does.
bool starts_with_zone(std::string_view text);

/// parse_log_time() for a run of lines, whose neighbours mostly share their time.
class LogTimeParser {
 public:
  std::optional<base::Duration> parse(std::string_view text) {
    if (text != last_text_) {
      last_text_ = text;
      last_time_ = parse_log_time(text);
    }
    return last_time_;
  }

 private:
  std::string last_text_;
  std::optional<base::Duration> last_time_;
};

}  // namespace headgate::replay
