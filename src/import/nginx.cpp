#include "headgate/import/nginx.hpp"

#include <fmt/core.h>

#include "directive.hpp"
#include "draft.hpp"
#include "headgate/base/ascii.hpp"
#include "headgate/config/load.hpp"
#include "ledger.hpp"
#include "site.hpp"

namespace headgate::import {

Imported from_nginx(std::string_view text, const std::string& file_name, Includes includes) {
  const Directive root = parse_nginx(text, file_name, includes);
  const Site site = read_site(root);
  Ledger ledger(root);
  Draft draft;
  translate_listens(site, draft);
  translate_real_ip(site, ledger, draft);
  translate_limit_req(site, ledger, draft);
  translate_limit_conn(site, ledger, draft);

  const std::string source = base::printable(*root.file);
  Imported imported{
      fmt::format("# The limits of {}. To run them, add your ports:\n"
                  "#   ports: {{outside: {{interface: eth0}}, inside: {{interface: eth1}}}}\n#\n",
                  source)};
  ledger.report(imported);
  imported.yaml += '\n' + to_yaml(draft);
  // What is printed must load, so the loader's bounds on size and rule count apply here too.
  config::load_text(imported.yaml, "the translation of " + source);
  return imported;
}

}  // namespace headgate::import
