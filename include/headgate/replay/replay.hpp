#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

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
  std::vector<std::string> inputs;        ///< Paths, or "-" for standard input. At least one.
  std::optional<std::string> decisions;   ///< A path, or "-" for standard output.
  std::optional<std::string> log_format;  ///< As nginx's directive. None: a known format.
  std::optional<std::string> host;        ///< NAME or NAME:PORT, for lines that name none.
  bool suggest = false;
  std::function<void(const Progress&)> on_progress = [](const Progress&) {};
};

/// Runs captures or access logs through the rules, on their own clock. Throws base::BadInput for
/// an input that is neither, and base::Failure when a file cannot be written.
Report run(const config::Config& config, const Options& options);

}  // namespace headgate::replay
