#pragma once

#include <map>
#include <string>
#include <vector>

#include "ledger.hpp"
#include "site.hpp"
#include "zone_key.hpp"

namespace headgate::import {

/// One `limit_req` or `limit_conn`, with its zone.
struct Limit {
  const Directive* directive = nullptr;
  std::string zone_name;
  const Directive* zone = nullptr;
  const ZoneKey* key = nullptr;
};

/// The zones of one module, "limit_req" or "limit_conn".
class Zones {
 public:
  /// Grades the module's directives as far as is known before any rule is made.
  Zones(const Site& site, const std::string& module, Ledger& ledger);

  /// The limits in force, without those whose zone or key cannot be translated.
  const std::vector<Limit>& in_force(const Limits& limits);

  /// Grades a limit and its zone as translated by `rule`.
  void carried(const Limit& limit, const std::string& rule, const Caveats& caveats);
  void left_out(const Limit& limit, const std::string& why);

 private:
  const Site& site_;
  std::string module_;
  Ledger& ledger_;
  std::map<const Directive*, ZoneKey> keys_;
  std::map<const Directive*, std::vector<Limit>> by_block_;
};

bool is_dry_run(const Limits& limits);

}  // namespace headgate::import
