#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "json_line.hpp"
#include "log_format.hpp"

namespace headgate::replay {

/// Reads lines by the format that the user described, or by the known formats.
class LogReader {
 public:
  /// Which of its formats suits some lines.
  struct Choice {
    size_t format = 0;
    size_t lines_read = 0;
    bool is_ambiguous = false;  ///< Another suits them as well, and finds another peer.
  };

  static constexpr std::string_view ambiguity =
      "it has two addresses, and trusted_proxies does not tell which is the proxy";

  static constexpr std::string_view no_client = "it names no client";

  /// Throws base::BadInput for a bad description.
  LogReader(const config::Config& config, const std::optional<std::string>& description);

  [[nodiscard]] std::span<const NamedPart> parts() const { return parts_; }
  [[nodiscard]] std::string_view name(size_t format) const { return formats_[format].name; }
  /// Of the known formats.
  [[nodiscard]] size_t json_format() const;
  [[nodiscard]] bool is_described() const { return formats_.size() == 1; }

  /// The format that reads the most lines, or else finds the most trusted proxies as their peers.
  Choice choose(std::span<const std::string_view> lines);

  /// Returns why a trimmed line cannot be read, or nothing if fields() now has a time and a peer.
  /// A line that `format` does not fit is tried with the others.
  std::string_view read(size_t format, std::string_view line);
  /// Quicker. No earlier time will come of read(), which may still find the line unreadable.
  std::optional<base::Duration> time_of(size_t format, std::string_view line);
  /// Whether some format fits the line but for that, as Envoy's does without X-Forwarded-For.
  bool lacks_only_client(std::string_view line);
  [[nodiscard]] const LogFields& fields() const { return fields_; }

 private:
  struct Format {
    std::string_view name;
    std::optional<LogFormat> text;  ///< None for JSON.
  };

  std::string_view read_as(Format& format, std::string_view line);

  std::vector<NamedPart> parts_;
  base::PrefixSet trusted_;
  bool dates_by_start_;  // Takes $request_time off the logged time, which is the request's end.
  std::vector<Format> formats_;
  JsonLineReader json_;
  LogFields fields_;
};

}  // namespace headgate::replay
