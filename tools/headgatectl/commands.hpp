#pragma once

#include <string>
#include <vector>

#include "headgate/control/protocol.hpp"
#include "headgate/main/command_line.hpp"

namespace headgate::ctl {

cli::Command stats_command();
cli::Command top_command();
cli::Command bans_command();
cli::Command exemptions_command();
cli::Command usage_command();
cli::Command probe_command();
// These ask one question and print the answer.
cli::Command show_command();
cli::Command clear_command();
cli::Command explain_command();
cli::Command ban_command();
cli::Command unban_command();
cli::Command exempt_command();
cli::Command unexempt_command();
cli::Command fleet_command();
cli::Command plan_command();
cli::Command reload_command();

/// Runs a command in the appliance that -s names.
control::Json ask(const cli::Arguments& arguments, const std::string& command);
control::Json ask(const cli::Arguments& arguments, const std::string& command,
                  const control::Json& fields);

inline bool wants_json(const cli::Arguments& arguments) { return arguments.has("--json"); }

/// To standard output, at once. Throws base::Failure.
void print(const std::string& text);
/// On one line, as an object that starts with its version.
void print_json(const control::Json& result);

/// `-X` and `-H`, as curl has them.
std::vector<cli::Option> request_options();

}  // namespace headgate::ctl
