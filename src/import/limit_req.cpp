#include <fmt/core.h>

#include <algorithm>

#include "draft.hpp"
#include "headgate/config/bounds.hpp"
#include "headgate/config/names.hpp"
#include "headgate/config/units.hpp"
#include "host_map.hpp"
#include "path_map.hpp"
#include "zones.hpp"

namespace headgate::import {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t nginx_default_status = 503;
constexpr uint64_t close_without_reply = 444;

config::Rate zone_rate(const Directive& zone) {
  std::string_view text = option(zone, "rate");
  if (text.empty()) return {1, 1s};
  const bool per_minute = text.ends_with("r/m");
  if (per_minute || text.ends_with("r/s")) text.remove_suffix(3);
  const uint64_t count = whole_number(zone, text);
  if (count == 0 || count > config::max_per_second) zone.fail("a rate is from 1 to 100000000");
  return {count, per_minute ? 60s : 1s};
}

/// Uses of a zone become one rule, with one count, if they agree in all of this.
struct Shape {
  std::string zone;
  std::string server_name;  // For a key with $server_name.
  uint64_t burst = 0;
  bool delays = false;
  bool dry_run = false;
  bool closes = false;
  friend auto operator<=>(const Shape&, const Shape&) = default;
};

struct Uses {
  std::map<const Directive*, Limit> limits;
  std::map<size_t, std::set<size_t>> locations;  // By server.
};

uint64_t status_of(const Limits& limits) {
  if (limits.status == nullptr) return nginx_default_status;
  const uint64_t status = whole_number(*limits.status, limits.status->argument(0));
  if (status < 400 || status > 599) limits.status->fail("a status is from 400 to 599");
  return status;
}

/// nginx's burst is what may come on top of the one request that is always due.
void add_arithmetic(const Shape& shape, const config::Rate& rate, RuleDraft& rule) {
  rule.settings.emplace_back("limit", config::to_string(rate));
  if (shape.delays) {
    const uint64_t period_ms = rate.period / 1ms;
    const std::chrono::milliseconds longest_wait((shape.burst * period_ms + rate.count - 1) /
                                                 rate.count);
    rule.settings.emplace_back("algorithm", "leaky_bucket");
    rule.settings.emplace_back("queue", std::to_string(shape.burst));
    rule.settings.emplace_back("max_delay", config::format_duration(longest_wait));
  } else {
    rule.settings.emplace_back("burst", std::to_string(shape.burst + 1));
  }
  if (shape.closes) rule.settings.emplace_back("action", "reset");
  if (shape.dry_run) rule.settings.emplace_back("dry_run", "true");
}

class RequestLimits {
 public:
  RequestLimits(const Site& site, Ledger& ledger, Draft& draft)
      : site_(site),
        ledger_(ledger),
        draft_(draft),
        zones_(site, "limit_req", ledger),
        hosts_(HostMap::for_ports(site)) {}

  void translate() {
    for (size_t server = 0; server < site_.servers.size(); ++server) {
      if (site_.servers[server].is_stream) continue;
      for (size_t i = 0; i < site_.servers[server].locations.size(); ++i) collect(server, i);
    }
    std::map<std::pair<std::string, std::string>, size_t> rules_per_count;
    for (const auto& entry : uses_) ++rules_per_count[{entry.first.zone, entry.first.server_name}];
    for (const auto& [shape, uses] : uses_) {
      make_rule(shape, uses, rules_per_count[{shape.zone, shape.server_name}] > 1);
    }
    choose_status();
  }

 private:
  const PathMap& paths(size_t server) {
    return paths_.try_emplace(server, site_.servers[server], budget_).first->second;
  }

  void collect(size_t server_index, size_t index) {
    const Server& server = site_.servers[server_index];
    const Location& location = server.locations[index];
    for (const Limit& limit : zones_.in_force(location.requests)) {
      budget_.spend(1, *limit.directive);
      const std::string obstacle = location.is_internal
                                       ? "an internal location is reached by a redirect inside "
                                         "nginx, which is not on the wire"
                                       : paths(server_index).obstacle(index);
      if (location.requests.source == location.directive && !obstacle.empty()) {
        zones_.left_out(limit, obstacle);
        unreachable_.insert(limit.directive);
      }
      if (location.answers_early) continue;
      const uint64_t status = status_of(location.requests);
      Shape shape = shape_of(limit);
      if (limit.key->per_server && !server.names.empty()) shape.server_name = server.names.front();
      shape.dry_run = is_dry_run(location.requests);
      shape.closes = status == close_without_reply;
      Uses& uses = uses_[shape];
      uses.limits.emplace(limit.directive, limit);
      uses.locations[server_index].insert(index);
      if (location.requests.dry_run != nullptr) ledger_.carried(*location.requests.dry_run);
      statuses_[status].emplace(limit.directive, location.requests.status);
    }
  }

