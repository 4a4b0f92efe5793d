#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "log_fields.hpp"

namespace headgate::replay {

/// Reads lines that are JSON objects, by the names of their keys.
class JsonLineReader {
 public:
  /// `parts` must outlive it.
  explicit JsonLineReader(std::span<const NamedPart> parts);
  ~JsonLineReader();

  /// Returns why the line cannot be read, or nothing if it can.
  std::string_view read(std::string_view line, LogFields& fields);
  /// A quick look, without parsing, under the key that held the time in the last line read. None
  /// for a line that starts with another key than that one did.
  std::optional<base::Duration> glance_at_time(std::string_view line);
  /// The line that Docker or the journal has wrapped in this one. It lasts until the next such
  /// call.
  std::optional<std::string_view> wrapped_line(std::string_view line);

 private:
  class Parser;  // Keeps simdjson's header out of the other files.
  std::unique_ptr<Parser> parser_;
};

}  // namespace headgate::replay
