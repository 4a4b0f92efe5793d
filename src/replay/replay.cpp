#include "headgate/replay/replay.hpp"

#include <algorithm>

#include "headgate/base/error.hpp"
#include "headgate/engine/stats.hpp"
#include "input.hpp"
#include "sources.hpp"

namespace headgate::replay {

void Problems::add(uint64_t number, std::string_view cause) {
  ++count;
  if (first.size() == max_located && number > first.back().number) return;
  first.insert(std::ranges::upper_bound(first, number, {}, &Located::number),
               {number, std::string(cause)});
  if (first.size() > max_located) first.pop_back();
}

Report run(const config::Config& config, const Options& options) {
  Input input(options.input);
  if (options.decisions && input.is_same_file(*options.decisions)) {
    throw base::BadInput(input.name() + ": --decisions would overwrite it; name another file");
  }
  Report report{.input = input.name(), .format = input.format()};
  for (size_t reason = 0; reason < base::Counters<engine::Uninspected>::size; ++reason) {
    report.uninspected.push_back({engine::name(static_cast<engine::Uninspected>(reason))});
  }
  if (report.format == Report::Format::capture) {
    replay_capture(config, options, input, report);
  } else {
    replay_log(config, options, input, report);
  }
  if (report.records == 0 && report.problems.count == 0) report.notes = {"the input is empty"};
  return report;
}

}  // namespace headgate::replay
