#include "zones.hpp"

#include "headgate/base/ascii.hpp"

namespace headgate::import {

Zones::Zones(const Site& site, const std::string& module, Ledger& ledger)
    : site_(site), module_(module), ledger_(ledger) {
  for (const auto& [name, zone] : site.zones) {
    if (zone->name != module + "_zone") continue;
    const ZoneKey& key = keys_[zone] = translate_key(*zone, site);
    ledger.idle(*zone, "no rule uses this zone");
    for (const std::string& text : key.caveats) ledger.caveat(*zone, text);
  }
  for (const Directive* directive : site.limit_directives) {
    if (!directive->name.starts_with(module)) continue;
    ledger.idle(
        *directive,
        directive->name == module
            ? "limits nothing in nginx either: every request meets other limits, or a return, first"
            : "no rule depends on it");
  }
}

const std::vector<Limit>& Zones::in_force(const Limits& limits) {
  const auto [found, is_new] = by_block_.try_emplace(limits.source);
  if (!is_new || limits.source == nullptr) return found->second;
  for (const Directive& directive : limits.source->block) {
    if (directive.name != module_) continue;
    const std::string name(module_ == "limit_req" ? option(directive, "zone")
                                                  : directive.argument(0));
    const auto zone = site_.zones.find(name);
    if (zone == site_.zones.end() || !keys_.contains(zone->second)) {
      ledger_.caveat(directive, "no " + module_ +
                                    "_zone here defines its zone; import the output of nginx -T");
    } else if (const ZoneKey& key = keys_[zone->second]; key.parts.empty()) {
      for (const std::string& text : key.caveats) ledger_.caveat(directive, text);
    } else {
      found->second.push_back({&directive, name, zone->second, &key});
    }
  }
  return found->second;
}

void Zones::carried(const Limit& limit, const std::string& rule, const Caveats& caveats) {
  ledger_.carried(*limit.zone);
  ledger_.carried(*limit.directive, rule);
  for (const std::string& text : limit.key->caveats) ledger_.caveat(*limit.directive, text);
  for (const std::string& text : caveats) ledger_.caveat(*limit.directive, text);
}

void Zones::left_out(const Limit& limit, const std::string& why) {
  ledger_.caveat(*limit.directive, why);
}

bool is_dry_run(const Limits& limits) {
  return limits.dry_run != nullptr && base::equal_ignoring_case(limits.dry_run->argument(0), "on");
}

}  // namespace headgate::import
