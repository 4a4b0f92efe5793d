#include "headgate/config/pattern.hpp"

#include <hs.h>

#include <cstdlib>
#include <vector>

#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"
#include "headgate/config/bounds.hpp"
#include "text.hpp"

namespace headgate::config {
namespace {

void check_pattern_length(std::string_view pattern) {
  if (pattern.size() > max_pattern_bytes) {
    throw base::BadInput("a pattern has at most " + std::to_string(max_pattern_bytes) + " bytes");
  }
}

/// RFC 3986 §5.2.4, and empty segments go too.
std::string resolve_segments(std::string_view path) {
  std::vector<std::string_view> kept;
  bool ends_in_slash = false;
  for (size_t at = 0; at <= path.size();) {
    const std::string_view segment = path.substr(at, path.find('/', at) - at);
    at += segment.size() + 1;
    ends_in_slash = segment.empty() || segment == "." || segment == "..";
    if (!ends_in_slash) kept.push_back(segment);
    if (segment != "..") continue;
    if (kept.empty() || kept.back().find('*') != segment.npos) {
      throw base::BadInput("paths are matched with \"..\" resolved; write where it leads");
    }
    kept.pop_back();
  }
  std::string resolved;
  for (const std::string_view segment : kept) resolved.append("/").append(segment);
  if (ends_in_slash) resolved += '/';
  return path.starts_with('/') ? resolved : resolved.substr(1);
}

}  // namespace

std::string normalise_path_pattern(std::string_view pattern) {
  check_pattern_length(pattern);
  if (pattern.starts_with('^')) throw base::BadInput("a regular expression goes in path_regex");
  if (!pattern.starts_with('/') && !pattern.starts_with('*')) {
    throw base::BadInput("a path starts with /, as in /login or /api/*");
  }
  if (pattern.find_first_of("?#") != pattern.npos) {
    throw base::BadInput("paths are matched without the query; end it before the ? or #");
  }
  if (base::to_lower(pattern).find("%2a") != pattern.npos) {
    throw base::BadInput("* is always a wildcard here; use path_regex for a literal one");
  }
  const std::string decoded = percent_decoded(pattern);
  if (decoded.find('\0') != decoded.npos) throw base::BadInput("no path holds a zero byte");
  return resolve_segments(decoded);
}

std::string normalise_host_pattern(std::string_view pattern) {
  check_pattern_length(pattern);
  if (pattern.find('/') != pattern.npos) {
    throw base::BadInput("give the name alone, without scheme or path, as in api.example.com");
  }
  if (pattern.starts_with('[') ? !pattern.ends_with(']') : pattern.find(':') != pattern.npos) {
    throw base::BadInput(
        "hosts are matched without their port; use \"port\", and put an IPv6 address in brackets");
  }
  if (pattern.ends_with('.')) pattern.remove_suffix(1);
  if (pattern.empty() || pattern.starts_with('.') || pattern.find_first_of(" ,") != pattern.npos) {
    throw base::BadInput("expected one name, such as example.com or \"*.example.com\"");
  }
  if (!is_printable(pattern)) {
    throw base::BadInput("clients send names in ASCII; write an international one as xn--...");
  }
  return base::to_lower(pattern);
}

std::optional<std::string> regex_fault(const std::string& regex) {
  if (regex.size() > max_pattern_bytes) {
    return "a pattern has at most " + std::to_string(max_pattern_bytes) + " bytes";
  }
  if (regex.find('\0') != regex.npos) return "no path holds a zero byte";
  hs_expr_info_t* info = nullptr;
  hs_compile_error_t* error = nullptr;
  if (hs_expression_info(regex.c_str(), HS_FLAG_ALLOWEMPTY, &info, &error) == HS_SUCCESS) {
    std::free(info);
    return std::nullopt;
  }
  std::string fault = base::printable(error->message);
  hs_free_compile_error(error);
  if (fault.ends_with('.')) fault.pop_back();
  return fault;
}

bool pattern_covers(std::string_view outer, std::string_view inner) {
  const size_t star = outer.find('*');
  if (star == outer.npos || star != outer.rfind('*')) return outer == inner;
  return inner.size() + 1 >= outer.size() && inner.starts_with(outer.substr(0, star)) &&
         inner.ends_with(outer.substr(star + 1));
}

}  // namespace headgate::config
