#include "log_line.hpp"

#include <algorithm>
#include <charconv>
#include <optional>

#include "headgate/base/ascii.hpp"
#include "log_time.hpp"

namespace headgate::replay {
namespace {

constexpr size_t not_found = std::string_view::npos;

std::string_view take_word(std::string_view& rest) {
  // Words are too short for memchr() to pay.
  const std::string_view word(rest.begin(), std::ranges::find(rest, ' '));
  rest = base::trim(rest.substr(word.size()));
  return word;
}

bool is_escaped(std::string_view text, size_t at) {
  return (at - text.find_last_not_of('\\', at - 1)) % 2 == 0;
}

std::optional<std::string_view> take_quoted(std::string_view& rest) {
  if (!rest.starts_with('"')) return std::nullopt;
  for (size_t end = rest.find('"', 1); end != not_found; end = rest.find('"', end + 1)) {
    // With escaping turned off, a quote inside a field is told by what follows it.
    if (is_escaped(rest, end) || (end + 1 < rest.size() && rest[end + 1] != ' ')) continue;
    const std::string_view field = rest.substr(1, end - 1);
    rest = base::trim(rest.substr(end + 1));
    return field == "-" ? std::string_view() : field;
  }
  return std::nullopt;
}

/// What stands between the brackets. Empty if there are none.
std::string_view find_time(std::string_view text) {
  // The user's name comes before the time and may hold anything but a quote.
  const size_t end = text.find("] \"");
  const size_t start = end == not_found ? not_found : text.rfind('[', end);
  return start == not_found ? std::string_view() : text.substr(start + 1, end - start - 1);
}

bool parse_client(std::string_view text, LogLine& line) {
  const std::string_view first = take_word(text);
  const std::string_view second = take_word(text);
  // Only a virtual host is followed by an address; a client is followed by "-".
  const bool has_host =
      second != "-" && first.find(':') != not_found && base::parse_address(second).has_value();
  line.host = has_host ? first : std::string_view();
  const std::string_view word = has_host ? second : first;
  const std::optional<base::Address> client = base::parse_address(word.substr(0, word.find('%')));
  if (client) line.client = *client;
  return client.has_value();
}

bool parse_status(std::string_view word, LogLine& line) {
  return word.size() == 3 &&
         std::from_chars(word.begin(), word.end(), line.status).ptr == word.end();
}

/// Appends what the escape at the start of `text` stands for, and returns its length.
size_t append_escaped(std::string_view text, std::string& out) {
  constexpr std::string_view letters = "\"\\bnrtvf";
  constexpr std::string_view meanings = "\"\\\b\n\r\t\v\f";
  uint8_t byte = 0;
  if (text.size() >= 4 && text[1] == 'x' &&
      std::from_chars(text.data() + 2, text.data() + 4, byte, 16).ptr == text.data() + 4) {
    out += static_cast<char>(byte);
    return 4;
  }
  const size_t letter = text.size() >= 2 ? letters.find(text[1]) : not_found;
  out += letter == not_found ? '\\' : meanings[letter];
  return letter == not_found ? 1 : 2;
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

std::string_view LogLineParser::parse(std::string_view text, LogLine& line) {
  const std::string_view time_text = find_time(text);
  if (time_text.empty()) return "it has no [time] followed by a \"request\"";
  if (text.find('\r') != not_found) return "it holds a CR; lines must end in LF or CRLF";
  if (!parse_client({text.begin(), time_text.begin() - 1}, line)) {
    return "it does not start with an IP address";
  }
  const std::optional<base::Duration> time = parse_time(time_text);
  if (!time) return "its time is not like [10/Oct/2000:13:55:36 -0700]";
  line.time = *time;

  line.tail = {time_text.end() + 2, text.end()};
  const std::optional<std::string_view> request = take_quoted(line.tail);
  if (!request) return "its request has no closing quote";
  line.request = *request;
  if (!parse_status(take_word(line.tail), line)) return "no status follows its request";
  return {};
}

std::optional<base::Duration> LogLineParser::time_of(std::string_view text) {
  return parse_time(find_time(text));
}

std::optional<base::Duration> LogLineParser::parse_time(std::string_view text) {
  if (text != last_time_text_) {
    last_time_text_ = text;
    last_time_ = parse_log_time(text);
  }
  return last_time_;
}

LoggedHeaders headers_of(const LogLine& line) {
  std::string_view rest = line.tail;
  take_word(rest);  // The size of the response.
  const auto next = [&] { return take_quoted(rest).value_or(""); };
  return {.referer = next(), .user_agent = next(), .forwarded_for = next()};
}

std::string_view unescape(std::string_view text, std::string& buffer) {
  size_t escape = text.find('\\');
  if (escape == not_found) return text;
  buffer.clear();
  for (; escape != not_found; escape = text.find('\\')) {
    buffer += text.substr(0, escape);
    text.remove_prefix(escape + append_escaped(text.substr(escape), buffer));
  }
  return buffer += text;
}

}  // namespace headgate::replay
