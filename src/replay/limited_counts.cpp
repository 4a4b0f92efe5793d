#include "limited_counts.hpp"

#include <algorithm>
#include <utility>

namespace headgate::replay {
namespace {

uint64_t times_limited(const Limited& limited) { return limited.refused + limited.delayed; }

}  // namespace

std::vector<Limited> LimitedCounts::top(size_t count) const {
  std::vector<Limited> all;
  all.reserve(counts_.size());
  for (const auto& [id, limited] : counts_) all.push_back(limited);
  std::ranges::sort(all, [](const Limited& a, const Limited& b) {
    return times_limited(a) != times_limited(b) ? times_limited(a) > times_limited(b)
                                                : a.name < b.name;
  });
  all.resize(std::min(count, all.size()));
  return all;
}

void LimitedCounts::forget_lesser_half() {
  std::vector<std::pair<uint64_t, uint64_t>> ranking;
  ranking.reserve(counts_.size());
  for (const auto& [id, limited] : counts_) ranking.emplace_back(times_limited(limited), id);
  const auto middle = ranking.begin() + capacity / 2;
  std::ranges::nth_element(ranking, middle);
  for (auto lesser = ranking.begin(); lesser != middle; ++lesser) counts_.erase(lesser->second);
}

}  // namespace headgate::replay
