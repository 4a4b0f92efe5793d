#pragma once

#include <span>
#include <string_view>

#include "headgate/http/request.hpp"

// The values that tell clients apart. Spellings that backends read alike give the same value, and
// a missing value is empty. A result is a view of the head where nothing had to change, and else
// of the start of `buffer`, which must hold `head.size` bytes.
//
// Of several cookies or parameters, the first with exactly this name counts. Failing that, the
// first whose name differs only in letter case does, since nginx would take it.
namespace headgate::http {

/// The token of "Authorization: Bearer TOKEN", with the scheme in any case and any spacing.
std::string_view bearer_token(const RequestHead& head);

/// From any Cookie line; without enclosing quotes, and percent-decoded.
std::string_view cookie(const RequestHead& head, std::string_view name, std::span<char> buffer);

/// Names and values are read as in a form: percent-decoded, with "+" for a space.
std::string_view query_parameter(const RequestHead& head, std::string_view name,
                                 std::span<char> buffer);

}  // namespace headgate::http
