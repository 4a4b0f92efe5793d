#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "clause.hpp"
#include "headgate/base/hash.hpp"
#include "path_index.hpp"

namespace headgate::policy {

/// Finds the clauses that hold for a request without looking at the others: its host and path lead
/// to candidates, of which only the remaining fields are checked.
class ClauseIndex {
 public:
  struct Source {
    const config::Match* match;
    std::string place;  ///< For messages.
  };

  ClauseIndex() = default;
  /// The hasher must outlive it.
  ClauseIndex(std::span<const Source> sources, ClauseRole role, const base::Hasher& hasher,
              RegexSet& regexes);

  /// A source's index, and below it the fields that are left to check.
  using Candidate = uint32_t;
  static uint32_t source_of(Candidate candidate) { return candidate >> Clause::field_bits; }
  [[nodiscard]] bool holds(Candidate candidate, const Subject& subject) const {
    const Clause::Fields to_check = candidate & ((1U << Clause::field_bits) - 1);
    return to_check == 0 || clauses_[source_of(candidate)].holds(subject, to_check);
  }

  /// Visits each candidate for this reading of the request, in any order and perhaps more than
  /// once.
  template <class Visit>
  Visit find_candidates(const Subject& subject, Visit visit) const {
    const Visit after = by_path_.find(subject.host, subject.path, visit);
    return has_routes_or_regexes_ ? find_by_route_or_regex(subject, after) : after;
  }
  [[nodiscard]] size_t most_candidates() const {
    return by_path_.values() + by_route_.values() * http::RoutePaths::capacity + by_regex_.size();
  }

  static constexpr uint32_t none = UINT32_MAX;
  /// The first source that holds, or `none`.
  [[nodiscard]] uint32_t first(const Subject& subject) const {
    return find_candidates(subject, First{this, &subject}).source;
  }

 private:
  struct First {
    void operator()(Candidate candidate) {
      if (source_of(candidate) < source && index->holds(candidate, *subject))
        source = source_of(candidate);
    }
    const ClauseIndex* index;
    const Subject* subject;
    uint32_t source = none;
  };

  template <class Visit>
  [[gnu::noinline]] Visit find_by_route_or_regex(const Subject& subject, Visit visit) const {
    if (subject.path.empty()) return visit;
    if (!by_route_.empty()) {
      for (const std::string_view path : subject.routes().all())
        visit = by_route_.find(subject.host, path, visit);
    }
    if (by_regex_.empty()) return visit;
    for (const uint32_t group : subject.scanned_path(regex_input_).found(regex_input_)) {
      if (const auto at = by_regex_.find(group); at != by_regex_.end()) visit(at->second);
    }
    return visit;
  }

  bool has_routes_or_regexes_ = false;
  PathIndex by_path_;
  std::vector<Clause> clauses_;
  PathIndex by_route_;
  std::unordered_map<uint32_t, Candidate> by_regex_;  // For clauses without a host or a path.
  uint32_t regex_input_ = 0;
};

}  // namespace headgate::policy