  Shape shape_of(const Limit& limit) {
    const Directive& directive = *limit.directive;
    const auto number = [&](std::string_view name) {
      const std::string_view text = option(directive, name);
      return text.empty() ? 0 : whole_number(directive, text);
    };
    for (const std::string& word : directive.arguments) {
      if (word == "nodelay" || word.starts_with("zone=") || word.starts_with("burst=") ||
          word.starts_with("delay="))
        continue;
      directive.fail("expected zone=, burst=, delay= or nodelay; is a ; missing?");
    }
    const uint64_t burst = number("burst");
    const config::Rate rate = zone_rate(*limit.zone);
    const uint64_t undelayed = directive.has_argument("nodelay") ? burst : number("delay");
    const base::Duration longest = undelayed == 0 ? 24h : config::max_refill;
    if (burst > config::max_queue ||
        (burst + 1) * (rate.period / 1s) / rate.count >= static_cast<uint64_t>(longest / 1s)) {
      directive.fail(fmt::format("a burst is at most {}, and must drain within {}; lower it",
                                 config::max_queue, config::format_duration(longest)));
    }
    if (undelayed > 0 && undelayed < burst) {
      ledger_.caveat(directive, "the same requests pass, but none is delayed");
    }
    return {.zone = limit.zone_name, .burst = burst, .delays = burst > 0 && undelayed == 0};
  }

  std::vector<Region> regions_of(const Uses& uses, Caveats& caveats) {
    std::map<std::vector<Region>, std::set<size_t>> servers_by_paths;
    for (const auto& [index, locations] : uses.locations) {
      const Server& server = site_.servers[index];
      const std::vector<Region> found = paths(index).regions(locations, caveats);
      if (found.empty()) continue;
      servers_by_paths[found].insert(index);
      add_server_caveats(server, caveats);
    }
    std::vector<Region> regions;
    for (const auto& [port, hosts] : hosts_) {
      for (const auto& [by_path, servers] : servers_by_paths) {
        const Directive& at = *site_.servers[*servers.begin()].directive;
        budget_.spend(servers.size(), at);
        std::set<size_t> chosen = servers;
        std::erase_if(chosen, [&, &map = hosts](size_t server) { return !map.serves(server); });
        if (chosen.empty()) continue;
        budget_.spend(hosts.work(chosen), at);
        for (const Region& by_host : hosts.regions(chosen, caveats)) {
          for (Region region : by_path) {
            budget_.spend(10 * (1 + by_host.hosts.size() + by_host.except_hosts.size() +
                                region.paths.size() + region.except_paths.size()),
                          at);
            if (port != HostMap::behind_terminator) region.ports = {std::to_string(port)};
            region.hosts = by_host.hosts;
            region.except_hosts = by_host.except_hosts;
            regions.push_back(std::move(region));
          }
        }
      }
    }
    merge_regions(regions, &Region::ports);
    for (Region& region : regions) {
      if (region.ports.size() == draft_.http_ports.size()) region.ports.clear();
    }
    return regions;
  }

  void add_server_caveats(const Server& server, Caveats& caveats) const {
    if (server.listens.empty())
      caveats.insert("the server at " + server.directive->place() + " listens on no TCP port");
    if (std::ranges::any_of(server.listens,
                            [&](const Listen& l) { return draft_.tls_ports.contains(l.port); })) {
      caveats.insert(
          "requests inside TLS are not counted; end TLS in front of Headgate, and list the "
          "cleartext port in inspect.http");
    }
    if (server.detour != nullptr) {
      caveats.insert(fmt::format(
          "paths are matched as sent, but the {} at {} may first move or answer a request",
          server.detour->name, server.detour->place()));
    }
  }

  void make_rule(const Shape& shape, const Uses& uses, bool zone_is_split) {
    const Limit& first = uses.limits.begin()->second;
    Caveats caveats;
    RuleDraft rule{.regions = regions_of(uses, caveats), .key = *first.key};
    if (rule.regions.empty()) {
      for (const auto& entry : uses.limits) {
        for (const std::string& text : caveats) zones_.left_out(entry.second, text);
      }
      return;
    }
    if (zone_is_split)
      caveats.insert(
          "the zone is used with differing settings, and each of its rules counts alone");
    if (shape.closes)
      caveats.insert("for status 444 the connection is reset, where nginx closes it");
    add_arithmetic(shape, zone_rate(*first.zone), rule);
    const std::string name = add_rule(draft_, shape.zone, std::move(rule));
    for (const auto& [directive, limit] : uses.limits) {
      if (!unreachable_.contains(directive)) zones_.carried(limit, name, caveats);
    }
  }

  /// Headgate has one status for all rules: the one that most limits use.
  void choose_status() {
    size_t most = 0;
    for (const auto& [status, users] : statuses_) {
      if (status == close_without_reply || users.size() <= most || draft_.rules.empty()) continue;
      most = users.size();
      draft_.status = status;
    }
    for (const auto& [status, users] : statuses_) {
      for (const auto& [limit, setting] : users) {
        if (setting != nullptr) ledger_.carried(*setting);
        if (status == draft_.status || status == close_without_reply || most == 0) continue;
        ledger_.caveat(setting != nullptr ? *setting : *limit,
                       fmt::format("all rules share one status, so it answers {} and not {}",
                                   draft_.status, status));
      }
    }
  }

  const Site& site_;
  Ledger& ledger_;
  Draft& draft_;
  Budget budget_;
  Zones zones_;
  std::map<uint16_t, HostMap> hosts_;
  std::map<size_t, PathMap> paths_;
  std::map<Shape, Uses> uses_;
  std::set<const Directive*> unreachable_;
  // For each status, the limits that answer with it and the directives that set it.
  std::map<uint64_t, std::set<std::pair<const Directive*, const Directive*>>> statuses_;
};

}  // namespace

void translate_limit_req(const Site& site, Ledger& ledger, Draft& draft) {
  RequestLimits(site, ledger, draft).translate();
}

}  // namespace headgate::import
