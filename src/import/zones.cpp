#include "zones.hpp"

#include "headgate/base/ascii.hpp"
#include "shape.hpp"

namespace headgate::import {

Zones::Zones(const Site& site, const std::string& module, Grades& grades, SetAlgebra& sets)
    : site_(site), module_(module), grades_(grades), sets_(sets) {
  for (const auto& [name, zone] : site.zones) {
    if (zone->name == module + "_zone") grades.idle(*zone, "no rule uses this zone");
  }
  for (const Directive* directive : site.limit_directives) {
    if (!directive->name.starts_with(module)) continue;
    grades.idle(*directive, directive->name == module
                                ? "limits nothing in nginx either: every request meets other "
                                  "limits or a return first, or has an empty key"
                                : "no rule depends on it");
  }
}

const std::vector<LimitDirective>& Zones::in_force(const Location& location) {
  const Directive* block = settings(location).source;
  const auto [found, is_new] = by_block_.try_emplace(block);
  if (!is_new || block == nullptr) return found->second;
  for (const Directive& directive : block->block) {
    if (directive.name != module_) continue;
    LimitDirective limit{&directive, std::string(counts_connections() ? directive.argument(0)
                                                                      : option(directive, "zone"))};
    const auto zone = site_.zones.find(limit.zone_name);
    if (zone != site_.zones.end() && zone->second->name == module_ + "_zone") {
      limit.zone = zone->second;
    } else {
      caveat(limit, "no " + module_ + "_zone here defines its zone; import the output of nginx -T");
    }
    found->second.push_back(std::move(limit));
  }
  return found->second;
}

const ZoneKey* Zones::key(const LimitDirective& limit, const ServerBlock& server,
                          Assignments past) {
  if (limit.zone == nullptr) return nullptr;
  if (const std::string obstacle = burst_obstacle(limit); !obstacle.empty()) {
    caveat(limit, obstacle);
    return nullptr;
  }
  sets_.budget().spend(1 + past.size());
  const decltype(key_at_)::key_type anywhere{limit.zone, nullptr, {}};
  const decltype(key_at_)::key_type here{limit.zone, &server, {past.begin(), past.end()}};
  auto found = key_at_.find(key_at_.contains(anywhere) ? anywhere : here);
  if (found == key_at_.end()) {
    VariableResolver resolver(site_, server, sets_);
    const ZoneKey& key =
        *keys_.insert(translate_key(*limit.zone, site_, past, resolver, sets_)).first;
    found = key_at_.emplace(resolver.depends_on_place() ? here : anywhere, &key).first;
  }
  const ZoneKey& key = *found->second;
  for (const std::string& text : key.obstacle.empty() ? key.caveats : Caveats{key.obstacle}) {
    grades_.caveat(*limit.zone, text);
    caveat(limit, text);
  }
  return key.obstacle.empty() ? &key : nullptr;
}

void Zones::carried(const LimitDirective& limit, const std::string& rule) {
  grades_.carried(*limit.zone);
  grades_.carried(*limit.directive, rule);
  zone_of_carried_.emplace(limit.directive, limit.zone);
}

void Zones::caveat(const LimitDirective& limit, const std::string& text) {
  grades_.caveat(*limit.directive, text);
  inexact_.insert(limit.directive);
  inexact_in_zone_.emplace(limit.zone, limit.directive);
}

void Zones::grade_shared_zones() {
  for (const auto& [limit, zone] : zone_of_carried_) {
    const auto other = inexact_in_zone_.find(zone);
    if (other == inexact_in_zone_.end() || inexact_.contains(limit)) continue;
    grades_.caveat(*limit, "it shares its count with the limit at " + other->second->place() +
                               ", which is not exact");
  }
}

bool is_dry_run(const LimitSettings& limits) {
  return limits.dry_run != nullptr && base::equal_ignoring_case(limits.dry_run->argument(0), "on");
}

}  // namespace headgate::import
