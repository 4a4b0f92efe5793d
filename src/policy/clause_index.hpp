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

  /// Visits the index of each source that holds for this reading of the request, in any order and
  /// perhaps more than once.
  template <class Visit>
  void find(const Subject& subject, Visit visit) const {
    const auto try_candidate = [&](Candidate candidate) {
      const uint32_t clause = candidate >> Clause::field_bits;
      const Clause::Fields to_check = candidate & ((1U << Clause::field_bits) - 1);
      if (to_check == 0 || clauses_[clause].holds(subject, to_check)) visit(clause);
    };
    by_path_.find(subject.host, subject.path, try_candidate);
    if (has_routes_or_regexes_) find_by_route_or_regex(subject, try_candidate);
  }

  [[nodiscard]] bool any_holds(const Subject& subject) const {
    bool found = false;
    find(subject, [&](uint32_t) { found = true; });
    return found;
  }

 private:
  using Candidate = uint32_t;  // A clause's index, and below it the fields left to check.

  template <class Try>
  [[gnu::noinline]] void find_by_route_or_regex(const Subject& subject, Try try_candidate) const {
    if (subject.path.empty()) return;
    if (!by_route_.empty()) {
      for (const std::string_view path : subject.routes().all()) {
        by_route_.find(subject.host, path, try_candidate);
      }
    }
    if (by_regex_.empty()) return;
    for (const uint32_t group : subject.scanned_path(regex_input_).found(regex_input_)) {
      if (const auto at = by_regex_.find(group); at != by_regex_.end()) try_candidate(at->second);
    }
  }

  bool has_routes_or_regexes_ = false;
  PathIndex by_path_;
  std::vector<Clause> clauses_;
  PathIndex by_route_;
  std::unordered_map<uint32_t, Candidate> by_regex_;  // For clauses without a host or a path.
  uint32_t regex_input_ = 0;
};

}  // namespace headgate::policy
