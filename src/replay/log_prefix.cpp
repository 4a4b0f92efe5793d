#include "log_prefix.hpp"

#include <algorithm>

#include "headgate/base/ascii.hpp"

namespace headgate::replay {
namespace {

std::string_view take_word(std::string_view& rest) {
  const std::string_view word = rest.substr(0, rest.find(' '));
  rest = base::trim(rest.substr(word.size()));
  return word;
}

bool is_iso_time(std::string_view word) {
  return word.size() >= 19 && base::is_digit(word[0]) && word[4] == '-' && word[10] == 'T';
}

/// Such as "\x1b[0m", which ends the coloured name that Compose or nginx-proxy puts before a line.
std::string_view without_colour(std::string_view text) {
  if (text.starts_with("\x1b[")) text.remove_prefix(text.find('m') + 1);
  return base::trim(text);
}

/// "lb1 haproxy[9]: ". A sender that logs straight to a socket leaves out the host, and a relay or
/// BusyBox adds a word.
std::optional<std::string_view> after_host_and_tag(std::string_view rest) {
  for (int words = 0; words < 3; ++words) {
    const std::string_view word = take_word(rest);
    if (word.ends_with(':') && !word.ends_with("::")) return rest;
  }
  return std::nullopt;
}

/// RFC 5424 §6, after the version: five words, and structured data or "-".
std::optional<std::string_view> after_structured_header(std::string_view rest) {
  for (int words = 0; words < 5; ++words) take_word(rest);
  const size_t end = rest.starts_with('[') ? rest.find("] ") : rest.find("- ");
  if (end == rest.npos) return std::nullopt;
  return trim_log_line(rest.substr(end + 2));
}

}  // namespace

std::string_view trim_log_line(std::string_view text) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  // A log that is truncated under a writer that does not append starts with NULs.
  while (text.starts_with('\0')) text.remove_prefix(1);
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  while (text.ends_with('\r')) text.remove_suffix(1);
  return base::trim(text);
}

std::optional<std::string_view> without_prefix(std::string_view line) {
  // Syslog's priority, as in "<134>".
  if (const size_t end = line.substr(0, 5).find('>'); line.starts_with('<') && end != line.npos) {
    line.remove_prefix(end + 1);
    if (line.starts_with("1 ")) return after_structured_header(line.substr(2));
  }
  std::string_view rest = line;
  const std::string_view first = take_word(rest);
  if (first.starts_with("[pod/")) return rest;  // kubectl logs --prefix
  if (rest.starts_with("| ") || rest.starts_with("|\x1b"))
    return without_colour(base::trim(rest.substr(1)));  // docker compose logs
  if (is_iso_time(first)) {
    for (const std::string_view stream : {"stdout F ", "stderr F ", "stdout P ", "stderr P "}) {
      if (rest.starts_with(stream))
        return rest.substr(stream.size());  // A container runtime's file
    }
    return after_host_and_tag(rest).value_or(rest);  // rsyslog's file, or else --timestamps
  }
  // RFC 3164 §4.1.2, as in "Nov  4 22:14:00".
  if (first.size() != 3 || take_word(rest).size() > 2) return std::nullopt;
  const std::string_view time = take_word(rest);
  if (time.size() < 8 || time[2] != ':') return std::nullopt;
  return after_host_and_tag(rest);
}

}  // namespace headgate::replay
