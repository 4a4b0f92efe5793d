#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "headgate/base/address.hpp"
#include "headgate/base/time.hpp"

namespace headgate::replay {

/// A line of an access log. The views are into it, still escaped, and empty where it has "-".
///
///   [HOST:PORT] CLIENT IDENT USER [TIME] "REQUEST" STATUS BYTES ["REFERER" "AGENT" ["FORWARDED"]]
struct LogLine {
  base::Duration time{};  ///< Since the Unix epoch.
  base::Address client;
  std::string_view host;  ///< With its port. Apache's vhost_combined format has it.
  std::string_view request;
  std::string_view tail;  ///< What follows the status.
  uint64_t number = 0;
  uint16_t status = 0;
};

struct LoggedHeaders {
  std::string_view referer;
  std::string_view user_agent;
  std::string_view forwarded_for;  ///< The "main" format of nginx's own packages has it.
};

/// Apart from the rest of the line, because most rules read none of them.
LoggedHeaders headers_of(const LogLine& line);

/// Without a CR at its end, and without blanks, a byte order mark or NULs before it.
std::string_view trim_log_line(std::string_view text);

class LogLineParser {
 public:
  /// Of a trimmed line. Returns why it cannot be read, or nothing if it can. The cause never quotes
  /// the line, which may hold secrets.
  std::string_view parse(std::string_view text, LogLine& line);
  /// Quicker, and checks nothing else.
  std::optional<base::Duration> time_of(std::string_view text);

 private:
  std::optional<base::Duration> parse_time(std::string_view text);

  // Neighbouring lines mostly share their time.
  std::string last_time_text_;
  std::optional<base::Duration> last_time_;
};

/// Undoes nginx's \xHH and Apache's \" \\ \n and so on. The result may be a view of `buffer`.
std::string_view unescape(std::string_view text, std::string& buffer);

}  // namespace headgate::replay
