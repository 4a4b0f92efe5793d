#include "clause_index.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace headgate::policy {
namespace {

/// A clause with more pairs of a host and a path than this is indexed by host alone.
constexpr size_t max_indexed_pairs = 4096;

/// The literal part of a pattern, by which it is found.
struct Anchor {
  std::string literal;
  bool is_partial = true;  // A prefix of the path, or a suffix of the host.
  bool is_enough = true;   // Whatever has the literal matches the pattern.
};

Anchor path_anchor(const std::string& pattern) {
  const size_t star = pattern.find('*');
  if (star == std::string::npos) return {pattern, false, true};
  return {pattern.substr(0, star), true, star + 1 == pattern.size()};
}

Anchor host_anchor(const std::string& pattern) {
  const size_t star = pattern.rfind('*');
  if (star == std::string::npos) return {pattern, false, true};
  const size_t dot = std::min(pattern.find('.', star), pattern.size());
  return {pattern.substr(dot), true, star == 0 && dot == 1};
}

std::vector<Anchor> anchors_of(const std::vector<std::string>& patterns,
                               Anchor (*anchor)(const std::string&)) {
  if (patterns.empty()) return {Anchor{}};
  std::vector<Anchor> anchors(patterns.size());
  std::transform(patterns.begin(), patterns.end(), anchors.begin(), anchor);
  // One candidate checks all of a clause's patterns, so each literal needs only one.
  const auto order = [](const Anchor& a) {
    return std::tuple(a.literal, a.is_partial, a.is_enough);
  };
  std::sort(anchors.begin(), anchors.end(), [&](auto& a, auto& b) { return order(a) < order(b); });
  anchors.erase(std::unique(anchors.begin(), anchors.end(),
                            [&](auto& a, auto& b) { return order(a) == order(b); }),
                anchors.end());
  return anchors;
}

/// `beyond_path` is what `fields` become where the path's anchor is enough.
void add_candidates(PathIndex::Entries& entries, const config::Match& match,
                    const std::vector<std::string>& patterns, uint32_t fields,
                    uint32_t beyond_path) {
  const std::vector<Anchor> hosts = anchors_of(match.host, host_anchor);
  std::vector<Anchor> paths = anchors_of(patterns, path_anchor);
  if (hosts.size() > 1 && hosts.size() * paths.size() > max_indexed_pairs) {
    paths = {Anchor{.is_enough = false}};
  }
  for (const Anchor& host : hosts) {
    const uint32_t known = host.is_enough ? Clause::host : 0;
    for (const Anchor& path : paths) {
      entries[{host.literal, host.is_partial}].push_back(
          {path.literal, path.is_partial, (path.is_enough ? beyond_path : fields) & ~known});
    }
  }
}

std::vector<std::string> route_patterns(const config::Match& match, ClauseRole role) {
  std::vector<std::string> patterns;
  for (const config::Match::Route& route : match.route) {
    const auto more =
        role == ClauseRole::match ? folded_patterns(route.path) : std::vector{route.path};
    patterns.insert(patterns.end(), more.begin(), more.end());
  }
  return patterns;
}

}  // namespace

ClauseIndex::ClauseIndex(std::span<const Source> sources, ClauseRole role,
                         const base::Hasher& hasher, RegexSet& regexes) {
  PathIndex::Entries paths;
  PathIndex::Entries routes;
  for (const Source& source : sources) {
    const config::Match& match = *source.match;
    const Candidate index = clauses_.size() << Clause::field_bits;
    const Clause& clause = clauses_.emplace_back(match, role, regexes, source.place);
    const Candidate whole = index | clause.fields();
    if (match.path.empty() && !match.route.empty()) {
      add_candidates(role == ClauseRole::match ? routes : paths, match, route_patterns(match, role),
                     whole, (whole & ~Clause::route) | clause.route_beyond_path());
    } else if (match.host.empty() && match.path.empty() && !match.path_regex.empty()) {
      by_regex_[clause.path_regexes().id] = whole & ~Clause::path_regex;
      regex_input_ = clause.path_regexes().input;
    } else {
      add_candidates(paths, match, match.path, whole, whole & ~Clause::path);
    }
  }
  has_routes_or_regexes_ = !routes.empty() || !by_regex_.empty();
  by_path_ = PathIndex(std::move(paths), hasher);
  by_route_ = PathIndex(std::move(routes), hasher);
}

}  // namespace headgate::policy
