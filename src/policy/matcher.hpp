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
          RegexSet& regexes);

  /// Visits (index in `Config::rules`, whether an `except` holds) for each way in which a rule's
  /// `match` holds, in any order. A rule applies if any of its visits is not excepted.
  template <class Visit>
  void find(const Subject& subject, Visit visit) const {
    for (const Subject* reading = &subject; reading != nullptr; reading = reading->other_reading) {
      index_.find(*reading, [&](uint32_t clause) {
        const Alternative& one = alternatives_[clause];
        visit(one.rule, one.has_exceptions && is_excepted(one, subject));
      });
    }
  }

 private:
  /// A rule's `match`, or one entry of it.
  struct Alternative {
    uint32_t rule = 0;
    uint32_t rule_except = 0;  // Both index `exceptions_`. Zero: there is none.
    uint32_t own_except = 0;
    bool has_exceptions = false;
    bool has_route = false;
  };

  [[nodiscard]] bool is_excepted(const Alternative& one, const Subject& subject) const;
  [[nodiscard]] bool is_reading_excepted(const Alternative& one, const Subject& reading) const;

  ClauseIndex index_;
  std::vector<Alternative> alternatives_;
  std::vector<ClauseIndex> exceptions_{1};
};

}  // namespace headgate::policy
