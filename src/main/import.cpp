#include <fmt/format.h>

#include <cstdio>

#include "commands.hpp"
#include "headgate/base/error.hpp"
#include "headgate/config/load.hpp"
#include "headgate/import/nginx.hpp"

namespace headgate::cli {
namespace {

int import_nginx(const Arguments& arguments) {
  const std::string& path = arguments.get("FILE");
  const import::Imported imported =
      import::from_nginx(config::read_bounded_file(path), path == "-" ? "stdin" : path);
  fmt::print("{}", imported.yaml);
  if (std::fflush(stdout) != 0) throw base::Failure("stdout: the rules could not be written");
  if (const size_t inexact = imported.approximate + imported.not_supported; inexact > 0) {
    fmt::print(stderr, "warning: {} of {} directives will not act as in nginx; see the comments\n",
               inexact, inexact + imported.exact);
  } else if (imported.exact == 0) {
    fmt::print(stderr, "warning: found no limit_req or limit_conn\n");
  }
  if (imported.nginx_must_ask) {
    fmt::print(stderr,
               "note: nginx must ask Headgate; the opening comment says why, and has its lines\n");
  }
  return 0;
}

}  // namespace

Command import_command() {
  const Command nginx{
      .name = "nginx",
      .summary = "Print the rules that equal an nginx configuration's limits",
      .examples = {"headgate import nginx /etc/nginx/nginx.conf > headgate.yaml",
                   "nginx -T | headgate import nginx -"},
      .options = {{"FILE", Option::Kind::required, "",
                   "A configuration, or the output of nginx -T; - is standard input"}},
      .run = import_nginx,
  };
  return {
      .name = "import",
      .summary = "Translate another limiter's configuration",
      .examples = {nginx.examples.front()},
      .subcommands = {nginx},
  };
}

}  // namespace headgate::cli
