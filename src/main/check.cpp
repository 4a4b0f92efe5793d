#include "headgate/config/check.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "commands.hpp"
#include "headgate/config/blocklist.hpp"
#include "headgate/config/load.hpp"
#include "headgate/policy/policy.hpp"

namespace headgate::cli {
namespace {

/// Finds what only compiling can, such as a bad regular expression, in little memory.
void compile_rules(config::Config config) {
  constexpr uint32_t small_table = 1024;
  config.tables.connections = std::min(config.tables.connections, small_table);
  config.tables.keys = std::min(config.tables.keys, small_table);
  const policy::Policy policy(std::move(config), {});
}

int check_file(const Arguments& arguments) {
  const config::Config config = config::load_file(arguments.get("--config"));
  compile_rules(config);
  fmt::print("{}", config::describe(config));
  std::vector<std::string> warnings = config::warnings(config);
  if (!config.deny_files.empty()) {
    fmt::print("deny_files: {} entries\n", config::read_deny_files(config, warnings).size());
  }
  std::fflush(stdout);
  for (const std::string& warning : warnings) {
    fmt::print(stderr, "warning: {}\n", warning);
  }
  return 0;
}

}  // namespace

Command check_command() {
  return {
      .name = "check",
      .summary = "Validate a file, list each rule's ports, and warn of rules that can never fire",
      .examples = {"headgate check -c /etc/headgate/headgate.yaml"},
      .options = {config_option()},
      .run = check_file,
  };
}

}  // namespace headgate::cli
