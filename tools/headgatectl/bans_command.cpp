#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "access_view.hpp"
#include "commands.hpp"

namespace headgate::ctl {
namespace {

/// Prints each page as it comes, so that memory does not grow with the list.
int list_pages(const cli::Arguments& arguments, const char* command, const char* if_none) {
  const bool json = wants_json(arguments);
  std::string text =
      json ? fmt::format(R"({{"version":{},"{}":[)", control::protocol_version, command) : "";
  size_t count = 0;
  Json after;
  do {
    const Json page = ask(arguments, command, {{"after", after}});
    for (const Json& ban : page.at(command)) {
      if (json) {
        text += (count > 0 ? "," : "") + control::to_text(ban);
      } else {
        text += (count > 0 ? "" : bans_heading()) + bans_row(ban);
      }
      ++count;
    }
    print(std::exchange(text, ""));
    after = page.at("next");
  } while (!after.is_null());

  if (json) print("]}\n");
  if (!json && count == 0) print(if_none);
  return 0;
}

}  // namespace

cli::Command bans_command() {
  return {"bans",
          "List the bans in force on this host",
          {"headgatectl bans"},
          {},
          [](const cli::Arguments& arguments) {
            return list_pages(arguments, "bans", "Nobody is banned.\n");
          }};
}

cli::Command exemptions_command() {
  return {"exemptions",
          "List the timed exemptions in force on this host",
          {"headgatectl exemptions"},
          {},
          [](const cli::Arguments& arguments) {
            return list_pages(arguments, "exemptions", "Nobody has a timed exemption.\n");
          }};
}

}  // namespace headgate::ctl
