#pragma once

#include <optional>
#include <string_view>

namespace headgate::replay {

/// Without a CR at its end, and without blanks, a byte order mark or NULs before it.
std::string_view trim_log_line(std::string_view text);

/// What follows the outermost prefix that syslog, Docker or Kubernetes has put before a line.
std::optional<std::string_view> without_prefix(std::string_view line);

}  // namespace headgate::replay
