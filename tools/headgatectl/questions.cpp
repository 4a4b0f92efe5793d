#include <nlohmann/json.hpp>

#include "access_view.hpp"
#include "answer_view.hpp"
#include "commands.hpp"
#include "headgate/base/error.hpp"

namespace headgate::ctl {
namespace {

using OptionKind = cli::Option::Kind;

/// The request's field for each argument that becomes one.
constexpr std::pair<const char*, const char*> field_names[] = {
    {"RULE", "rule"}, {"KEY", "key"}, {"PLAN", "plan"},        {"ADDRESS", "address"},
    {"--for", "for"}, {"URL", "url"}, {"--request", "method"}, {"--client", "client"}};

std::function<int(const cli::Arguments&)> question(const char* command,
                                                   std::string (*in_words)(const Json&)) {
  return [=](const cli::Arguments& arguments) {
    Json fields = Json::object();
    for (const auto& [argument, field] : field_names) {
      if (arguments.has(argument)) fields[field] = control::encode_bytes(arguments.get(argument));
    }
    for (const std::string& line : arguments.all("--header")) {
      fields["headers"].push_back(control::encode_bytes(line));
    }
    const bool everywhere = arguments.has("--everywhere");
    if (everywhere) fields["everywhere"] = true;
    const Json result = ask(arguments, command, fields);
    wants_json(arguments) ? print_json(result) : print(in_words(result));
    if (everywhere && !result.contains("scope")) {
      throw base::Failure("--everywhere: the running release does not know it; restart Headgate");
    }
    return 0;
  };
}

std::vector<cli::Option> rule_and_key() {
  return {{"RULE", OptionKind::required, "", "The rule's name"},
          {"KEY", OptionKind::required, "",
           "An address, an API key or the like; join a compound key's parts with commas"}};
}

cli::Option address_argument() {
  return {"ADDRESS", OptionKind::required, "",
          "An address or a prefix; a bare IPv6 address stands for its /64"};
}

cli::Option everywhere_option() {
  return {"--everywhere", OptionKind::flag, "", "On every host that shares the Redis prefix"};
}

}  // namespace

cli::Command show_command() {
  return {"show",
          "Show one key's limits, and what the fleet has left of them",
          {"headgatectl show per-client 192.0.2.7"},
          rule_and_key(),
          question("show", show_text)};
}

cli::Command clear_command() {
  return {"clear",
          "Give one key its whole quota back, on every host that shares the rule",
          {"headgatectl clear api demo-key"},
          rule_and_key(),
          question("clear", clear_text)};
}

cli::Command explain_command() {
  std::vector<cli::Option> options = request_options();
  options.push_back({"--client", OptionKind::optional, "IP", "The peer. Default: 198.51.100.1"});
  return {"explain",
          "Tell which rules a request would meet, with which key and plan. Charges nothing",
          {"headgatectl explain http://a.example/api/x -X POST -H 'X-API-Key: demo-key'"},
          options,
          question("explain", explain_text)};
}

cli::Command ban_command() {
  return {"ban",
          "Drop every packet from an address or prefix",
          {"headgatectl ban 198.51.100.0/24 --for 10min"},
          {address_argument(),
           {"--for", OptionKind::optional, "TIME", "Default: until lifted"},
           everywhere_option()},
          question("ban", ban_text)};
}

cli::Command unban_command() {
  return {"unban",
          "Lift a ban; a global one on every host",
          {"headgatectl unban 198.51.100.0/24"},
          {address_argument()},
          question("unban", unban_text)};
}

cli::Command exempt_command() {
  return {"exempt",
          "Neither limit nor ban an address or prefix, for a time",
          {"headgatectl exempt 203.0.113.9 --for 2h --everywhere"},
          {{"ADDRESS", OptionKind::required, "", "An address or a prefix"},
           {"--for", OptionKind::optional, "TIME", "How long. Required"},
           everywhere_option()},
          question("exempt", exempt_text)};
}

cli::Command unexempt_command() {
  return {"unexempt",
          "End a timed exemption; a global one on every host",
          {"headgatectl unexempt 203.0.113.9"},
          {{"ADDRESS", OptionKind::required, "", "As it was given to exempt"}},
          question("unexempt", unexempt_text)};
}

cli::Command fleet_command() {
  return {"fleet",
          "List the live hosts that share this Redis prefix, and mark those with other rules",
          {"headgatectl fleet"},
          {},
          question("fleet", fleet_text)};
}

cli::Command plan_command() {
  const cli::Option key{"KEY", OptionKind::required, "", "The API key, as clients send it"};
  const cli::Option plan{"PLAN", OptionKind::required, "", "A name under plans.limits"};
  return {.name = "plan",
          .summary = "Set, read or remove an API key's plan",
          .examples = {"headgatectl plan set demo-key paid"},
          .subcommands = {{"set",
                           "Store a key's plan in Redis, for every host",
                           {"headgatectl plan set demo-key paid --for 24h"},
                           {key,
                            plan,
                            {"--for", OptionKind::optional, "TIME",
                             "Then it goes back to its last plan. Default: for good"}},
                           question("plan_set", plan_text)},
                          {"get",
                           "Tell a key's plan, and where it comes from",
                           {"headgatectl plan get demo-key"},
                           {key},
                           question("plan_get", plan_text)},
                          {"unset",
                           "Remove a key's plan from Redis",
                           {"headgatectl plan unset demo-key"},
                           {key},
                           question("plan_unset", plan_unset_text)}}};
}

cli::Command reload_command() {
  return {"reload",
          "Read the configuration again. A bad file changes nothing",
          {"headgatectl reload"},
          {},
          question("reload", reload_text)};
}

}  // namespace headgate::ctl
