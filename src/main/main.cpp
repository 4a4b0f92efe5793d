#include "commands.hpp"

int main(int argc, char** argv) {
  using namespace headgate::cli;
  const Command program{
      .name = "headgate",
      .summary = "A rate limiter on the wire, between clients and their backends",
      .examples = {"headgate check -c /etc/headgate/headgate.yaml", "headgate run --help"},
      .subcommands = {run_command(), check_command(), replay_command(), doctor_command(),
                      detach_command(), import_command()},
  };
  return execute(program, argc, argv);
}
