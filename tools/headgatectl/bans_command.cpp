#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "answer_view.hpp"
#include "commands.hpp"

namespace headgate::ctl {
namespace {

/// Prints each page as it comes, so that memory does not grow with the list.
int list_bans(const cli::Arguments& arguments) {
  const bool json = wants_json(arguments);
  std::string text =
      json ? fmt::format(R"({{"version":{},"bans":[)", control::protocol_version) : "";
  size_t count = 0;
  Json after;
  do {
    const Json page = ask(arguments, "bans", {{"after", after}});
    for (const Json& ban : page.at("bans")) {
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
  if (!json && count == 0) print("Nobody is banned.\n");
  return 0;
}

}  // namespace

cli::Command bans_command() {
  return {"bans", "List this host's bans", {"headgatectl bans"}, {}, list_bans};
}

}  // namespace headgate::ctl
