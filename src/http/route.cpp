#include "headgate/http/route.hpp"

#include <algorithm>
#include <cassert>
#include <cstdint>

#include "headgate/http/sent_values.hpp"
#include "headgate/http/target.hpp"
#include "text.hpp"

namespace headgate::http {
namespace {

const std::array method_overrides{ValueName(ValueName::Place::field, "x-http-method-override"),
                                  ValueName(ValueName::Place::field, "x-http-method"),
                                  ValueName(ValueName::Place::field, "x-method-override"),
                                  ValueName(ValueName::Place::query, "_method")};

constexpr ByteSet changed_by_folding = byte_set("%;\\ABCDEFGHIJKLMNOPQRSTUVWXYZ");

bool needs_folding(std::string_view path) {
  char last = 0;
  for (const char c : path) {
    if (contains(changed_by_folding, c) || (last == '/' && (c == '/' || c == '.'))) return true;
    last = c;
  }
  return false;
}

std::string_view without_trailing_slash(std::string_view path) {
  return path.substr(0, path.size() - (path.size() > 1 && path.back() == '/' ? 1 : 0));
}

enum class Dots : uint8_t { resolved, kept };

std::string_view fold_path(std::string_view path, Dots dots, char* out) {
  size_t size = 0;
  bool in_parameters = false;
  for (const char c : path) {
    if (c != '/' && c != '\\') {
      in_parameters |= c == ';';
      if (!in_parameters) out[size++] = base::to_lower(c);
      continue;
    }
    in_parameters = false;
    if (dots == Dots::resolved) size = without_dot_segment({out, size});
    if (size == 0 || out[size - 1] != '/') out[size++] = '/';
  }
  if (dots == Dots::resolved) size = without_dot_segment({out, size});
  return without_trailing_slash({out, size});
}

std::string_view without_suffix(std::string_view path) {
  for (size_t at = path.size(); at > 1 && path[at - 1] != '/'; --at) {
    if (path[at - 1] == '.' && path[at - 2] != '/') return path.substr(0, at - 1);
  }
  return path;
}

bool method_covers(std::string_view method, std::string_view sent) {
  return base::equal_ignoring_case(sent, method) ||
         (method == "GET" && base::equal_ignoring_case(sent, "HEAD"));
}

bool override_names(const ValueName& name, const SentValue& sent, std::string_view method) {
  std::array<char, 96> buffer{};
  const bool is_field = name.place() == ValueName::Place::field;
  if (!is_field && sent.text.size() > buffer.size()) return false;
  for (std::string_view list = name.decode(sent.text, buffer); !list.empty();) {
    if (method_covers(method, base::trim(take_until(list, ',')))) return true;
  }
  return false;
}

}  // namespace

void RoutePaths::read(std::string_view path, std::span<char> scratch) {
  assert(scratch.size() >= scratch_factor * path.size());
  count_ = 0;
  has_dot_segments_ = false;
  if (!needs_folding(path)) return add(without_trailing_slash(path));

  // Frameworks differ in what they decode before they split a path, and in whether they resolve
  // dot segments before dropping parameters, after it, or never.
  const std::span<char> decoded = scratch.first(path.size());
  char* out = scratch.data() + path.size();
  for (const auto decode : {resolve_path, resolve_path_as_sent, decode_segments}) {
    const std::string_view reading = decode(path, decoded);
    const std::string_view resolved = fold_path(reading, Dots::resolved, out);
    const std::string_view kept = fold_path(reading, Dots::kept, out + path.size());
    out += 2 * path.size();
    has_dot_segments_ |= resolved != kept;
    add(resolved);
    add(kept);
  }
}

void RoutePaths::add(std::string_view folded) {
  for (const std::string_view path : {without_suffix(folded), folded}) {
    if (std::ranges::find(all(), path) == all().end()) paths_[count_++] = path;
  }
}

std::string fold_route(std::string_view path) {
  std::string buffer(path.size(), '\0');
  return std::string(fold_path(path, Dots::resolved, buffer.data()));
}

bool may_run_as(const RequestHead& head, std::string_view method) {
  bool found = method_covers(method, head.method);
  for (const ValueName& name : method_overrides) {
    if (found) break;
    name.each(head, [&](const SentValue& sent) { found |= override_names(name, sent, method); });
  }
  return found;
}

}  // namespace headgate::http
