#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "headgate/control/protocol.hpp"

namespace headgate::control {

/// The stats in Prometheus's text format.
std::string metrics_text(const Json& stats);

/// The HTTP response to the bytes received so far, or none while more must come.
std::optional<std::string> answer_scrape(std::string_view received,
                                         const std::function<Json()>& stats);

}  // namespace headgate::control
