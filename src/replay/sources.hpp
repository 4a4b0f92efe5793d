#pragma once

#include "headgate/replay/replay.hpp"
#include "input.hpp"

namespace headgate::replay {

void replay_log(const config::Config& config, const Options& options, Input& input, Report& report);
void replay_capture(const config::Config& config, const Options& options, Input& input,
                    Report& report);

}  // namespace headgate::replay
