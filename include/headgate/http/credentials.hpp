#pragma once

#include <span>
#include <string_view>

// What the value of an Authorization field holds. The scheme may be in any letter case, with any
// spacing after it. The result is empty for another scheme.
namespace headgate::http {

/// The token of "Bearer TOKEN".
std::string_view bearer_token(std::string_view authorization);

/// The user of "Basic BASE64" (RFC 7617), at the start of `buffer`, which must hold the value.
std::string_view basic_user(std::string_view authorization, std::span<char> buffer);

}  // namespace headgate::http
