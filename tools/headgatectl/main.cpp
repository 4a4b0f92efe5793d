#include <cstdio>
#include <nlohmann/json.hpp>

#include "commands.hpp"
#include "headgate/base/error.hpp"
#include "headgate/config/config.hpp"
#include "headgate/control/client.hpp"

namespace headgate::ctl {

control::Json ask(const cli::Arguments& arguments, const std::string& command) {
  return ask(arguments, command, control::Json::object());
}

control::Json ask(const cli::Arguments& arguments, const std::string& command,
                  const control::Json& fields) {
  return control::call(arguments.find("--socket").value_or(config::Config().control_socket),
                       command, fields);
}

void print(const std::string& text) {
  if (std::fputs(text.c_str(), stdout) < 0 || std::fflush(stdout) != 0) {
    throw base::Failure("standard output: cannot write; the output is incomplete");
  }
}

void print_json(const control::Json& result) {
  control::Json output{{"version", control::protocol_version}};
  output.update(result);
  print(control::to_text(output) + "\n");
}

std::vector<cli::Option> request_options() {
  using Kind = cli::Option::Kind;
  return {{"URL", Kind::required, "", "Such as http://api.example.com/v1/items"},
          {"-X,--request", Kind::optional, "METHOD", "Default: GET"},
          {"-H,--header", Kind::repeated, "'NAME: VALUE'", "May be given several times"}};
}

}  // namespace headgate::ctl

int main(int argc, char** argv) {
  using namespace headgate;
  using Kind = cli::Option::Kind;
  const cli::Command program{
      .name = "headgatectl",
      .summary = "Watch and steer a running Headgate",
      .examples = {"headgatectl stats --watch", "headgatectl -s /tmp/lab/control.sock bans --json"},
      .options = {{"-s,--socket", Kind::optional, "SOCKET",
                   "The control socket. Default: " + config::Config().control_socket},
                  {"--json", Kind::flag, "", "Print JSON, for programs"}},
      .subcommands = {ctl::stats_command(), ctl::top_command(), ctl::show_command(),
                      ctl::usage_command(), ctl::clear_command(), ctl::explain_command(),
                      ctl::ban_command(), ctl::unban_command(), ctl::bans_command(),
                      ctl::exempt_command(), ctl::unexempt_command(), ctl::exemptions_command(),
                      ctl::fleet_command(), ctl::plan_command(), ctl::reload_command(),
                      ctl::probe_command()},
  };
  return cli::execute(program, argc, argv);
}
