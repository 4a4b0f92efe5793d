#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "headgate/config/config.hpp"

// What rules ask of a request, against the little that an access log records.
namespace headgate::replay {

/// The server port of every logged request.
uint16_t assumed_port(const config::Config& config);

/// Whether any rule matches or keys on the header, named in lower case.
bool rules_read_header(const config::Config& config, std::string_view name);

/// A note for each rule that needs what the log lacks.
std::vector<std::string> notes_on_unmet_needs(const config::Config& config, bool log_has_hosts);

}  // namespace headgate::replay
