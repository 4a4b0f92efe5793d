#include "host_map.hpp"

#include <algorithm>
#include <iterator>
#include <tuple>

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

}  // namespace

std::map<uint16_t, HostMap> HostMap::for_ports(const Site& site) {
  std::set<uint16_t> tls_ports;  // One `ssl` is enough for all servers on a port.
  for (const Server& server : site.servers) {
    for (const Listen& listen : server.listens) {
      if (listen.tls) tls_ports.insert(listen.port);
    }
  }
  const auto is_tls = [&](const Listen& listen) { return tls_ports.contains(listen.port); };
  std::map<uint16_t, HostMap> maps;
  for (size_t i = 0; i < site.servers.size(); ++i) {
    const Server& server = site.servers[i];
    if (server.is_stream) continue;
    const bool only_tls = std::ranges::all_of(server.listens, is_tls);
    for (const Listen& listen : server.listens) {
      if (only_tls || !is_tls(listen))
        maps[only_tls ? behind_terminator : listen.port].add(site, i, listen);
    }
  }
  // Rules for those servers name no port, so they must keep off the other servers' hosts.
  if (const auto hidden = maps.find(behind_terminator); hidden != maps.end()) {
    for (const auto& [port, map] : maps) {
      if (port == behind_terminator) continue;
      for (const auto& name : map.names_) hidden->second.names_.emplace(name.first, nobody);
    }
  }
  return maps;
}

void HostMap::add(const Site& site, size_t index, const Listen& listen) {
  const Server& server = site.servers[index];
  addresses_.insert(listen.address);
  if (listen.is_default && !default_) default_ = index;
  if (!servers_.insert(index).second) return;
  // In a part of a configuration, the first server is seldom the first of the whole.
  if (!first_ && (site.is_whole || std::ranges::all_of(server.names, is_catch_all))) first_ = index;
  for (const std::string& name : server.names) {
    if (is_catch_all(name)) continue;
    if (name.starts_with('~') || name.find('$') != name.npos) {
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
  return names_.size() + unusable_.size() + std::min(own * others, wildcards * names_.size());
}

std::vector<Region> HostMap::regions(const std::set<size_t>& chosen, Caveats& caveats) const {
  const bool takes_rest = chosen.contains(default_.value_or(first_.value_or(nobody)));
  if (addresses_.size() > 1 && chosen.size() < servers_.size()) {
    caveats.insert(
        "servers that share a port are told apart by name, not by the address they listen on");
  }
  for (const auto& [server, place] : unusable_) {
    if (chosen.contains(server) == takes_rest) continue;
    caveats.insert("the server at " + place +
                   " has a regex or a variable for a name, which is left out");
  }
  std::vector<std::string> own;
  std::vector<std::string> others;
  for (const auto& [name, server] : names_)
    (chosen.contains(server) ? own : others).push_back(name);
  std::vector<std::string> other_wildcards;
  std::ranges::copy_if(others, std::back_inserter(other_wildcards), is_wildcard);

  std::vector<Region> found;
  if (takes_rest) found.push_back({.except_hosts = others});
  for (const std::string& name : own) {
    if (takes_rest && std::ranges::none_of(other_wildcards, [&](const auto& other) {
          return takes_from(name, other);
        })) {
      continue;
    }
    Region region{.hosts = {name}};
    if (is_wildcard(name)) {
      std::ranges::copy_if(others, std::back_inserter(region.except_hosts),
                           [&](const auto& other) { return takes_from(other, name); });
    }
    found.push_back(std::move(region));
  }
  merge_regions(found, &Region::hosts);
  return found;
}

}  // namespace headgate::import
