#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "headgate/config/config.hpp"

// What rules ask of a request, against the little that an access log records.
namespace headgate::replay {

/// Something that a rule reads by its name, and that a log may or may not hold.
struct NamedPart {
  enum class Kind : uint8_t { header, cookie, response_header, basic_user };
  Kind kind;
  std::string name;  ///< A header's is in lower case.

  auto operator<=>(const NamedPart&) const = default;
};

/// All that the configuration reads, each once.
std::vector<NamedPart> named_parts(const config::Config& config);

bool counts_in_flight(const config::Config& config);

/// The port of lines that name none. It is the first of `inspect.http`, unless no rule covers that
/// or a terminator asks; then it is the inspected port that most rules cover.
uint16_t likeliest_port(const config::Config& config);

/// What some line of the logs turned out to hold.
struct LogContents {
  std::set<NamedPart> parts;
  std::set<uint16_t> ports;
  bool hosts = false;
  bool durations = false;
  bool fractions = false;  ///< Of a second, in a logged time.
};

/// A note for each rule that needs what the log lacks.
std::vector<std::string> notes_on_unmet_needs(const config::Config& config,
                                              const LogContents& contents);

}  // namespace headgate::replay
