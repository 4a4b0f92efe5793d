#include "headgate/main/command_line.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cstdio>
#include <exception>
#include <iostream>
#include <new>

#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"

namespace headgate::cli {
namespace {

constexpr int exit_failed = 1;
constexpr int exit_bad_input = 2;

void declare(CLI::App& app, const Option& option) {
  if (option.kind == Option::Kind::flag) {
    app.add_flag(option.names, option.help);
    return;
  }
  CLI::Option* declared = app.add_option(option.names, CLI::callback_t{}, option.help);
  declared->type_name(option.value_name)->required(option.kind == Option::Kind::required);
  if (option.kind == Option::Kind::repeated) declared->take_all();
  if (option.kind == Option::Kind::repeated && !option.names.starts_with('-'))
    declared->expected(1, -1)->allow_extra_args();
  if (option.kind == Option::Kind::one_or_more)
    declared->required()->expected(1, -1)->allow_extra_args()->take_all();
}

void declare(CLI::App& app, const Command& command, std::vector<Option> options) {
  options.insert(options.begin(), command.options.begin(), command.options.end());
  for (const Option& option : options) declare(app, option);

  std::string footer = command.examples.size() > 1 ? "Examples:" : "Example:";
  for (const std::string& example : command.examples) footer += "\n  " + example;
  app.footer(footer);

  app.require_subcommand(0, 1);
  for (const Command& child : command.subcommands) {
    declare(*app.add_subcommand(child.name, child.summary), child, options);
  }
}

/// The innermost command that the line names.
struct Choice {
  const CLI::App* app;
  const Command* command;
  std::string path;
  Arguments arguments;
};

Choice follow(const CLI::App& app, const Command& program) {
  Choice choice{&app, &program, program.name, {}};
  for (;;) {
    for (const CLI::Option* option : choice.app->get_options()) {
      if (option->count() > 0) choice.arguments.set(option->get_name(), option->results());
    }
    const std::vector<CLI::App*> below = choice.app->get_subcommands();
    if (below.empty()) return choice;
    choice.app = below.front();
    choice.path += " " + choice.app->get_name();
    const std::vector<Command>& children = choice.command->subcommands;
    choice.command = &*std::ranges::find(children, choice.app->get_name(), &Command::name);
  }
}

std::string command_names(const Command& command) {
  std::string names;
  for (const Command& child : command.subcommands) {
    names += (names.empty() ? "" : ", ") + child.name;
  }
  return names;
}

[[noreturn]] void refuse_usage(const Choice& choice, std::string cause) {
  if (!choice.command->run) cause += "; the commands are " + command_names(*choice.command);
  throw base::BadInput(base::printable(cause) + "; see '" + choice.path + " --help'");
}

/// What `new` throws in these programs, so that every message built from it names the cause.
struct OutOfMemory : std::bad_alloc {
  [[nodiscard]] const char* what() const noexcept override {
    return "out of memory; raise this process's limit (ulimit -v, or systemd's MemoryMax), or give "
           "it a smaller file";
  }
};

int parse_and_run(const Command& program, int argc, const char* const* argv) {
  CLI::App app(program.summary, program.name);
  app.set_version_flag("--version", program.name + " " HEADGATE_VERSION, "Print the version");
  declare(app, program, {});
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help_or_version) {
    return app.exit(help_or_version);
  } catch (const CLI::ParseError& error) {
    refuse_usage(follow(app, program), error.what());
  }
  const Choice choice = follow(app, program);
  if (!choice.command->run) refuse_usage(choice, "a command is needed");
  return choice.command->run(choice.arguments);
}

}  // namespace

int execute(const Command& program, int argc, const char* const* argv) {
  std::set_new_handler([] { throw OutOfMemory(); });
  const auto report = [&](const std::exception& error, int status) {
    std::fflush(stdout);
    std::cerr << program.name << ": " << error.what() << '\n';
    return status;
  };
  try {
    const int status = parse_and_run(program, argc, argv);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      throw base::Failure("standard output: cannot write; the output is incomplete");
    }
    return status;
  } catch (const base::BadInput& error) {
    return report(error, exit_bad_input);
  } catch (const std::exception& error) {
    return report(error, exit_failed);
  }
}

}  // namespace headgate::cli
