#pragma once

#include <optional>
#include <string>
#include <string_view>

// The patterns of `match`. The normalisers throw base::BadInput for one that could match nothing.
namespace headgate::config {

/// As requests' paths are: percent-decoded once, with dot segments and repeated slashes resolved.
std::string normalise_path_pattern(std::string_view pattern);

/// In lower case, without a final dot.
std::string normalise_host_pattern(std::string_view pattern);

/// Why the linear-time matcher cannot run this `path_regex`, if it cannot.
std::optional<std::string> regex_fault(const std::string& regex);

/// Whether `outer` matches all that `inner` does. Sound but not complete: of several stars in
/// `outer` it understands only equality.
bool pattern_covers(std::string_view outer, std::string_view inner);

}  // namespace headgate::config
