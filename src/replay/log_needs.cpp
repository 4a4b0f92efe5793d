#include "log_needs.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "headgate/config/names.hpp"

namespace headgate::replay {
namespace {

/// The parts that one rule reads. The host is the header "host".
class PartsOfRule {
  using Kind = NamedPart::Kind;

 public:
  PartsOfRule(const config::Config& config, const config::Rule& rule) : config_(config) {
    add(rule.match);
    for (const config::Match& match : rule.except) add(match);
    for (const config::Alternative& alternative : rule.any_of) {
      add(alternative.match);
      for (const config::Match& match : alternative.except) add(match);
    }
    for (const config::Cost& cost : rule.costs) add(cost.match);
    for (const config::KeyPart& part : rule.key) add(part);
    if (rule.limits.empty() && config.plans.from) add(*config.plans.from);
    if (!rule.cost_header.empty()) parts.insert({Kind::response_header, rule.cost_header});
  }

  std::set<NamedPart> parts;

 private:
  void add(const config::Match& match) {
    if (!match.host.empty() || !match.host_regex.empty()) parts.insert({Kind::header, "host"});
    for (const auto& [kind, list] : {std::pair{Kind::header, &match.header},
                                     {Kind::header, &match.header_regex},
                                     {Kind::cookie, &match.cookie},
                                     {Kind::cookie, &match.cookie_regex}}) {
      for (const config::Match::Named& named : *list) parts.insert({kind, named.name});
    }
    for (const config::Match& other : match.also) add(other);
  }

  void add(const config::KeyPart& part) {
    switch (part.kind) {
      using enum config::KeyPart::Kind;
      case host: parts.insert({Kind::header, "host"}); break;
      case header: parts.insert({Kind::header, part.name}); break;
      case cookie: parts.insert({Kind::cookie, part.name}); break;
      case bearer: parts.insert({Kind::header, "authorization"}); break;
      case basic_user: parts.insert({Kind::basic_user, ""}); break;
      case jwt: add_token(config_.jwt.value_or(config::Jwt{})); break;
      default: break;
    }
  }

  void add_token(const config::Jwt& jwt) {
    parts.insert({jwt.from == config::Jwt::From::cookie ? Kind::cookie : Kind::header,
                  jwt.from == config::Jwt::From::bearer ? "authorization" : jwt.from_name});
  }

  const config::Config& config_;
};

/// The header that holds the part, if it is not logged on its own.
NamedPart header_around(const NamedPart& part) {
  if (part.kind == NamedPart::Kind::cookie) return {NamedPart::Kind::header, "cookie"};
  if (part.kind == NamedPart::Kind::basic_user) return {NamedPart::Kind::header, "authorization"};
  return part;
}

bool holds_part(const LogContents& contents, const NamedPart& part) {
  if (part == NamedPart{NamedPart::Kind::header, "host"}) return contents.hosts;
  return contents.parts.contains(part) || contents.parts.contains(header_around(part));
}

bool covers_a_port(const config::Rule& rule, const std::set<uint16_t>& ports) {
  const auto covers = [&](const config::Match& match) {
    return match.port.empty() || std::ranges::find_first_of(match.port, ports) != match.port.end();
  };
  return rule.any_of.empty()
             ? covers(rule.match)
             : std::ranges::any_of(rule.any_of, covers, &config::Alternative::match);
}

std::string note_on_part(const config::Rule& rule, const NamedPart& part) {
  if (part == NamedPart{NamedPart::Kind::header, "host"}) {
    return fmt::format("rule {} reads host, which the log lacks; name the site with --host",
                       rule.name);
  }
  constexpr std::array<std::string_view, 4> kinds{"header:", "cookie:", "the response's ",
                                                  "basic_user"};
  return fmt::format(
      "rule {} reads {}{}, which the log lacks, so it was taken as missing; log it, or replay a "
      "capture",
      rule.name, kinds[static_cast<size_t>(part.kind)], part.name);
}

}  // namespace

std::vector<NamedPart> named_parts(const config::Config& config) {
  std::set<NamedPart> parts;
  for (const config::Rule& rule : config.rules) {
    const PartsOfRule read(config, rule);
    for (const NamedPart& part : read.parts) parts.insert({part, header_around(part)});
  }
  parts.insert({NamedPart::Kind::header, config.client_header});
  // Every reader of a log knows these two.
  parts.erase({NamedPart::Kind::header, "host"});
  parts.erase({NamedPart::Kind::header, "x-forwarded-for"});
  return {parts.begin(), parts.end()};
}

bool counts_in_flight(const config::Config& config) {
  return std::ranges::count(config.rules, config::Count::in_flight, &config::Rule::count) > 0;
}

uint16_t likeliest_port(const config::Config& config) {
  std::vector<uint16_t> ports = config.inspect.http;
  if (config.decide)
    ports.insert(ports.end(), config.inspect.tls.begin(), config.inspect.tls.end());
  if (ports.empty()) return 80;
  const auto rules_on = [&](uint16_t port) {
    const std::set<uint16_t> only{port};
    return std::ranges::count_if(
        config.rules, [&](const config::Rule& rule) { return covers_a_port(rule, only); });
  };
  if (!config.decide && rules_on(ports.front()) > 0) return ports.front();
  return std::ranges::max(ports, {}, rules_on);
}

std::vector<std::string> notes_on_unmet_needs(const config::Config& config,
                                              const LogContents& contents) {
  std::vector<std::string> notes;
  for (const config::Rule& rule : config.rules) {
    if (rule.count != config::Count::requests && rule.count != config::Count::in_flight) {
      notes.push_back(fmt::format("rule {} counts {}, which a log does not show; replay a capture",
                                  rule.name, config::name(rule.count)));
    } else if (!contents.ports.empty() && !covers_a_port(rule, contents.ports)) {
      notes.push_back(fmt::format(
          "rule {} does not cover port {}, where the log's requests are taken to arrive; name "
          "another with --host NAME:PORT",
          rule.name, *contents.ports.begin()));
    } else if (rule.count == config::Count::in_flight && !contents.durations) {
      notes.push_back(fmt::format(
          "rule {} counts requests in flight, but the log has no $request_time, so none overlap",
          rule.name));
    } else {
      if (rule.count == config::Count::in_flight && !contents.fractions) {
        notes.push_back(fmt::format(
            "rule {} counts requests in flight, but the log has whole seconds, so too many "
            "overlap; log $msec",
            rule.name));
      }
      const PartsOfRule read(config, rule);
      for (const NamedPart& part : read.parts) {
        if (!holds_part(contents, part)) notes.push_back(note_on_part(rule, part));
      }
    }
  }
  return notes;
}

}  // namespace headgate::replay
