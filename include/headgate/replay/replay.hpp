#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "headgate/config/config.hpp"
#include "headgate/replay/report.hpp"

namespace headgate::replay {

struct Progress {
  std::string_view stage;
  uint64_t done_bytes = 0;
  uint64_t total_bytes = 0;  ///< Zero while it is not known.
};

/// One line for a terminal, without a line end.
std::string progress_bar(const Progress& progress);

struct Options {
  std::string input;                     ///< A path, or "-" for standard input.
  std::optional<std::string> decisions;  ///< A path, or "-" for standard output.
  std::function<void(const Progress&)> on_progress = [](const Progress&) {};
};

/// Runs a capture or an access log through the rules, on its own clock. Throws base::BadInput for
/// an input that is neither, and base::Failure when a file cannot be written.
Report run(const config::Config& config, const Options& options);

}  // namespace headgate::replay
