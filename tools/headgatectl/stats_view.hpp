#pragma once

#include <string>

#include "interval.hpp"
#include "text.hpp"

namespace headgate::ctl {

/// What `stats` prints.
std::string stats_text(const Interval& stats);

// Single lines of it, without their labels, that `top` shows too.
std::string title_text(const Json& stats);
bool has_terminators(const Json& stats);
std::vector<std::string> terminator_texts(const Json& stats);
std::string redis_text(const Json& redis);
/// The reasons in a group such as "drops" that have ever counted, the most frequent first.
std::vector<std::string> reason_texts(const Interval& stats, const std::string& group);

}  // namespace headgate::ctl
