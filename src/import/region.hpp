#pragma once

#include <compare>
#include <set>
#include <string>
#include <vector>

namespace headgate::import {

/// Requests that one entry of `match` can describe. An empty list holds for everything.
struct Region {
  std::vector<std::string> ports;
  std::vector<std::string> hosts;
  std::vector<std::string> paths;
  std::vector<std::string> regexes;
  std::vector<std::string> except_hosts;
  std::vector<std::string> except_paths;
  std::vector<std::string> except_regexes;
  friend auto operator<=>(const Region&, const Region&) = default;
};

/// Why a translation is not quite what nginx does.
using Caveats = std::set<std::string>;

/// Joins regions that differ only in `field`.
void merge_regions(std::vector<Region>& regions, std::vector<std::string> Region::* field);

}  // namespace headgate::import
