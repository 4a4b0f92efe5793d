#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "headgate/base/ascii.hpp"
#include "headgate/base/bytes.hpp"
#include "headgate/http/fields.hpp"

// Small pieces of syntax that the readers of this part share.
namespace headgate::http {

using ByteSet = std::array<bool, 256>;

constexpr ByteSet byte_set(std::string_view members) {
  ByteSet set{};
  for (const char c : members) set[static_cast<uint8_t>(c)] = true;
  return set;
}

constexpr bool contains(const ByteSet& set, char c) { return set[static_cast<uint8_t>(c)]; }

/// RFC 9110 §5.6.2.
inline constexpr ByteSet token_bytes =
    byte_set("!#$%&'*+-.^_`|~0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");

constexpr bool is_capital(char c) { return c >= 'A' && c <= 'Z'; }
constexpr bool is_blank(char c) { return c == ' ' || c == '\t'; }
constexpr bool is_line_end(char c) { return c == '\r' || c == '\n'; }
/// Neither a space nor a control character.
constexpr bool is_visible(char c) { return static_cast<uint8_t>(c) > ' ' && c != '\x7f'; }

/// Negative for anything but a hexadecimal digit.
constexpr int hex_value(char c) {
  if (base::is_digit(c)) return c - '0';
  const char lower = base::to_lower(c);
  return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

/// The size of `path` once its last segment is resolved, if that is "." or "..".
constexpr size_t without_dot_segment(std::string_view path) {
  if (path.ends_with("/.")) return path.size() - 1;
  if (!path.ends_with("/..")) return path.size();
  return path.size() == 3 ? 1 : path.rfind('/', path.size() - 4) + 1;
}

constexpr char take_byte(std::string_view& text) {
  const char first = text.front();
  text.remove_prefix(1);
  return first;
}

/// Takes one byte, or one valid percent escape, off the front of `text`, which is not empty.
constexpr char take_decoded(std::string_view& text) {
  const char first = text.front();
  if (first == '%' && text.size() >= 3 && hex_value(text[1]) >= 0 && hex_value(text[2]) >= 0) {
    const int byte = hex_value(text[1]) * 16 + hex_value(text[2]);
    text.remove_prefix(3);
    return static_cast<char>(byte);
  }
  text.remove_prefix(1);
  return first;
}

/// Takes what precedes `separator`, or everything, off the front; the separator is dropped.
constexpr std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return part;
}

/// Takes a line with its LF off the front. The result is empty if there is no LF.
constexpr std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n') + 1);
  text.remove_prefix(line.size());
  return line;
}

constexpr bool is_empty_line(std::string_view line) { return line == "\r\n" || line == "\n"; }

constexpr std::string_view skip_line_ends(std::string_view text) {
  while (!text.empty() && is_line_end(text.front())) text.remove_prefix(1);
  return text;
}

/// Whether `text` starts with a literal in any letter case, in a few word compares. The literal
/// holds small letters, and other bytes only from below 0x40.
template <size_t Size>
inline bool starts_as(std::string_view text, const char (&lower)[Size]) {
  constexpr size_t size = Size - 1;
  using Word = std::conditional_t<(size >= 8), uint64_t, uint32_t>;
  static_assert(size >= sizeof(Word));
  if (text.size() < size) return false;
  for (size_t next = 0; next < size; next += sizeof(Word)) {
    const size_t at = std::min(next, size - sizeof(Word));
    const auto wanted = base::load<Word>(&lower[at]);
    const Word letters = (wanted & static_cast<Word>(0x4040'4040'4040'4040)) >> 1;
    if ((base::load<Word>(&text[at]) | letters) != wanted) return false;
  }
  return true;
}

/// Whether a line, with its line end, bears this field name, whether or not a colon follows.
template <size_t Size>
inline bool bears_name(std::string_view line, const char (&lower)[Size]) {
  return starts_as(line, lower) && (line[Size - 1] == ':' || !is_visible(line[Size - 1]));
}

constexpr uint64_t bad_length = UINT64_MAX;

/// The value of a Content-Length line at the start of `text` that is spelled the usual way, with
/// one space, at most 18 digits and CRLF; else bad_length.
inline uint64_t parse_plain_length(std::string_view text) {
  constexpr size_t start = std::string_view("content-length: ").size();
  if (text.size() < start + 3 || text[start - 2] != ':' || text[start - 1] != ' ')
    return bad_length;
  const size_t limit = std::min(text.size() - 2, start + 18);
  uint64_t length = 0;
  size_t at = start;
  for (; at < limit && base::is_digit(text[at]); ++at) length = length * 10 + (text[at] - '0');
  return at > start && text[at] == '\r' && text[at + 1] == '\n' ? length : bad_length;
}

/// The value of any Content-Length line: only digits, and below 2^63 as for nginx; else bad_length.
[[gnu::noinline]] inline uint64_t parse_length(std::string_view line) {
  constexpr uint64_t most = INT64_MAX;
  const std::string_view text = field_value(line, std::string_view("content-length").size());
  uint64_t length = 0;
  for (const char c : text) {
    if (!base::is_digit(c) || length > most / 10) return bad_length;
    length = length * 10 + static_cast<uint64_t>(c - '0');
  }
  return text.empty() || length > most ? bad_length : length;
}

}  // namespace headgate::http
