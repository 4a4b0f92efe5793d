#include "matcher.hpp"

#include "headgate/base/ascii.hpp"

namespace headgate::policy {

Request::Kind kind_counted(config::Count count) {
  switch (count) {
    case config::Count::handshakes: return Request::Kind::handshake;
    case config::Count::connections:
    case config::Count::open_connections: return Request::Kind::connection;
    case config::Count::packets:
    case config::Count::bytes: return Request::Kind::packet;
    default: return Request::Kind::http;
  }
}

std::string place_of(const config::Config& config, const config::Rule& rule) {
  return config.file + ":" + std::to_string(rule.line) + ": rule \"" + base::printable(rule.name) +
         '"';
}

Matcher::Matcher(const config::Config& config, Request::Kind kind, const base::Hasher& hasher,
                 RegexSet& regexes) {
  std::vector<ClauseIndex::Source> sources;
  for (uint32_t index = 0; index < config.rules.size(); ++index) {
    const config::Rule& rule = config.rules[index];
    if (kind_counted(rule.count) != kind) continue;
    const std::string place = place_of(config, rule);

    const auto add_exceptions = [&](const std::vector<config::Match>& except) -> uint32_t {
      if (except.empty()) return 0;
      std::vector<ClauseIndex::Source> list;
      list.reserve(except.size());
      for (const config::Match& match : except) list.push_back({&match, place});
      exceptions_.emplace_back(list, ClauseRole::exception, hasher, regexes);
      return exceptions_.size() - 1;
    };
    const uint32_t rule_except = add_exceptions(rule.except);
    const auto add = [&](const config::Match& match, uint32_t own_except) {
      sources.push_back({&match, place});
      alternatives_.push_back({index, rule_except, own_except, rule_except + own_except != 0,
                               config::has_route(match)});
    };

    if (rule.any_of.empty()) add(rule.match, 0);
    for (const config::Alternative& one : rule.any_of) add(one.match, add_exceptions(one.except));
  }
  index_ = ClauseIndex(sources, ClauseRole::match, hasher, regexes);
}

[[gnu::noinline]] bool Matcher::is_excepted(const Alternative& one, const Subject& subject) const {
  // A framework may send "/public/..;/admin" to either folder, so no path excepts it from a route.
  if (one.has_route && subject.routes().has_dot_segments()) [[unlikely]] {
    Subject pathless = subject;
    pathless.path = {};
    return is_reading_excepted(one, pathless);
  }
  return is_reading_excepted(one, subject) &&
         (subject.other_reading == nullptr || is_reading_excepted(one, *subject.other_reading));
}

[[gnu::noinline, gnu::flatten]] bool Matcher::is_reading_excepted(const Alternative& one,
                                                                  const Subject& reading) const {
  const auto holds = [&](uint32_t list) {
    return list != 0 && exceptions_[list].first(reading) != ClauseIndex::none;
  };
  return holds(one.rule_except) || holds(one.own_except);
}

}  // namespace headgate::policy
