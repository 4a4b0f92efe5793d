#include "json_repair.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cstdint>

#include "headgate/base/ascii.hpp"

namespace headgate::replay {
namespace {

void append_json_byte(uint8_t byte, std::string& out) {
  if (byte > 127) {
    out += fmt::format("%{:02X}", byte);
  } else if (byte < ' ' || byte == '"' || byte == '\\') {
    out += fmt::format("\\u{:04x}", byte);
  } else {
    out += static_cast<char>(byte);
  }
}

/// `rest` starts after the opening quote, and is left after the closing one.
void copy_json_string(std::string_view& rest, std::string& out) {
  out += '"';
  while (!rest.empty() && rest.front() != '"') {
    auto byte = static_cast<uint8_t>(rest.front());
    if (rest.starts_with("\\x") && rest.size() >= 4 &&
        std::from_chars(rest.data() + 2, rest.data() + 4, byte, 16).ptr == rest.data() + 4) {
      append_json_byte(byte, out);
      rest.remove_prefix(4);
    } else if (rest.front() == '\\' && rest.size() >= 2) {
      out += rest.substr(0, 2);
      rest.remove_prefix(2);
    } else {
      append_json_byte(byte, out);
      rest.remove_prefix(1);
    }
  }
  if (rest.empty()) return;
  out += '"';
  rest.remove_prefix(1);
}

/// `rest` starts after a colon. A bare value may hold commas, as "0.001, 0.004" does.
void quote_bare_value(std::string_view& rest, std::string& out) {
  const size_t end = std::min(rest.find_first_of("\"{[}"), rest.size());
  std::string_view value = base::trim(rest.substr(0, end));
  const bool ends_object = rest.substr(end).starts_with('}');
  if (!ends_object && !value.ends_with(',')) {
    out += rest.substr(0, end);  // The blanks before a string, an object or an array.
  } else {
    if (!ends_object) value.remove_suffix(1);
    out += fmt::format("\"{}\"{}", value == "null" ? "" : value, ends_object ? "" : ",");
  }
  rest.remove_prefix(end);
}

}  // namespace

std::string repair_nginx_json(std::string_view line) {
  if (line.ends_with("},")) line.remove_suffix(1);
  std::string out;
  while (!line.empty()) {
    const char c = line.front();
    line.remove_prefix(1);
    if (c == '"') {
      copy_json_string(line, out);
    } else {
      out += c;
      if (c == ':') quote_bare_value(line, out);
    }
  }
  return out;
}

}  // namespace headgate::replay
