// Makes rules of one module's limits in `http`: one for each shape of a zone and form of its key.
#include <algorithm>

#include "draft.hpp"
#include "host_map.hpp"
#include "tracer.hpp"

namespace headgate::import {
namespace {

struct RuleParts {
  Arrivals arrivals;
  std::set<std::pair<const ServerBlock*, Checkpoint>> places;
};

class HttpLimits {
 public:
  HttpLimits(const Site& site, Zones& zones, ErrorReplies& refusals, Grades& grades,
             SetAlgebra& sets, Draft& draft)
      : site_(site),
        zones_(zones),
        refusals_(refusals),
        grades_(grades),
        sets_(sets),
        draft_(draft),
        hosts_(HostMap::for_ports(site)) {}

  void translate() {
    // Servers that send the same requests to the same counter are spelled together.
    std::map<std::pair<CountedZone, RequestSet>, std::pair<std::set<size_t>, RuleParts>> groups;
    for (size_t index = 0; index < site_.servers.size(); ++index) {
      const ServerBlock& server = site_.servers[index];
      if (server.is_stream || !has_own_module(server)) continue;
      for (const auto& [counter, arrivals] : Tracer(site_, server, zones_, sets_).trace()) {
        auto& [servers, parts] = groups[{counter, arrivals.requests}];
        servers.insert(index);
        parts.arrivals.add_notes(arrivals);
        for (const Checkpoint& checkpoint : arrivals.checkpoints) {
          parts.places.emplace(&server, checkpoint);
          add_place_caveats(server, checkpoint, *counter.second);
        }
      }
    }
    for (auto& [group, members] : groups)
      add_group(group.first, group.second, members.first, members.second);

    std::map<std::pair<std::string, Text>, size_t> rules_per_count;
    for (const auto& [id, parts] : rules_) ++rules_per_count[{id.first.zone, id.second.text}];
    for (auto& [id, parts] : rules_) {
      if (rules_per_count[{id.first.zone, id.second.text}] > 1) {
        parts.arrivals.caveats.insert(
            "the zone is used with differing settings, and each of its rules counts alone");
      }
      make_rule(id.first, id.second, parts);
    }
  }

 private:
  [[nodiscard]] bool has_own_module(const ServerBlock& server) const {
    return std::ranges::any_of(server.locations, [&](const Location& location) {
      return zones_.settings(location).source != nullptr;
    });
  }

  void add_place_caveats(const ServerBlock& server, const Checkpoint& checkpoint,
                         const ZoneKey& key) {
    const auto& [limit, location] = checkpoint;
    if (server.listens.empty())
      zones_.caveat(*limit,
                    "the server at " + server.directive->place() + " listens on no TCP port");
    const auto client = draft_.client_caveats.find(location);
    if (client != draft_.client_caveats.end() &&
        (key.variables.contains("remote_addr") || key.variables.contains("binary_remote_addr"))) {
      for (const std::string& text : client->second) zones_.caveat(*limit, text);
    }
    if (zones_.counts_connections() && location->requests.source != nullptr) {
      zones_.caveat(
          *limit, "a request that it refuses is not charged to limit_req here, as it is in nginx");
    }
  }

  /// The requests that go to one of the servers.
  RequestSet addressed_to(const std::set<size_t>& servers, Caveats& caveats) {
    std::map<Term, Test> ports_by_hosts;
    for (const uint16_t port : draft_.seen_ports) {
      const HostMap& hosts = hosts_.at(port);
      sets_.budget().spend(servers.size());
      std::set<size_t> chosen = servers;
      std::erase_if(chosen, [&](size_t server) { return !hosts.serves(server); });
      if (chosen.empty()) continue;
      sets_.budget().spend(hosts.work(chosen));
      for (const Term& term : hosts.requests(chosen, caveats)) {
        Test& ports = ports_by_hosts.try_emplace(term, Test{Field::port}).first->second;
        ports.values.push_back(std::to_string(port));
      }
    }
    RequestSet requests;
    for (const auto& [term, ports] : ports_by_hosts) {
      requests.push_back(term);
      if (ports.values.size() < draft_.seen_ports.size()) requests.back().require(ports);
    }
    return requests;
  }

  void add_group(const CountedZone& counter, const RequestSet& arriving,
                 const std::set<size_t>& servers, RuleParts& found) {
    const RequestSet requests = sets_.both(addressed_to(servers, found.arrivals.caveats), arriving);
    for (const Checkpoint& checkpoint : found.arrivals.checkpoints) {
      for (const std::string& text : found.arrivals.caveats) zones_.caveat(*checkpoint.first, text);
    }
    for (const auto& [form, keyed] : counter.second->forms) {
      const RequestSet counted = sets_.linear(sets_.both(requests, keyed));
      if (counted.empty()) continue;
      sets_.budget().spend(found.places.size());
      RuleParts& parts = rules_[{counter.first, form}];
      parts.arrivals.requests = sets_.either(std::move(parts.arrivals.requests), counted);
      parts.places.insert(found.places.begin(), found.places.end());
    }
  }

  void make_rule(const Shape& shape, const KeyForm& form, RuleParts& parts) {
    Caveats& caveats = parts.arrivals.caveats;
    if (shape.closes)
      caveats.insert("for status 444 the connection is reset, where nginx closes it");
    const Directive& zone = *parts.places.begin()->second.first->zone;
    const std::string name = add_rule(draft_, shape.zone,
                                      {.requests = std::move(parts.arrivals.requests),
                                       .key = form,
                                       .settings = rule_settings(shape, zone)});
    for (const auto& [server, checkpoint] : parts.places) {
      const LimitDirective& limit = *checkpoint.first;
      const LimitSettings& settings = zones_.settings(*checkpoint.second);
      zones_.carried(limit, name);
      for (const std::string& text : caveats) zones_.caveat(limit, text);
      if (delays_in_part(*limit.directive))
        grades_.caveat(*limit.directive, "the same requests pass, but none is delayed");
      if (settings.dry_run != nullptr) grades_.carried(*settings.dry_run);
      refusals_.add(*server, checkpoint, settings);
    }
  }

  const Site& site_;
  Zones& zones_;
  ErrorReplies& refusals_;
  Grades& grades_;
  SetAlgebra& sets_;
  Draft& draft_;
  std::map<uint16_t, HostMap> hosts_;
  std::map<std::pair<Shape, KeyForm>, RuleParts> rules_;
};

}  // namespace

void translate_http_limits(const Site& site, Zones& zones, ErrorReplies& refusals, Grades& grades,
                           SetAlgebra& sets, Draft& draft) {
  HttpLimits(site, zones, refusals, grades, sets, draft).translate();
}

}  // namespace headgate::import
