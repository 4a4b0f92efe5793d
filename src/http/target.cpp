#include "headgate/http/target.hpp"

#include <algorithm>
#include <cassert>

#include "text.hpp"

namespace headgate::http {
namespace {

enum class Escapes : uint8_t { decoded, kept };

template <Escapes Kind>
std::string_view resolve_segments(std::string_view path, std::span<char> buffer) {
  assert(buffer.size() >= path.size());
  size_t size = 0;
  while (!path.empty()) {
    const char c = Kind == Escapes::decoded ? take_decoded(path) : take_byte(path);
    if (c == '/') {
      size = without_dot_segment({buffer.data(), size});
      if (size > 0 && buffer[size - 1] == '/') continue;
    }
    buffer[size++] = c;
  }
  return {buffer.data(), without_dot_segment({buffer.data(), size})};
}

}  // namespace

// As in nginx, an escaped slash or dot acts as a plain one.
std::string_view resolve_path(std::string_view path, std::span<char> buffer) {
  return resolve_segments<Escapes::decoded>(path, buffer);
}

bool has_two_readings(std::string_view path) {
  for (size_t at = path.find("%2"); at != path.npos; at = path.find("%2", at + 2)) {
    const char last = at + 2 < path.size() ? base::to_lower(path[at + 2]) : '\0';
    if (last == 'e' || last == 'f') return true;
  }
  return false;
}

std::string_view resolve_path_as_sent(std::string_view path, std::span<char> buffer) {
  return decode_segments(resolve_segments<Escapes::kept>(path, buffer), buffer);
}

// `path` may be the start of `buffer`, since no more is written than has been read.
std::string_view decode_segments(std::string_view path, std::span<char> buffer) {
  assert(buffer.size() >= path.size());
  size_t size = 0;
  while (!path.empty()) {
    const bool is_escape = path.front() == '%';
    const char c = take_decoded(path);
    if (c == '/' && is_escape) {
      size += std::string_view("%2F").copy(&buffer[size], 3);
    } else {
      buffer[size++] = c;
    }
  }
  return {buffer.data(), size};
}

std::string_view copy_in_lower_case(std::string_view text, std::span<char> buffer) {
  assert(buffer.size() >= text.size());
  std::transform(text.begin(), text.end(), buffer.begin(),
                 [](char c) { return base::to_lower(c); });
  return {buffer.data(), text.size()};
}

std::string_view host_of_authority(std::string_view authority) {
  const bool is_literal = authority.starts_with('[');
  const size_t end = authority.find(is_literal ? ']' : ':');
  std::string_view host = authority.substr(0, is_literal && end != authority.npos ? end + 1 : end);
  if (host.ends_with('.')) host.remove_suffix(1);
  return host;
}

std::string_view query(const RequestHead& head) {
  std::string_view rest = head.target.substr(0, head.target.find('#'));
  take_until(rest, '?');
  return rest;
}

}  // namespace headgate::http
