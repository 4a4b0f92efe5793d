#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

// The command lines of both programs, as plain values. Only command_line.cpp sees CLI11, whose
// header takes longer to compile than most whole parts.
namespace headgate::cli {

struct Option {
  enum class Kind : uint8_t { flag, optional, required, repeated, one_or_more };

  /// "--json", "-c,--config", or "INPUT" for a positional argument. Arguments knows it by the last.
  std::string names;
  Kind kind = Kind::optional;
  std::string value_name;  ///< As help shows it, such as "FILE".
  std::string help;
};

/// What the user gave, for a command and for those above it.
class Arguments {
 public:
  void set(const std::string& name, std::vector<std::string> values) {
    given_[name] = std::move(values);
  }

  [[nodiscard]] bool has(const std::string& name) const { return given_.contains(name); }
  /// For a required option.
  [[nodiscard]] const std::string& get(const std::string& name) const {
    return given_.at(name).back();
  }
  [[nodiscard]] std::optional<std::string> find(const std::string& name) const {
    return has(name) ? std::optional(get(name)) : std::nullopt;
  }
  [[nodiscard]] std::vector<std::string> all(const std::string& name) const {
    return has(name) ? given_.at(name) : std::vector<std::string>{};
  }

 private:
  std::map<std::string, std::vector<std::string>> given_;
};

/// A program or one of its commands. It has either `run` or `subcommands`.
struct Command {
  std::string name;
  std::string summary;
  std::vector<std::string> examples;
  std::vector<Option> options;  ///< Its subcommands take these too.
  /// Returns the exit status. May throw base::BadInput (2) or any other exception (1).
  std::function<int(const Arguments&)> run;
  std::vector<Command> subcommands;
};

/// Serves --help and --version, or runs the chosen command. Prints errors; returns the exit status.
int execute(const Command& program, int argc, const char* const* argv);

}  // namespace headgate::cli
