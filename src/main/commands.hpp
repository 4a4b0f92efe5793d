#pragma once

#include "headgate/main/command_line.hpp"

// Each command of `headgate` has a file of its name, and a line here and in main.cpp.
namespace headgate::cli {

/// `-c FILE`, read with `arguments.get("--config")`.
inline Option config_option() {
  return {"-c,--config", Option::Kind::required, "FILE", "The configuration file"};
}

Command run_command();
Command check_command();
Command replay_command();
Command doctor_command();
Command detach_command();
Command import_command();

}  // namespace headgate::cli
