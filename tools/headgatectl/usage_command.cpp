#include <fmt/format.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "answer_view.hpp"
#include "commands.hpp"
#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"
#include "key_list.hpp"

namespace headgate::ctl {
namespace {

/// Asks in pages that fit a request, and prints each as it comes.
class UsageReport {
 public:
  explicit UsageReport(const cli::Arguments& arguments) : arguments_(arguments) {
    const Json rule = ask_about(Json::array()).at("rule");
    if (wants_json(arguments)) {
      unprinted_ = fmt::format(R"({{"version":{},"rule":{},"keys":[)", control::protocol_version,
                               control::to_text(rule));
    }
  }

  /// `number` is the key's line, or its place among the arguments.
  void add(const std::string& key, size_t number) {
    constexpr size_t page_keys = 500;
    Json encoded = control::encode_bytes(key);
    const size_t bytes = control::to_text(encoded).size() + 1;
    if (keys_.size() == page_keys || bytes_ + bytes > control::max_request_bytes / 2) print_page();
    keys_.push_back(std::move(encoded));
    numbers_.push_back(number);
    bytes_ += bytes;
  }

  void finish() {
    print_page();
    print(wants_json(arguments_) ? unprinted_ + "]}\n"
          : printed_ == 0        ? "No key was given.\n"
                                 : "");
  }

 private:
  [[nodiscard]] Json ask_about(const Json& keys) const {
    return ask(arguments_, "usage",
               {{"rule", control::encode_bytes(arguments_.get("RULE"))}, {"keys", keys}});
  }

  /// A key may be a secret, so one that is refused is named by its place.
  [[nodiscard]] Json ask_about_page() const {
    try {
      return ask_about(keys_);
    } catch (const base::BadInput&) {
      for (size_t i = 0; i < keys_.size(); ++i) {
        try {
          static_cast<void>(ask_about(Json::array({keys_[i]})));
        } catch (const base::BadInput& error) {
          const auto file = arguments_.find("--keys");
          throw base::BadInput(fmt::format("{}{}: {}", file ? base::printable(*file) + ':' : "key ",
                                           numbers_[i], error.what()));
        }
      }
      throw;
    }
  }

  void print_page() {
    if (keys_.empty()) return;
    Json keys = ask_about_page().at("keys");
    for (size_t i = 0; i < keys.size(); ++i, ++printed_) {
      keys[i]["number"] = numbers_.at(i);
      if (wants_json(arguments_)) {
        unprinted_ += (printed_ > 0 ? "," : "") + control::to_text(keys[i]);
      }
    }
    print(wants_json(arguments_) ? std::exchange(unprinted_, "") : usage_text(keys));
    keys_ = Json::array();
    numbers_.clear();
    bytes_ = 0;
  }

  const cli::Arguments& arguments_;
  Json keys_ = Json::array();
  std::vector<size_t> numbers_;
  size_t bytes_ = 0;
  size_t printed_ = 0;
  std::string unprinted_;
};

int report_usage(const cli::Arguments& arguments) {
  const auto path = arguments.find("--keys");
  if (path.has_value() == arguments.has("KEY")) {
    throw base::BadInput("usage: give either some keys, or --keys FILE");
  }
  std::ifstream file;
  if (path) file.open(*path == "-" ? "/dev/stdin" : *path);
  if (path && !file)
    throw base::BadInput(base::printable(*path) +
                         ": cannot be opened; check its name and permissions");
  UsageReport report(arguments);
  size_t number = 0;
  for (const std::string& key : arguments.all("KEY")) report.add(key, ++number);
  if (path) {
    KeyList list(file, *path);
    while (const auto key = list.next()) report.add(*key, list.line());
  }
  report.finish();
  return 0;
}

}  // namespace

cli::Command usage_command() {
  using Kind = cli::Option::Kind;
  return {"usage",
          "Tell what keys have used in this window and the last, on all hosts that share the rule",
          {"headgatectl usage api demo-key", "headgatectl usage api --keys customers.txt --json"},
          {{"RULE", Kind::required, "", "The rule's name"},
           {"KEY", Kind::repeated, "", "As for show"},
           {"--keys", Kind::optional, "FILE", "One key on each line; - is the standard input"}},
          report_usage};
}

}  // namespace headgate::ctl
