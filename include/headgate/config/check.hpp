#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "headgate/config/config.hpp"

// What can be said of a valid configuration without running it.
namespace headgate::config {

/// How many rules that are settled later, by a response's status or by a close, can count one
/// event.
constexpr size_t max_deferred_rules = 7;

/// A dry run holds no request, not even for a round trip, so it cannot be exact.
Scope scope_in_effect(const Rule& rule);

/// The server ports on which a rule counts.
struct Coverage {
  bool every_port = false;
  std::vector<uint16_t> ports;  ///< Sorted. With `every_port`, the ports that are left out.
};
Coverage coverage(const Config& config, const Rule& rule);

/// One line each, as "edge.yaml:14: rule "api" can never fire: ...". `run` logs them too.
std::vector<std::string> warnings(const Config& config);

/// What `headgate check` prints: a line for the file and one for each rule, with its ports.
std::string describe(const Config& config);

/// The first setting that differs and that a reload cannot change, such as "tables.keys".
std::optional<std::string> setting_that_needs_restart(const Config& running, const Config& wanted);

}  // namespace headgate::config
