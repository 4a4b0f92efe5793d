#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "headgate/http/forwarded.hpp"
#include "matcher.hpp"

namespace headgate::policy {

/// What it takes to find the client and the rules of a request, compiled from one configuration.
/// What is built from it refers to it, so it does not move.
class RuleIndex {
 public:
  /// The configuration must outlive it. Throws base::BadInput.
  RuleIndex(const config::Config& config, const base::Hasher& hasher);
  RuleIndex(const RuleIndex&) = delete;
  RuleIndex& operator=(const RuleIndex&) = delete;

  /// Call it once, after every MatchList and KeyReader is made and before any RequestMatcher is.
  /// Throws base::BadInput.
  void finish() { regexes_.compile(); }

  [[nodiscard]] const base::Hasher& hasher() const { return hasher_; }
  [[nodiscard]] const std::optional<config::Jwt>& jwt() const { return jwt_; }
  /// Those that keys and `plans.from` read, in order of their names.
  [[nodiscard]] const std::vector<std::string>& claims() const { return claims_; }

 private:
  friend class MatchList;
  friend class RequestMatcher;

  base::Hasher hasher_;
  base::PrefixSet trusted_;
  http::ClientHeader client_header_;
  RegexSet regexes_;
  std::array<Matcher, 4> matchers_;  // By Request::Kind.
  const std::optional<config::Jwt>& jwt_;
  std::vector<std::string> claims_;
};

/// Matches of which the first that holds counts, as in a rule's `costs`.
class MatchList {
 public:
  /// `place` is for messages.
  MatchList(RuleIndex& index, std::span<const config::Match* const> matches,
            const std::string& place);

  [[nodiscard]] std::optional<uint32_t> first(const Subject& subject) const;

 private:
  ClauseIndex clauses_;
};

}  // namespace headgate::policy
