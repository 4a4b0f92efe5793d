#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "clause.hpp"
#include "headgate/base/hash.hpp"
#include "path_trie.hpp"

namespace headgate::policy {

/// Gathers the regular expressions of all clauses, to be compiled together.
struct RegexCollector {
  std::vector<RegexSet::Pattern> patterns;
  uint32_t groups = 0;
};

/// Finds the clauses that hold for a request without looking at the others: the host's hash leads
/// to a trie of paths, and that to candidates, of which only the remaining fields are checked.
class ClauseIndex {
 public:
  struct Source {
    const config::Match* match;
    std::string place;  ///< For messages.
  };

  ClauseIndex() = default;
  ClauseIndex(std::span<const Source> sources, const base::Hasher& hasher, RegexCollector& regexes);

  /// Visits the index of each source that holds, in any order and perhaps more than once.
  template <class Visit>
  void find(const Subject& subject, Visit visit) const {
    const auto try_candidate = [&](uint32_t candidate) {
      const uint32_t clause = candidate >> 8;
      const auto to_check = static_cast<Clause::Fields>(candidate);
      if (to_check == 0 || clauses_[clause].holds(subject, to_check)) visit(clause);
    };
    paths_.find(any_host_, subject.path, try_candidate);
    for_each_root(subject.host,
                  [&](uint32_t root) { paths_.find(root, subject.path, try_candidate); });
    if (!by_regex_.empty() && subject.head != nullptr) [[unlikely]] {
      for (const uint32_t group : subject.regexes_found().found()) {
        if (const auto at = by_regex_.find(group); at != by_regex_.end()) try_candidate(at->second);
      }
    }
  }

  /// The one source that holds, where host and path alone settle that. Otherwise PathTrie::none if
  /// none can hold, and PathTrie::several if it takes find() to tell.
  [[nodiscard]] uint32_t find_sole(std::string_view host, std::string_view path) const {
    if (!by_regex_.empty()) return PathTrie::several;
    uint32_t sole = paths_.find_sole(any_host_, path);
    if (!hosts_.empty()) sole = PathTrie::join(sole, find_sole_by_host(host, path));
    if (static_cast<Clause::Fields>(sole) == 0) return sole >> 8;
    return sole == PathTrie::none ? sole : PathTrie::several;
  }

  [[nodiscard]] bool any_holds(const Subject& subject) const;

 private:
  enum HostKind : uint8_t { whole_host, host_suffix };

  struct HostSlot {
    uint64_t hash = 0;  // Keyed, so it stands for the name.
    uint32_t root = 0;
  };

  template <class Visit>
  void for_each_root(std::string_view host, Visit visit) const {
    if (hosts_.empty()) return;
    visit(root_of(host, whole_host));
    for (const size_t size : suffix_sizes_) {
      if (size > host.size()) break;
      const std::string_view suffix = host.substr(host.size() - size);
      if (suffix.front() == '.') visit(root_of(suffix, host_suffix));
    }
  }

  [[nodiscard]] uint32_t root_of(std::string_view name, HostKind kind) const {
    const uint64_t hash = hasher_.text(name, kind);
    size_t at = base::reduce(hash, hosts_.size());
    while (hosts_[at].root != 0 && hosts_[at].hash != hash) at = (at + 1) & (hosts_.size() - 1);
    return hosts_[at].root;
  }

  [[nodiscard]] uint32_t find_sole_by_host(std::string_view host, std::string_view path) const;
  void add_host(std::string_view name, HostKind kind, uint32_t root);

  uint32_t any_host_ = 0;
  PathTrie paths_;  // Its values are candidates: a clause, then a byte of the fields left to check.
  std::vector<HostSlot> hosts_;
  std::unordered_map<uint32_t, uint32_t> by_regex_;  // For clauses without a host or a path.
  std::vector<size_t> suffix_sizes_;                 // Ascending.
  std::vector<Clause> clauses_;
  base::Hasher hasher_{0};
};

}  // namespace headgate::policy
