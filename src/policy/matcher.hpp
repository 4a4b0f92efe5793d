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

  /// Writes the index in `Config::rules` of each rule that applies by one reading of the subject,
  /// in any order and perhaps more than once. `out` must have room(). Returns the end.
  uint32_t* find(const Subject& subject, const Subject& reading, uint32_t* out,
                 bool heeds_exceptions = true) const {
    const uint32_t* const end = index_.find_candidates(reading, Append{out}).end;
    for (const ClauseIndex::Candidate candidate : std::span<const uint32_t>(out, end)) {
      const Alternative& one = alternatives_[ClauseIndex::source_of(candidate)];
      if (index_.holds(candidate, reading) &&
          !(one.has_exceptions && heeds_exceptions && is_excepted(one, subject))) {
        *out++ = one.rule;
      }
    }
    return out;
  }
  [[nodiscard]] size_t room() const { return index_.most_candidates(); }

 private:
  struct Append {
    void operator()(uint32_t value) { *end++ = value; }
    uint32_t* end;
  };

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
