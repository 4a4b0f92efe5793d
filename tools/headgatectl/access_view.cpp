#include "access_view.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "answer_view.hpp"

namespace headgate::ctl {
namespace {

constexpr const char* ban_columns = "{:<43}  {:<12}  {}{}\n";

bool is_global(const Json& entry) { return entry.value("scope", Json()) == "global"; }

std::string added_text(const char* verb, const Json& result) {
  const Json& length = result.at("expires_in_seconds");
  return fmt::format("{} {} {} {}.\n{}", verb, safe(result.at("address")),
                     is_global(result) ? "on every host" : "on this host",
                     length.is_null() ? "until it is lifted" : "for " + span_text(length),
                     notes_text(result));
}

std::string lifted_text(const char* noun, const Json& result) {
  const std::string address = safe(result.at("address"));
  if (!result.at("removed")) return fmt::format("There was no {} on exactly {}.\n", noun, address);
  return fmt::format("Lifted the {} on {}{}.\n", noun, address,
                     is_global(result) ? " everywhere" : "");
}

}  // namespace

std::string ban_text(const Json& result) { return added_text("Banned", result); }
std::string exempt_text(const Json& result) { return added_text("Exempted", result); }

std::string unban_text(const Json& result) {
  std::string text = lifted_text("ban", result);
  if (result.at("still_blocked") == "denied") {
    text += "It is still listed under deny, or in one of deny_files.\n";
  }
  if (result.at("still_blocked") == "banned") text += "Another ban still covers it; see 'bans'.\n";
  return text + notes_text(result);
}

std::string unexempt_text(const Json& result) {
  std::string text = lifted_text("exemption", result);
  if (result.at("still_exempt"))
    text += "The file's exempt or another exemption still covers it.\n";
  return text + notes_text(result);
}

std::string bans_heading() { return fmt::format(ban_columns, "ADDRESS", "ENDS IN", "BY", ""); }

std::string bans_row(const Json& ban) {
  const Json& length = ban.at("expires_in_seconds");
  return fmt::format(ban_columns, safe(ban.at("address")),
                     length.is_null() ? "never" : span_text(length),
                     ban.at("rule").is_null() ? "operator" : "rule " + safe(ban.at("rule")),
                     is_global(ban) ? ", everywhere" : "");
}

std::string fleet_text(const Json& result) {
  std::vector<std::vector<std::string>> rows{
      {"HOST", "RELEASE", "RULES", "REQUESTS/S", "REFUSED/S", "LOAD", "BANS", "LAST SYNC"}};
  const auto amount = [](const Json& value) { return value.is_null() ? "-" : compact(value); };
  unsigned differing = 0;
  bool any_silent = false;
  for (const Json& host : result.at("hosts")) {
    const bool silent = host.at("name").is_null();
    const bool differs = host.at("rules_differ") == true;
    differing += differs ? 1 : 0;
    any_silent |= silent;
    rows.push_back({safe(host.at(silent ? "id" : "name")) + (host.at("this_host") ? " (this)" : ""),
                    safe(host.at("release")),
                    safe(host.at("rules_hash")) + (differs ? " (differs)" : ""),
                    amount(host.at("requests_per_second")), amount(host.at("refused_per_second")),
                    host.at("load").is_null() ? "-" : percent(host.at("load"), 1),
                    amount(host.at("bans")), span_text(host.at("last_sync_age_seconds"))});
  }
  std::string text = table("lllrrrrr", rows);
  if (differing > 0) {
    text += fmt::format("Note: {} other rules or plans than this one.\n",
                        differing == 1 ? "1 host has" : fmt::format("{} hosts have", differing));
  }
  if (any_silent)
    text += "Note: a host without figures has just started, or runs an older release.\n";
  return text;
}

}  // namespace headgate::ctl
