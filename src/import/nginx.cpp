#include "headgate/import/nginx.hpp"

#include "directive.hpp"
#include "draft.hpp"
#include "grades.hpp"
#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"
#include "headgate/config/load.hpp"
#include "site.hpp"

namespace headgate::import {
namespace {

void translate_limits(const Site& site, Includes includes, Grades& grades, Draft& draft) {
  Budget budget;
  SetAlgebra sets(budget);
  ErrorReplies refusals(includes, grades, sets);
  for (const std::string module : {"limit_req", "limit_conn"}) {
    Zones zones(site, module, grades, sets);
    translate_http_limits(site, zones, refusals, grades, sets, draft);
    if (zones.counts_connections()) translate_stream_limits(site, zones, grades, sets, draft);
    zones.grade_shared_zones();
  }
  draft.refusal = refusals.choose();
}

}  // namespace

Imported from_nginx(std::string_view text, const std::string& file_name, Includes includes) {
  const Directive root = parse_nginx(text, file_name, includes);
  const Site site = read_site(root);
  const std::string source = base::printable(*root.file);
  Grades grades(root);
  Draft draft;
  choose_placement(root, site, draft);
  translate_real_ip(site, grades, draft);
  try {
    translate_limits(site, includes, grades, draft);
  } catch (const OverBudget&) {
    throw base::BadInput(source +
                         ": over the limit of 20,000,000 steps to combine servers and locations; "
                         "import in parts");
  }

  Imported imported{.yaml = placement_comment(draft, source),
                    .nginx_must_ask = !draft.reasons_to_ask.empty()};
  grades.report(imported);
  imported.yaml += '\n' + to_yaml(draft);
  // What is printed must load, so the loader's bounds on size and rule count apply here too.
  config::load_text(imported.yaml, "the translation of " + source);
  return imported;
}

}  // namespace headgate::import
