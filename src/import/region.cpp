#include "region.hpp"

#include <map>
#include <utility>

namespace headgate::import {

void merge_regions(std::vector<Region>& regions, std::vector<std::string> Region::* field) {
  std::vector<Region> merged;
  std::map<Region, size_t> places;
  for (Region& region : regions) {
    std::vector<std::string> values = std::exchange(region.*field, {});
    const auto [place, is_new] = places.emplace(region, merged.size());
    if (is_new) merged.push_back(std::move(region));
    std::vector<std::string>& joined = merged[place->second].*field;
    if (is_new || values.empty()) {
      joined = std::move(values);
    } else if (!joined.empty()) {
      joined.insert(joined.end(), values.begin(), values.end());
    }
  }
  for (Region& region : merged) {
    std::set<std::string> seen;
    std::erase_if(region.*field,
                  [&](const std::string& value) { return !seen.insert(value).second; });
  }
  regions = std::move(merged);
}

}  // namespace headgate::import
