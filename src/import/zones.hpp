#pragma once

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "grades.hpp"
#include "site.hpp"
#include "zone_key.hpp"

namespace headgate::import {

/// One `limit_req` or `limit_conn`, with its zone.
struct LimitDirective {
  const Directive* directive = nullptr;
  std::string zone_name;
  const Directive* zone = nullptr;  ///< Null if the file does not define it.
};

/// The zones of one module, and the grades of their limits.
class Zones {
 public:
  /// `module` is "limit_req" or "limit_conn".
  Zones(const Site& site, const std::string& module, Grades& grades, SetAlgebra& sets);

  [[nodiscard]] bool counts_connections() const { return module_ == "limit_conn"; }
  [[nodiscard]] const LimitSettings& settings(const Location& location) const {
    return counts_connections() ? location.connections : location.requests;
  }
  const std::vector<LimitDirective>& in_force(const Location& location);

  /// Null if it has no translation, and the limit is then graded so. Equal keys are one object.
  const ZoneKey* key(const LimitDirective& limit, const ServerBlock& server, Assignments past);

  void carried(const LimitDirective& limit, const std::string& rule);
  /// Says how a limit counts otherwise than in nginx, which then holds for its whole zone.
  void caveat(const LimitDirective& limit, const std::string& text);
  /// After the last caveat.
  void grade_shared_zones();

 private:
  const Site& site_;
  std::string module_;
  Grades& grades_;
  SetAlgebra& sets_;
  std::map<const Directive*, std::vector<LimitDirective>> by_block_;
  std::set<ZoneKey> keys_;
  // By zone, and by server and assignments for a key that depends on them.
  std::map<std::tuple<const Directive*, const ServerBlock*, std::vector<Assignment>>,
           const ZoneKey*>
      key_at_;
  std::map<const Directive*, const Directive*> zone_of_carried_;
  std::map<const Directive*, const Directive*> inexact_in_zone_;
  std::set<const Directive*> inexact_;
};

bool is_dry_run(const LimitSettings& limits);

}  // namespace headgate::import
