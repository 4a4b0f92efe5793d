#include "clause.hpp"

#include <algorithm>

namespace headgate::policy {
namespace {

bool any_matches(const std::vector<Glob>& globs, std::string_view text) {
  return std::any_of(globs.begin(), globs.end(), [&](const Glob& g) { return g.matches(text); });
}

}  // namespace

Clause::Clause(const config::Match& match, uint32_t regex_group)
    : methods_(match.method),
      ports_(match.port),
      hosts_(match.host.begin(), match.host.end()),
      paths_(match.path.begin(), match.path.end()),
      clients_(match.client),
      regex_group_(regex_group) {
  std::sort(ports_.begin(), ports_.end());
  for (const config::Match::Header& wanted : match.header) {
    headers_.push_back({http::FieldName(wanted.name),
                        std::vector<Glob>(wanted.values.begin(), wanted.values.end())});
  }
  if (!match.host.empty()) fields_ |= host;
  if (!match.path.empty()) fields_ |= path;
  if (!match.path_regex.empty()) fields_ |= regex;
  if (!match.method.empty()) fields_ |= method;
  if (!match.header.empty()) fields_ |= header;
  if (!match.client.empty()) fields_ |= client;
  if (!match.port.empty()) fields_ |= port;
}

bool Clause::holds(const Subject& subject, Fields to_check) const {
  if (to_check & (method | header | path | regex) && subject.head == nullptr) return false;
  if (to_check & method &&
      std::find(methods_.begin(), methods_.end(), subject.head->method) == methods_.end()) {
    return false;
  }
  if (to_check & port && !std::binary_search(ports_.begin(), ports_.end(), subject.port)) {
    return false;
  }
  if (to_check & client && !clients_.contains(subject.client)) return false;
  if (to_check & host && !any_matches(hosts_, subject.host)) return false;
  if (to_check & path && !any_matches(paths_, subject.path)) return false;
  if (to_check & header && !headers_hold(*subject.head)) return false;
  return !(to_check & regex) || subject.regexes_found().has_found(regex_group_);
}

bool Clause::headers_hold(const http::RequestHead& head) const {
  return std::all_of(headers_.begin(), headers_.end(), [&](const Header& wanted) {
    http::FieldValues values(head, wanted.name);
    while (const auto value = values.next()) {
      if (any_matches(wanted.values, *value)) return true;
    }
    return false;
  });
}

}  // namespace headgate::policy
