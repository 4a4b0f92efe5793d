#include <algorithm>

#include "draft.hpp"
#include "zones.hpp"

// A connection is counted at its SYN, when only its port is known. So a limit that nginx has on
// part of a port would here hold for all of it, and becomes a dry run for the operator to judge.
namespace headgate::import {
namespace {

struct ConnectionShape {
  std::string zone;
  uint64_t most = 0;
  bool dry_run = false;
  friend auto operator<=>(const ConnectionShape&, const ConnectionShape&) = default;
};

struct ConnectionUses {
  std::vector<Limit> limits;
  std::map<size_t, size_t> places;  // How many blocks of each server have the limit.
};

bool is_known_at_syn(const ZoneKey& key) {
  return key.filter_field != "method" && key.parts.size() == 1 &&
         (key.parts.front() == "all" || key.parts.front().starts_with("ip:"));
}

/// Whether requests can end in this block, and be limited there.
bool is_place(const Server& server, const Location& location) {
  const auto is_root = [](const Location& l) {
    return l.parent == 0 && l.kind == Location::Kind::prefix && l.text == "/";
  };
  if (location.kind == Location::Kind::server && std::ranges::any_of(server.locations, is_root))
    return false;
  return location.kind != Location::Kind::named && (server.is_stream || !location.answers_early);
}

class ConnectionLimits {
 public:
  ConnectionLimits(const Site& site, Ledger& ledger)
      : site_(site), ledger_(ledger), zones_(site, "limit_conn", ledger) {
    for (size_t index = 0; index < site.servers.size(); ++index) collect(index);
  }

  void add_rules(Draft& draft) {
    for (const auto& [shape, uses] : uses_) make_rule(shape, uses, draft);
  }

 private:
  static std::set<uint16_t> ports_of(const Server& server) {
    std::set<uint16_t> ports;
    for (const Listen& listen : server.listens) ports.insert(listen.port);
    return ports;
  }

  void collect(size_t index) {
    const Server& server = site_.servers[index];
    size_t places = 0;
    for (const Location& location : server.locations) {
      const bool counts = is_place(server, location);
      places += counts ? 1 : 0;
      const Limits& limits = location.connections;
      if (limits.status != nullptr)
        ledger_.caveat(*limits.status, "a connection over the limit is reset and gets no status");
      if (limits.dry_run != nullptr) ledger_.carried(*limits.dry_run);
      for (const Limit& limit : zones_.in_force(limits)) {
        budget_.spend(10, *limit.directive);
        const uint64_t most = whole_number(*limit.directive, limit.directive->argument(1));
        if (most == 0 || most > UINT16_MAX) limit.directive->fail("a limit is from 1 to 65535");
        if (!is_known_at_syn(*limit.key)) {
          zones_.left_out(limit,
                          "open connections are counted by address or all together, before any "
                          "request is read");
        } else if (counts) {
          ConnectionUses& uses = uses_[{limit.zone_name, most, is_dry_run(limits)}];
          uses.limits.push_back(limit);
          ++uses.places[index];
        } else if (limits.source == location.directive &&
                   (location.is_internal || location.kind == Location::Kind::named)) {
          zones_.left_out(
              limit,
              "its location is reached by a redirect inside nginx, which is not on the wire");
        }
      }
    }
    for (const uint16_t port : ports_of(server)) places_by_port_[port] += places;
  }

  void make_rule(const ConnectionShape& shape, const ConnectionUses& uses, Draft& draft) {
    const ZoneKey& key = *uses.limits.front().key;
    Caveats caveats;
    std::map<uint16_t, size_t> covered;
    for (const auto& [index, places] : uses.places) {
      const Server& server = site_.servers[index];
      budget_.spend(server.listens.size(), *server.directive);
      for (const uint16_t port : ports_of(server)) covered[port] += places;
      if (!server.is_stream)
        caveats.insert(
            "idle connections count too, and one too many is reset; nginx counts requests in "
            "progress");
    }
    if (covered.empty()) {
      for (const Limit& limit : uses.limits)
        zones_.left_out(limit, "its server listens on no single TCP port");
      return;
    }
    Region region;
    bool is_wider = key.per_server && uses.places.size() > 1;
    for (const auto& [port, places] : covered) {
      region.ports.push_back(std::to_string(port));
      is_wider |= places < places_by_port_[port];
    }
    if (is_wider)
      caveats.insert(
          "the rule would hold for its whole port, not one server or location, so it is a dry run");
    if (!draft.trusted_proxies.empty() && key.parts.front() != "all")
      caveats.insert("a trusted proxy's connections are not counted; keep the limit in nginx");
    const auto same_zone = [&](const auto& entry) {
      return entry.first.zone == shape.zone && entry.first != shape;
    };
    budget_.spend(uses_.size(), *uses.limits.front().directive);
    if (std::ranges::any_of(uses_, same_zone))
      caveats.insert(
          "the zone is used with differing settings, and each of its rules counts alone");

    RuleDraft rule{.regions = {region}, .key = key};
    rule.settings = {
        {"count", "open_connections"}, {"limit", std::to_string(shape.most)}, {"action", "reset"}};
    if (shape.dry_run || is_wider) rule.settings.emplace_back("dry_run", "true");
    const std::string name = add_rule(draft, shape.zone, std::move(rule));
    for (const Limit& limit : uses.limits) zones_.carried(limit, name, caveats);
  }

  const Site& site_;
  Ledger& ledger_;
  Budget budget_;
  Zones zones_;
  std::map<ConnectionShape, ConnectionUses> uses_;
  std::map<uint16_t, size_t> places_by_port_;
};

}  // namespace

void translate_limit_conn(const Site& site, Ledger& ledger, Draft& draft) {
  ConnectionLimits(site, ledger).add_rules(draft);
}

}  // namespace headgate::import
