#include "rule_index.hpp"

#include <algorithm>
#include <set>

#include "headgate/base/error.hpp"
#include "headgate/jwt/token.hpp"

namespace headgate::policy {
namespace {

std::vector<std::string> claims_of(const config::Config& config) {
  std::set<std::string> claims;
  const auto add = [&](const config::KeyPart& part, const std::string& place) {
    if (part.kind != config::KeyPart::Kind::jwt) return;
    if (!config.jwt) {
      throw base::BadInput(place + ": jwt:" + part.name +
                           " is read only from verified tokens; add jwt.keys or jwt.secret");
    }
    claims.insert(part.name);
    if (claims.size() > jwt::max_claims) {
      throw base::BadInput(place + ": a configuration may use " + std::to_string(jwt::max_claims) +
                           " different claims, and this is one more");
    }
  };
  if (config.plans.from) add(*config.plans.from, config.file + ": plans.from");
  for (const config::Rule& rule : config.rules) {
    for (const config::KeyPart& part : rule.key) add(part, place_of(config, rule));
  }
  return {claims.begin(), claims.end()};
}

}  // namespace

RuleIndex::RuleIndex(const config::Config& config, const base::Hasher& hasher)
    : hasher_(hasher),
      trusted_(config.trusted_proxies),
      client_header_(config.client_header),
      jwt_(config.jwt),
      claims_(claims_of(config)) {
  for (size_t kind = 0; kind < matchers_.size(); ++kind) {
    matchers_[kind] = Matcher(config, static_cast<Request::Kind>(kind), hasher_, regexes_);
  }
}

MatchList::MatchList(RuleIndex& index, std::span<const config::Match* const> matches,
                     const std::string& place) {
  std::vector<ClauseIndex::Source> sources;
  sources.reserve(matches.size());
  for (const config::Match* match : matches) sources.push_back({match, place});
  clauses_ = ClauseIndex(sources, ClauseRole::match, index.hasher_, index.regexes_);
}

std::optional<uint32_t> MatchList::first(const Subject& subject) const {
  uint32_t first = ClauseIndex::none;
  for (const Subject* reading = &subject; reading != nullptr; reading = reading->other_reading) {
    first = std::min(first, clauses_.first(*reading));
  }
  return first == ClauseIndex::none ? std::nullopt : std::optional(first);
}

}  // namespace headgate::policy
