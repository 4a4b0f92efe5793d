// `limit_conn` in `stream` counts connections, of which only the client and the port are known.
#include <algorithm>

#include "draft.hpp"

namespace headgate::import {
namespace {

bool is_known_at_syn(const ZoneKey& key) {
  return std::ranges::all_of(key.variables, [](const std::string& name) {
    return name == "remote_addr" || name == "binary_remote_addr";
  });
}

struct StreamUses {
  RequestSet connections;
  std::vector<const LimitDirective*> limits;
};

}  // namespace

void translate_stream_limits(const Site& site, Zones& zones, Grades& grades, SetAlgebra& sets,
                             Draft& draft) {
  std::map<std::pair<Shape, KeyForm>, StreamUses> rules;
  for (const ServerBlock& server : site.servers) {
    if (!server.is_stream) continue;
    const Location& block = server.locations.front();
    std::set<std::string> ports;
    for (const Listen& listen : server.listens) ports.insert(std::to_string(listen.port));
    const RequestSet own = passing({Field::port, "", {}, {ports.begin(), ports.end()}});
    if (block.connections.dry_run != nullptr) grades.carried(*block.connections.dry_run);
    for (const LimitDirective& limit : zones.in_force(block)) {
      const ZoneKey* key = zones.key(limit, server, {});
      if (key == nullptr) continue;
      if (own.empty() || !is_known_at_syn(*key)) {
        zones.caveat(limit, own.empty() ? "its server listens on no single TCP port"
                                        : "connections are counted by address or all together");
        continue;
      }
      for (const auto& [form, keyed] : key->forms) {
        const RequestSet counted = sets.both(own, keyed);
        if (counted.empty()) continue;
        StreamUses& uses = rules[{shape_of(limit, block.connections), form}];
        uses.connections = sets.either(std::move(uses.connections), counted);
        uses.limits.push_back(&limit);
      }
    }
  }
  std::map<std::pair<std::string, Text>, size_t> rules_per_count;
  for (const auto& [id, uses] : rules) ++rules_per_count[{id.first.zone, id.second.text}];
  for (const auto& [id, uses] : rules) {
    const auto& [shape, form] = id;
    RuleDraft rule{.requests = uses.connections, .key = form};
    rule.settings = {
        {"count", "open_connections"}, {"limit", std::to_string(shape.size)}, {"action", "reset"}};
    if (shape.dry_run) rule.settings.emplace_back("dry_run", "true");
    const std::string name = add_rule(draft, shape.zone, std::move(rule));
    for (const LimitDirective* limit : uses.limits) {
      zones.carried(*limit, name);
      if (!draft.trusted_proxies.empty() && form.parts.front() != "all")
        zones.caveat(*limit,
                     "a trusted proxy's connections are not counted; keep the limit in nginx");
      if (!draft.reasons_to_ask.empty())
        zones.caveat(*limit, "nginx does not ask about connections, so this rule needs ports");
      if (rules_per_count[{shape.zone, form.text}] > 1) {
        zones.caveat(
            *limit, "the zone is used with differing settings, and each of its rules counts alone");
      }
    }
  }
}

}  // namespace headgate::import
