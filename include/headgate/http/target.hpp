#pragma once

#include <span>
#include <string_view>

#include "headgate/http/request.hpp"

// What a request asks for, as the backend will read it. A result is a view of the head where
// nothing had to change, and else of the start of `buffer`, which must hold `head.size` bytes.
namespace headgate::http {

/// Percent-decodes once, then resolves dot segments and repeated slashes. What nginx refuses is
/// read leniently: a bad escape stays as it is, and ".." stops at the root. `buffer` must hold
/// `path.size()` bytes.
std::string_view resolve_path(std::string_view path, std::span<char> buffer);

/// Whether the path holds %2F or %2E, which some backends read as a slash or a dot, and some not.
bool has_two_readings(std::string_view path);
/// The other reading: as resolve_path(), but %2F stays as it is, and %2E makes no dot segment.
std::string_view resolve_path_as_sent(std::string_view path, std::span<char> buffer);
/// Percent-decodes all but %2F, and resolves nothing.
std::string_view decode_segments(std::string_view path, std::span<char> buffer);

/// nginx's $uri. For "OPTIONS *" it is "*", and for CONNECT "/".
inline std::string_view normal_path(const RequestHead& head, std::span<char> buffer) {
  return head.path_is_normal ? head.path : resolve_path(head.path, buffer);
}

/// `buffer` must hold `text.size()` bytes.
std::string_view copy_in_lower_case(std::string_view text, std::span<char> buffer);

/// nginx's $host: `head.host` in lower case. Empty if the request names none.
inline std::string_view normal_host(const RequestHead& head, std::span<char> buffer) {
  return head.host_is_lower ? head.host : copy_in_lower_case(head.host, buffer);
}

/// "a.example.:80" gives "a.example", and "[::1]:80" gives "[::1]".
std::string_view host_of_authority(std::string_view authority);

/// As sent, without the "?" and any fragment.
std::string_view query(const RequestHead& head);

}  // namespace headgate::http
