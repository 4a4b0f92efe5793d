#include "headgate/http/request.hpp"

#include <algorithm>

#include "outline.hpp"
#include "portable_scan.hpp"
#include "request_fields.hpp"
#include "text.hpp"

namespace headgate::http {
namespace {

// Longer than any registered method, and short enough that little else looks like one.
constexpr size_t longest_plausible_method = 32;

/// Takes a word and the spaces after it off a request line that ends in LF.
std::string_view take_word(std::string_view& line) {
  size_t at = 0;
  while (is_visible(line[at])) ++at;
  const std::string_view word = line.substr(0, at);
  while (line[at] == ' ') ++at;
  line.remove_prefix(at);
  return word;
}

bool is_scheme(std::string_view text) {
  const auto is_letter = [](char c) { return is_capital(c) || (c >= 'a' && c <= 'z'); };
  return !text.empty() && is_letter(text.front()) &&
         std::all_of(text.begin(), text.end(), [&](char c) {
           return is_letter(c) || base::is_digit(c) || c == '+' || c == '-' || c == '.';
         });
}

/// The four forms of RFC 9112 §3.2. An authority here overrides Host.
bool read_target(RequestHead& head) {
  std::string_view rest = head.target;
  if (rest.front() == '/' || (rest == "*" && head.method == "OPTIONS")) {
    set_path(head, rest);
    return true;
  }
  if (const size_t colon = rest.find("://"); colon != rest.npos) {
    if (!is_scheme(rest.substr(0, colon))) return false;
    rest.remove_prefix(colon + 3);
  } else if (!head.is_connect) {
    return false;
  }
  const std::string_view authority = rest.substr(0, rest.find_first_of("/?#"));
  if (!authority.empty()) set_host(head, authority.substr(authority.rfind('@') + 1));
  set_path(head, rest.substr(authority.size()));
  return true;
}

/// Reads and indexes the lines after the request line, which end with the empty one.
bool read_field_lines(std::string_view lines, RequestFields& fields, FieldIndex& index) {
  if (lines.find('\0') != lines.npos) return false;
  index.base = lines.data();
  index.end = 0;
  index.count = 0;
  index.starts[0] = 0;
  for (auto line = take_line(lines); !lines.empty(); line = take_line(lines)) {
    // To nginx, any number of CRs may come before the LF, and none elsewhere.
    const size_t cr = line.find('\r');
    if (cr != line.npos && line.find_first_not_of('\r', cr) != line.size() - 1) return false;
    if (!fields.read(line)) return false;
    index.end += line.size();
    if (index.count < FieldIndex::capacity && index.end <= UINT16_MAX) {
      index.starts[++index.count] = index.end;
      index.tags[index.count] = FieldIndex::tag_of(&line.front());
    }
  }
  return true;
}

}  // namespace

void set_path(RequestHead& head, std::string_view rest) {
  size_t size = 0;
  bool is_normal = true;
  for (char last = 0; size < rest.size() && rest[size] != '?' && rest[size] != '#'; ++size) {
    const char c = rest[size];
    is_normal &= c != '%' && !(last == '/' && (c == '/' || c == '.'));
    last = c;
  }
  head.path = size == 0 ? "/" : rest.substr(0, size);
  head.path_is_normal = is_normal;
}

Scan scan_any_request(std::string_view bytes, RequestHead& head) {
  Place place = Place::before_request_line;
  head.size = advance(place, bytes);
  if (!is_final(place)) return Scan::incomplete;
  if (place == Place::broken) return Scan::malformed;

  std::string_view lines = skip_line_ends(bytes.substr(0, head.size));
  std::string_view line = take_line(lines);
  if (place == Place::ended_http2) {
    return line == "PRI * HTTP/2.0\r\n" ? Scan::http2 : Scan::malformed;
  }
  head.method = take_word(line);
  head.target = take_word(line);
  head.is_head = head.method == "HEAD";
  head.is_connect = head.method == "CONNECT";
  if (place == Place::ended_simple && head.method != "GET") return Scan::malformed;

  // The outline has checked "HTTP/1." and digits. Any minor version above zero acts as 1.1.
  const std::string_view version = take_word(line);
  RequestFields fields(head, version.find_first_not_of('0', 7) != version.npos);
  const bool is_sound = read_field_lines(lines, fields, head.fields) && read_target(head);
  return is_sound ? Scan::complete : Scan::malformed;
}

bool may_start_request(std::string_view bytes) {
  const std::string_view line = skip_line_ends(bytes).substr(0, longest_plausible_method + 1);
  size_t size = 0;
  // The only methods that nginx reads.
  while (size < line.size() && (is_capital(line[size]) || line[size] == '_' || line[size] == '-')) {
    ++size;
  }
  if (size == line.size()) return size <= longest_plausible_method;
  return size > 0 && line[size] == ' ';
}

}  // namespace headgate::http
