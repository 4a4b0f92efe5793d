#include "headgate/import/nginx.hpp"

#include "directive.hpp"
#include "draft.hpp"
#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"
#include "headgate/config/load.hpp"
#include "ledger.hpp"
#include "site.hpp"

namespace headgate::import {
namespace {

void translate_limits(const Site& site, Includes includes, Ledger& ledger, Draft& draft) {
  Budget budget;
  SetAlgebra sets(budget);
  Refusals refusals(includes, ledger, sets);
  for (const std::string module : {"limit_req", "limit_conn"}) {
    Zones zones(site, module, ledger, sets);
    translate_http_limits(site, zones, refusals, ledger, sets, draft);
    if (zones.counts_connections()) translate_stream_limits(site, zones, ledger, sets, draft);
    zones.grade_shared_zones();
  }
  draft.refusal = refusals.choose();
}

}  // namespace

Imported from_nginx(std::string_view text, const std::string& file_name, Includes includes) {
  const Directive root = parse_nginx(text, file_name, includes);
  const Site site = read_site(root);
  const std::string source = base::printable(*root.file);
  Ledger ledger(root);
  Draft draft;
  choose_placement(root, site, draft);
  translate_real_ip(site, ledger, draft);
  try {
    translate_limits(site, includes, ledger, draft);
  } catch (const OverBudget&) {
    throw base::BadInput(source +
                         ": over the limit of 20,000,000 steps to combine servers and locations; "
                         "import in parts");
  }

  Imported imported{.yaml = placement_comment(draft, source),
                    .nginx_must_ask = !draft.reasons_to_ask.empty()};
  ledger.report(imported);
  imported.yaml += '\n' + to_yaml(draft);
  // What is printed must load, so the loader's bounds on size and rule count apply here too.
  config::load_text(imported.yaml, "the translation of " + source);
  return imported;
}

}  // namespace headgate::import
