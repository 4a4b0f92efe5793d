#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "zones.hpp"

namespace headgate::import {

constexpr uint64_t close_without_reply = 444;

/// Uses of a zone can be one rule, with one count, only if they agree in all of this.
struct Shape {
  std::string zone;
  uint64_t size = 0;  ///< The burst of a `limit_req`, or the number of a `limit_conn`.
  bool delays = false;
  bool dry_run = false;
  bool closes = false;
  friend auto operator<=>(const Shape&, const Shape&) = default;
};

/// These throw base::BadInput for a value that nginx or Headgate would not take.
Shape shape_of(const LimitDirective& limit, const LimitSettings& settings);
uint64_t refusal_status(const LimitSettings& settings);

/// Why no rule can have this limit's burst, or nothing.
std::string burst_obstacle(const LimitDirective& limit);

/// Whether nginx delays only the later part of the burst.
bool delays_in_part(const Directive& limit);

/// A rule's `limit` and what goes with it, as YAML.
std::vector<std::pair<std::string, std::string>> rule_settings(const Shape& shape,
                                                               const Directive& zone);

}  // namespace headgate::import
