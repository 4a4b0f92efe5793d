#include "matcher.hpp"

#include "headgate/base/ascii.hpp"

namespace headgate::policy {

Request::Kind kind_counted(config::Count count) {
  switch (count) {
    case config::Count::in_flight:
    case config::Count::requests: return Request::Kind::http;
    case config::Count::handshakes: return Request::Kind::handshake;
    case config::Count::connections:
    case config::Count::open_connections: return Request::Kind::connection;
    case config::Count::packets:
    case config::Count::bytes: break;
  }
  return Request::Kind::packet;
}

std::string place_of(const config::Config& config, const config::Rule& rule) {
  return config.file + ":" + std::to_string(rule.line) + ": rule \"" + base::printable(rule.name) +
         '"';
}

Matcher::Matcher(const config::Config& config, Request::Kind kind, const base::Hasher& hasher,
                 RegexCollector& regexes) {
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
      exceptions_.emplace_back(list, hasher, regexes);
      return exceptions_.size() - 1;
    };
    const uint32_t rule_except = add_exceptions(rule.except);
    const auto add_way = [&](const config::Match& match, uint32_t own_except) {
      sources.push_back({&match, place});
      ways_.push_back({index, rule_except, own_except, rule_except + own_except != 0});
    };

    if (rule.any_of.empty()) add_way(rule.match, 0);
    for (const config::Alternative& one : rule.any_of)
      add_way(one.match, add_exceptions(one.except));
  }
  index_ = ClauseIndex(sources, hasher, regexes);
}

bool Matcher::is_excepted(const Way& way, const Subject& subject) const {
  return exceptions_[way.rule_except].any_holds(subject) ||
         exceptions_[way.own_except].any_holds(subject);
}

}  // namespace headgate::policy
