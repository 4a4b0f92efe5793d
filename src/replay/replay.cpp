#include "headgate/replay/replay.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "headgate/base/error.hpp"
#include "headgate/engine/stats.hpp"
#include "input.hpp"
#include "sources.hpp"

namespace headgate::replay {

void Problems::add(uint64_t number, std::string_view cause, size_t input) {
  ++count;
  const auto place_of = [](const Located& each) { return std::pair(each.input, each.number); };
  const std::pair place(input, number);
  if (first.size() == max_located && place > place_of(first.back())) return;
  first.insert(std::ranges::upper_bound(first, place, {}, place_of),
               {input, number, std::string(cause)});
  if (first.size() > max_located) first.pop_back();
}

Inputs::Inputs(const Options& options, Report& report)
    : options_(options), report_(report), first_(options.inputs.at(0)) {
  report.format = first_->format();
}

std::optional<Input> Inputs::next() {
  if (opened_ == options_.inputs.size()) return std::nullopt;
  if (opened_++ == 0) return std::exchange(first_, std::nullopt);
  Input input(options_.inputs[opened_ - 1]);
  if (input.format() != report_.format) {
    throw base::BadInput(
        fmt::format("{} and {}: one is a capture and one a log; replay each kind on its own",
                    report_.inputs.front().name, input.name()));
  }
  return input;
}

Report run(const config::Config& config, const Options& options) {
  Report report;
  for (const std::string& path : options.inputs) {
    const std::string name = input_name(path);
    report.inputs.push_back({name});
    if (options.decisions && is_same_file(path, *options.decisions))
      throw base::BadInput(name + ": --decisions would overwrite it; name another file");
    if (std::ranges::count(options.inputs, path) > 1)
      throw base::BadInput(name + ": it is given twice, so its requests would count twice");
  }
  for (size_t reason = 0; reason < base::Counters<engine::Uninspected>::size; ++reason) {
    report.uninspected.push_back({engine::name(static_cast<engine::Uninspected>(reason))});
  }
  Inputs inputs(options, report);
  if (report.format == Report::Format::capture) {
    replay_captures(config, options, inputs, report);
  } else {
    replay_logs(config, options, inputs, report);
  }
  if (report.records == 0 && report.problems.count == 0) report.notes = {"the input is empty"};
  return report;
}

}  // namespace headgate::replay
