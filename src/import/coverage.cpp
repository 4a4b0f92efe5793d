#include "coverage.hpp"

namespace headgate::import {

void Arrivals::add_notes(const Arrivals& other) {
  checkpoints.insert(other.checkpoints.begin(), other.checkpoints.end());
  caveats.insert(other.caveats.begin(), other.caveats.end());
}

Coverage choose(const Condition& condition, Coverage yes, Coverage no, SetAlgebra& sets) {
  for (const auto& entry : yes) no[entry.first];
  for (auto& [counter, arrivals] : no) {
    Arrivals& others = yes[counter];
    sets.budget().spend(10 + others.checkpoints.size());
    if (others.requests != arrivals.requests) {
      if (condition.requests) {
        others.requests = sets.both(others.requests, *condition.requests);
        arrivals.requests = sets.minus(std::move(arrivals.requests), *condition.requests);
      }
      if (arrivals.requests.empty()) arrivals = {};
      arrivals.requests = sets.either(std::move(arrivals.requests), others.requests);
      arrivals.caveats.insert(condition.caveats.begin(), condition.caveats.end());
    }
    if (!others.requests.empty()) arrivals.add_notes(others);
  }
  std::erase_if(no, [](const auto& entry) { return entry.second.requests.empty(); });
  return no;
}

void join(Coverage& coverage, const Coverage& more, SetAlgebra& sets) {
  for (const auto& [counter, added] : more) {
    if (added.requests.empty()) continue;
    sets.budget().spend(10 + added.checkpoints.size());
    Arrivals& arrivals = coverage[counter];
    arrivals.requests = sets.either(std::move(arrivals.requests), added.requests);
    arrivals.add_notes(added);
  }
}

}  // namespace headgate::import
