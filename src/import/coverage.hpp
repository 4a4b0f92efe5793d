#pragma once

#include <map>
#include <optional>
#include <set>
#include <utility>

#include "shape.hpp"

namespace headgate::import {

/// A limit, and a location in which it is in force.
using Checkpoint = std::pair<const LimitDirective*, const Location*>;

/// The requests that come to some checkpoints, whether or not they have a key.
struct Arrivals {
  RequestSet requests;
  std::set<Checkpoint> checkpoints;
  Caveats caveats;

  void add_notes(const Arrivals& other);
};

using CountedZone = std::pair<Shape, const ZoneKey*>;

/// Which requests meet which limits.
using Coverage = std::map<CountedZone, Arrivals>;

struct Condition {
  std::optional<RequestSet> requests;  ///< None: it may hold for any request, or for none.
  Caveats caveats;
};

/// `yes` for the requests of the condition, and `no` for the others.
Coverage choose(const Condition& condition, Coverage yes, Coverage no, SetAlgebra& sets);

/// Adds the arrivals of `more` to `outcome`.
void join(Coverage& coverage, const Coverage& more, SetAlgebra& sets);

}  // namespace headgate::import
