#include "clause.hpp"

#include <algorithm>
#include <tuple>

namespace headgate::policy {
namespace {

using ValuePlace = http::ValueName::Place;

bool occurs_in(std::string_view text, RegexGroup group, SubjectScratch& scratch) {
  if (scratch.regexes.begin(group.input, scratch.turn())) scratch.regexes.scan(group.input, text);
  return scratch.regexes.is_in_any_text(group);
}

/// nginx's $request_uri: the target as sent, less any scheme and host.
std::string_view target_from_path(const http::RequestHead& head) {
  const std::string_view target = head.target;
  const size_t scheme_end = target.starts_with('/') ? target.npos : target.find("://");
  if (scheme_end == target.npos) return target;
  const size_t start = target.find_first_of("/?", scheme_end + 3);
  return start == target.npos ? head.path : target.substr(start);
}

}  // namespace

// "/api/" and "/api" are one route, so "/api/*" covers both.
std::vector<std::string> folded_patterns(std::string_view route_path) {
  std::vector<std::string> patterns{http::fold_route(route_path)};
  const std::string folded = patterns.front();
  if (folded.size() > 2 && folded.ends_with("/*")) {
    patterns.push_back(folded.substr(0, folded.size() - 2));
  }
  return patterns;
}

Clause::Clause(const config::Match& match, ClauseRole role, RegexSet& regexes,
               const std::string& place)
    : role_(role),
      methods_(match.method),
      ports_(match.port),
      hosts_(match.host.begin(), match.host.end()),
      paths_(match.path.begin(), match.path.end()),
      clients_(match.client) {
  std::sort(ports_.begin(), ports_.end());
  for (const config::Match::Route& wanted : match.route) add_route(wanted);
  for (const auto& [where, word, globs, patterns] :
       {std::tuple(ValuePlace::field, "header", &match.header, &match.header_regex),
        std::tuple(ValuePlace::cookie, "cookie", &match.cookie, &match.cookie_regex),
        std::tuple(ValuePlace::query, "query", &match.query, &match.query_regex)}) {
    for (const auto& [name, values] : *globs) {
      value_globs_.push_back({{where, name}, std::vector<Glob>(values.begin(), values.end())});
    }
    for (const auto& [name, values] : *patterns) {
      value_regexes_.push_back(
          {{where, name}, regexes.add(word + ("_regex." + name), values, place)});
    }
  }
  if (!match.path_regex.empty()) path_regexes_ = regexes.add("path_regex", match.path_regex, place);
  if (!match.host_regex.empty()) host_regexes_ = regexes.add("host_regex", match.host_regex, place);
  if (!match.target_regex.empty()) {
    target_regexes_ = regexes.add("target_regex", match.target_regex, place);
  }
  for (const config::Match& more : match.also) also_.emplace_back(more, role, regexes, place);

  if (!match.host.empty()) fields_ |= host;
  if (!match.path.empty()) fields_ |= path;
  if (!match.path_regex.empty()) fields_ |= path_regex;
  if (!match.route.empty()) fields_ |= route;
  if (!match.method.empty()) fields_ |= method;
  if (!match.client.empty()) fields_ |= client;
  if (!match.port.empty()) fields_ |= port;
  if (!value_globs_.empty() || !value_regexes_.empty() || host_regexes_ || target_regexes_ ||
      !also_.empty()) {
    fields_ |= rest;
  }
}

void Clause::add_route(const config::Match::Route& wanted) {
  auto routes = std::ranges::find(routes_, wanted.method, &Routes::method);
  if (routes == routes_.end()) routes = routes_.insert(routes, {wanted.method});
  if (role_ == ClauseRole::exception) {
    routes->paths.emplace_back(wanted.path);
  } else {
    for (const std::string& pattern : folded_patterns(wanted.path))
      routes->paths.emplace_back(pattern);
  }
}

Clause::Fields Clause::route_beyond_path() const {
  if (routes_.size() != 1) return route;
  return routes_.front().method.empty() ? 0 : route_method;
}

// Only rules that count requests have the fields that read `subject.head`.
[[gnu::noinline]] bool Clause::holds(const Subject& subject, Fields to_check) const {
  if (to_check & method && std::ranges::find(methods_, subject.head->method) == methods_.end()) {
    return false;
  }
  if (to_check & route_method) {
    const std::string& wanted = routes_.front().method;
    const bool is_run = role_ == ClauseRole::match ? http::may_run_as(*subject.head, wanted)
                                                   : subject.head->method == wanted;
    if (!is_run) return false;
  }
  if (to_check & port && !std::ranges::binary_search(ports_, subject.port)) return false;
  if (to_check & client && !clients_.contains(subject.client)) return false;
  if (to_check & host && !any_matches(hosts_, subject.host)) return false;
  if (to_check & (path | path_regex | route) && subject.path.empty()) return false;
  if (to_check & path && !any_matches(paths_, subject.path)) return false;
  const auto reaches = [&](const Routes& routes) { return holds(subject, routes); };
  if (to_check & route && std::ranges::none_of(routes_, reaches)) return false;
  if (to_check & rest && !rest_holds(subject)) return false;
  return !(to_check & path_regex) ||
         subject.scanned_path(path_regexes_.input).is_in_any_text(path_regexes_);
}

bool Clause::rest_holds(const Subject& subject) const {
  const auto each_holds = [&](const auto& wanted) { return holds(subject, wanted); };
  const auto wholly_holds = [&](const Clause& more) { return more.holds(subject, more.fields_); };
  return std::ranges::all_of(value_globs_, each_holds) &&
         std::ranges::all_of(value_regexes_, each_holds) &&
         (!host_regexes_ || occurs_in(subject.host, *host_regexes_, *subject.scratch)) &&
         (!target_regexes_ ||
          occurs_in(target_from_path(*subject.head), *target_regexes_, *subject.scratch)) &&
         std::ranges::all_of(also_, wholly_holds);
}

bool Clause::holds(const Subject& subject, const Routes& routes) const {
  if (role_ == ClauseRole::exception) {
    return (routes.method.empty() || routes.method == subject.head->method) &&
           any_matches(routes.paths, subject.path);
  }
  const auto is_wanted = [&](std::string_view folded) { return any_matches(routes.paths, folded); };
  return std::ranges::any_of(subject.routes().all(), is_wanted) &&
         (routes.method.empty() || http::may_run_as(*subject.head, routes.method));
}

bool Clause::holds(const Subject& subject, const ValueGlobs& wanted) const {
  // Several lines of a header are a list, while of several cookies or parameters one is used.
  const bool is_header = wanted.name.place() == ValuePlace::field;
  bool any = false;
  bool all = true;
  bool may_be_absent = true;
  const auto note = [&](bool matches) {
    any |= matches;
    all &= matches;
  };
  wanted.name.each(*subject.head, [&](const http::SentValue& sent) {
    note(any_matches(wanted.globs, wanted.name.decode(sent.text, subject.value_buffer())));
    may_be_absent &= !sent.is_exact && !is_header;
  });
  if (may_be_absent) note(std::ranges::any_of(wanted.globs, &Glob::is_empty));
  return role_ == ClauseRole::match || is_header ? any : all;
}

bool Clause::holds(const Subject& subject, const ValueRegexes& wanted) const {
  RegexScanner& scanner = subject.scratch->regexes;
  const uint32_t input = wanted.group.input;
  if (scanner.begin(input, subject.scratch->turn())) {
    bool is_absent = true;
    wanted.name.each(*subject.head, [&](const http::SentValue& sent) {
      scanner.scan(input, wanted.name.decode(sent.text, subject.value_buffer()));
      is_absent = false;
    });
    if (is_absent) scanner.scan(input, {});
  }
  return role_ == ClauseRole::match ? scanner.is_in_any_text(wanted.group)
                                    : scanner.is_in_every_text(wanted.group);
}

}  // namespace headgate::policy
