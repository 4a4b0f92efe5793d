#include "host_map.hpp"

#include <algorithm>
#include <iterator>
#include <tuple>

#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"
#include "headgate/config/pattern.hpp"

namespace headgate::import {
namespace {

bool is_wildcard(std::string_view name) { return name.find('*') != name.npos; }

/// nginx tries exact names, then the longest "*.example.com", then the longest "www.*".
auto rank(std::string_view name) {
  return std::tuple(!is_wildcard(name), name.starts_with('*'), name.size());
}

/// Whether `name` takes away some of the hosts of `wildcard`.
bool takes_from(std::string_view name, std::string_view wildcard) {
  return rank(name) > rank(wildcard) && (config::pattern_covers(wildcard, name) ||
                                         (name.starts_with('*') && wildcard.ends_with('*')));
}

bool is_catch_all(std::string_view name) { return name.empty() || name == "_"; }

/// Hosts are compared in lower case, so nginx ignores case in a regex that has a capital.
std::string name_regex(const std::string& name) {
  return (name == base::to_lower(name) ? "" : "(?i)") + base::printable(name.substr(1));
}

Test hosts(std::vector<std::string> patterns, Syntax syntax = Syntax::literal) {
  return {Field::host, "", syntax, std::move(patterns)};
}

}  // namespace

std::map<uint16_t, HostMap> HostMap::for_ports(const Site& site) {
  std::map<uint16_t, HostMap> maps;
  for (size_t i = 0; i < site.servers.size(); ++i) {
    if (site.servers[i].is_stream) continue;
    for (const Listen& listen : site.servers[i].listens) maps[listen.port].add(site, i, listen);
  }
  return maps;
}

void HostMap::add(const Site& site, size_t index, const Listen& listen) {
  const ServerBlock& server = site.servers[index];
  addresses_.insert(listen.address);
  auto& stated = default_.at(listen.is_ipv6 ? 1 : 0);
  auto& first = first_.at(listen.is_ipv6 ? 1 : 0);
  if (listen.is_default && !stated) stated = index;
  // In a part of a configuration, the first server is seldom the first of the whole.
  if (!first && (site.is_whole || std::ranges::all_of(server.names, is_catch_all))) first = index;
  if (!servers_.insert(index).second) return;
  for (const std::string& name : server.names) {
    if (is_catch_all(name)) continue;
    if (name.starts_with('~') && !regex_obstacle(name_regex(name))) {
      regexes_.emplace_back(name_regex(name), index);
    } else if (name.starts_with('~') || name.find('$') != name.npos ||
               std::ranges::count(name, '*') > 1) {
      unusable_.emplace(index, server.directive->place());
    } else if (name.starts_with('.')) {
      add_name(name.substr(1), index);
      add_name('*' + name, index);
    } else {
      add_name(name, index);
    }
  }
}

void HostMap::add_name(std::string_view name, size_t index) {
  try {
    names_.emplace(config::normalise_host_pattern(name), index);
  } catch (const base::BadInput&) {
    return;  // No request has such a host, in nginx either.
  }
}

size_t HostMap::work(const std::set<size_t>& chosen) const {
  size_t own = 0;
  size_t wildcards = 0;
  for (const auto& [name, server] : names_) {
    own += chosen.count(server);
    wildcards += is_wildcard(name) ? 1 : 0;
  }
  const size_t others = names_.size() - own;
  return names_.size() + unusable_.size() + std::min(own * others, wildcards * names_.size()) +
         regexes_.size() * (regexes_.size() + names_.size());
}

RequestSet HostMap::requests(const std::set<size_t>& chosen, Caveats& caveats) const {
  const std::optional<size_t> ipv4 = default_[0] ? default_[0] : first_[0];
  const std::optional<size_t> ipv6 = default_[1] ? default_[1] : first_[1];
  const bool takes_rest = chosen.contains(ipv4.value_or(ipv6.value_or(nobody)));
  if (ipv6 && chosen.contains(*ipv6) != takes_rest)
    caveats.insert("IPv6 has another default server than IPv4, and IPv4's is taken for both");
  if (addresses_.size() > 1 && chosen.size() < servers_.size()) {
    caveats.insert(
        "servers that share a port are told apart by name, not by the address they listen on");
  }
  for (const auto& [server, place] : unusable_) {
    if (chosen.contains(server) == takes_rest) continue;
    caveats.insert("the server at " + place +
                   " has a name that no match can express, which is left out");
  }
  std::vector<std::string> own;
  std::vector<std::string> others;
  for (const auto& [name, server] : names_)
    (chosen.contains(server) ? own : others).push_back(name);
  std::vector<std::string> other_wildcards;
  std::ranges::copy_if(others, std::back_inserter(other_wildcards), is_wildcard);

  RequestSet found;
  std::vector<std::string> other_regexes;
  for (const auto& [regex, server] : regexes_) {
    if (!chosen.contains(server)) {
      other_regexes.push_back(regex);
    } else {
      found.push_back(Term()
                          .require(hosts({regex}, Syntax::regex))
                          .exclude(hosts(others))
                          .exclude(hosts(other_regexes, Syntax::regex)));
    }
  }
  if (takes_rest)
    found.push_back(Term().exclude(hosts(others)).exclude(hosts(other_regexes, Syntax::regex)));

  std::map<std::vector<std::string>, std::vector<std::string>> by_exceptions;
  for (const std::string& name : own) {
    const auto loses_to_name = [&](const std::string& other) { return takes_from(name, other); };
    if (takes_rest && other_regexes.empty() && std::ranges::none_of(other_wildcards, loses_to_name))
      continue;
    std::vector<std::string> exceptions;
    if (is_wildcard(name)) {
      std::ranges::copy_if(others, std::back_inserter(exceptions),
                           [&](const auto& other) { return takes_from(other, name); });
    }
    by_exceptions[exceptions].push_back(name);
  }
  for (const auto& [exceptions, names] : by_exceptions)
    found.push_back(Term().require(hosts(names)).exclude(hosts(exceptions)));
  return found;
}

}  // namespace headgate::import
