#include "answer_view.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace headgate::ctl {
namespace {

std::string period_text(const Json& state) {
  if (state.value("monthly", false)) return "per month";
  const double period = state.at("period_seconds");
  return period > 0 ? "per " + span_text(period) : "at once";
}

std::string limit_text(const Json& state) {
  if (state.at("limit").is_null()) return "none";
  return grouped(state.at("limit")) + ' ' + period_text(state);
}

std::string remaining_text(const Json& state) {
  return state.at("remaining").is_null() ? "-" : grouped(state.at("remaining"));
}

std::string outcome_text(const Json& rule) {
  const std::string outcome = safe(rule.at("outcome"));
  std::string text = outcome;
  if (outcome == "refuses" && rule.at("retry_after") > 0) {
    text += " for " + span_text(rule.at("retry_after"));
  }
  if (outcome == "skipped_missing_key") text = "skipped: no key";
  if (outcome == "refuses_missing_key") text = "refuses: no key";
  if (const uint64_t cost = rule.value("cost", 0U); cost > 1)
    text += ", at a cost of " + grouped(cost);
  return text + (rule.at("dry_run") ? " (dry run)" : "");
}

std::string verdict_text(const Json& result) {
  if (!result.at("blocked").is_null())
    return "dropped: the client is " + safe(result.at("blocked"));
  if (result.at("verdict") == "refuse") return "refused";
  return result.at("exempt") ? "allowed: the client is exempt" : "allowed";
}

}  // namespace

std::string notes_text(const Json& result) {
  std::string text;
  for (const Json& note : result.value("notes", Json::array()))
    text += "Note: " + safe(note) + "\n";
  return text;
}

std::string show_text(const Json& result) {
  std::vector<std::vector<std::string>> rows{{"Rule", safe(result.at("rule"))},
                                             {"Key", safe(result.at("key"))}};
  if (!result.at("plan").is_null()) rows.push_back({"Plan", safe(result.at("plan"))});
  rows.push_back({"Limit", limit_text(result)});
  if (!result.at("limit").is_null()) rows.push_back({"Remaining", remaining_text(result)});
  if (result.at("reset_seconds") > 0) {
    rows.push_back({"Whole in", span_text(result.at("reset_seconds"))});
  }
  if (result.at("retry_after") > 0) {
    rows.push_back({"Refused for", span_text(result.at("retry_after"))});
  }
  for (const Json& other : result.value("limits", Json::array())) {
    if (limit_text(other) == limit_text(result)) continue;
    rows.push_back({"Also", remaining_text(other) + " left of " + limit_text(other)});
  }
  if (result.value("counted_by", "") == "fleet") rows.push_back({"Counted by", "the fleet"});
  return table("ll", rows) + notes_text(result);
}

std::string usage_text(const Json& keys) {
  std::vector<std::vector<std::string>> rows{
      {"NO.", "KEY", "PLAN", "LIMIT", "USED", "LAST WINDOW", "LEFT"}};
  for (const Json& key : keys) {
    for (const Json& limit : key.at("limits")) {
      const Json& before = limit.at("used_before");
      rows.push_back(
          {key.at("number").dump(), safe(key.at("key")), safe(key.at("plan")),
           limit.at("limit").is_null() ? "(" + period_text(limit) + ")" : limit_text(limit),
           grouped(limit.at("used")), before.is_null() ? "-" : grouped(before),
           remaining_text(limit)});
    }
  }
  return table("rlllrrr", rows);
}

std::string clear_text(const Json& result) {
  return fmt::format("Cleared {} under rule {}.\n{}", safe(result.at("key")),
                     safe(result.at("rule")), notes_text(result));
}

std::string explain_text(const Json& result) {
  const std::string request =
      result.at("path").is_null()
          ? "A connection to " + safe(result.at("host"))
          : safe(result.at("method")) + " " + safe(result.at("host")) + safe(result.at("path"));
  const std::string heading = fmt::format("{} on port {} from {} would be {}.\n", request,
                                          result.at("port").get<unsigned>(),
                                          safe(result.at("client")), verdict_text(result));
  if (result.at("rules").empty()) return heading + "No rule applies.\n" + notes_text(result);

  std::vector<std::vector<std::string>> rows{{"RULE", "KEY", "PLAN", "LIMIT", "LEFT", "OUTCOME"}};
  for (const Json& rule : result.at("rules")) {
    rows.push_back({safe(rule.at("rule")),
                    safe(rule.at("key")) + (rule.at("by_address") ? " (no known key)" : ""),
                    safe(rule.at("plan")), limit_text(rule), remaining_text(rule),
                    outcome_text(rule)});
  }
  return heading + "\n" + table("llllrl", rows) + notes_text(result);
}

std::string plan_text(const Json& result) {
  const Json& source = result.at("source");
  const std::string key = "Key " + safe(result.at("key"));
  if (source.is_null()) return key + " has no plan.\n" + notes_text(result);
  const char* origin = source == "file" ? "from the file" : "in Redis";
  std::string lapse;
  if (const Json left = result.value("expires_in_seconds", Json()); !left.is_null()) {
    const Json& then = result.at("then");
    lapse = fmt::format(" In {} it {}.", span_text(left),
                        then.is_null() ? "lapses" : "goes back to " + safe(then));
  }
  return fmt::format("{} has plan {}, {}.{}\n{}", key, safe(result.at("plan")),
                     source == "default" ? "the default for unknown keys" : origin, lapse,
                     notes_text(result));
}

std::string plan_unset_text(const Json& result) {
  return fmt::format("Key {} {} in Redis.\n{}", safe(result.at("key")),
                     result.at("removed") ? "no longer has a plan" : "had no plan",
                     notes_text(result));
}

std::string reload_text(const Json& result) {
  const uint64_t rules = result.at("rules");
  return fmt::format("Reloaded {}: {} rule{} in force.\n{}", safe(result.at("file")), rules,
                     rules == 1 ? "" : "s", notes_text(result));
}

}  // namespace headgate::ctl
