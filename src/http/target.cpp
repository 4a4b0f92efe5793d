#include "headgate/http/target.hpp"

#include <algorithm>
#include <cassert>

#include "text.hpp"

namespace headgate::http {
namespace {

/// The size of `path` once its last segment is resolved, if that is "." or "..".
size_t without_dot_segment(std::string_view path) {
  if (path.ends_with("/.")) return path.size() - 1;
  if (!path.ends_with("/..")) return path.size();
  return path.size() == 3 ? 1 : path.rfind('/', path.size() - 4) + 1;
}

}  // namespace

// As in nginx, an escaped slash or dot acts as a plain one.
std::string_view resolve_path(std::string_view path, std::span<char> buffer) {
  assert(buffer.size() >= path.size());
  size_t size = 0;
  while (!path.empty()) {
    const char c = take_decoded(path);
    if (c == '/') {
      size = without_dot_segment({buffer.data(), size});
      if (size > 0 && buffer[size - 1] == '/') continue;
    }
    buffer[size++] = c;
  }
  return {buffer.data(), without_dot_segment({buffer.data(), size})};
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
