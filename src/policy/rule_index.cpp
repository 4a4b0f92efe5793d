#include "rule_index.hpp"

#include <algorithm>
#include <vector>

namespace headgate::policy {

RuleIndex::RuleIndex(const config::Config& config, const base::Hasher& hasher)
    : hasher_(hasher),
      trusted_(config.trusted_proxies),
      client_header_(config.client_header),
      rule_count_(config.rules.size()) {
  for (size_t kind = 0; kind < matchers_.size(); ++kind) {
    matchers_[kind] = Matcher(config, static_cast<Request::Kind>(kind), hasher_, regexes_);
  }
}

MatchList::MatchList(RuleIndex& index, std::span<const config::Match* const> matches,
                     const std::string& place) {
  std::vector<ClauseIndex::Source> sources;
  sources.reserve(matches.size());
  for (const config::Match* match : matches) sources.push_back({match, place});
  clauses_ = ClauseIndex(sources, Role::match, index.hasher_, index.regexes_);
}

std::optional<uint32_t> MatchList::first(const Subject& subject) const {
  uint32_t first = UINT32_MAX;
  for (const Subject* reading = &subject; reading != nullptr; reading = reading->other_reading) {
    clauses_.find(*reading, [&](uint32_t found) { first = std::min(first, found); });
  }
  return first == UINT32_MAX ? std::nullopt : std::optional(first);
}

}  // namespace headgate::policy
