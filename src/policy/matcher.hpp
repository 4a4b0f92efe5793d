#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "clause_index.hpp"
#include "headgate/config/config.hpp"
#include "headgate/policy/decision.hpp"

namespace headgate::policy {

Request::Kind kind_counted(config::Count count);

/// "edge.yaml:14: rule "api"", to start a message.
std::string place_of(const config::Config& config, const config::Rule& rule);

/// The compiled `match` and `except` of all rules that count one kind of request.
class Matcher {
 public:
  Matcher() = default;
  Matcher(const config::Config& config, Request::Kind kind, const base::Hasher& hasher,
          RegexCollector& regexes);

  /// Visits (index in `Config::rules`, whether an `except` holds) for each way in which a rule's
  /// `match` holds, in any order. A rule applies if any of its visits is not excepted.
  template <class Visit>
  void find(const Subject& subject, Visit visit) const {
    index_.find(subject, [&](uint32_t clause) {
      const Way& way = ways_[clause];
      visit(way.rule, way.has_exceptions && is_excepted(way, subject));
    });
  }

  /// The one rule that applies, or PathTrie::none or PathTrie::several, as
  /// ClauseIndex::find_sole().
  [[nodiscard]] uint32_t find_sole(std::string_view host, std::string_view path) const {
    const uint32_t clause = index_.find_sole(host, path);
    if (clause >= PathTrie::several) return clause;
    return ways_[clause].has_exceptions ? PathTrie::several : ways_[clause].rule;
  }

 private:
  /// A rule's `match`, or one of its alternatives.
  struct Way {
    uint32_t rule = 0;
    uint32_t rule_except = 0;  // Both index `exceptions_`, whose first is empty.
    uint32_t own_except = 0;
    bool has_exceptions = false;
  };

  [[nodiscard]] bool is_excepted(const Way& way, const Subject& subject) const;

  ClauseIndex index_;
  std::vector<Way> ways_;
  std::vector<ClauseIndex> exceptions_{1};
};

}  // namespace headgate::policy
