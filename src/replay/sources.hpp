#pragma once

#include <optional>

#include "headgate/replay/replay.hpp"
#include "input.hpp"

namespace headgate::replay {

/// Opens the inputs one at a time, since there may be thousands. The first sets `report.format`.
class Inputs {
 public:
  Inputs(const Options& options, Report& report);
  /// Throws base::BadInput for one of another kind than the first.
  std::optional<Input> next();

 private:
  const Options& options_;
  const Report& report_;
  std::optional<Input> first_;
  size_t opened_ = 0;
};

void replay_logs(const config::Config& config, const Options& options, Inputs& inputs,
                 Report& report);
void replay_captures(const config::Config& config, const Options& options, Inputs& inputs,
                     Report& report);

}  // namespace headgate::replay
