#include <chrono>
#include <nlohmann/json.hpp>

#include "headgate/config/names.hpp"
#include "headgate/replay/report.hpp"

namespace headgate::replay {
namespace {

using Json = nlohmann::ordered_json;

double in_seconds(base::Duration time) {
  return std::chrono::duration<double>(std::chrono::floor<std::chrono::microseconds>(time)).count();
}

Json json_of(const policy::RequestTotals& totals) {
  return {{"seen", totals.seen},
          {"allowed", totals.allowed},
          {"delayed", totals.delayed},
          {"refused", totals.refused}};
}

Json json_of(const std::vector<Limited>& ranking, const char* name_field) {
  Json list = Json::array();
  for (const Limited& limited : ranking) {
    list.push_back(
        {{name_field, limited.name}, {"refused", limited.refused}, {"delayed", limited.delayed}});
  }
  return list;
}

Json json_of(const std::vector<policy::NamedCount>& counts) {
  Json object = Json::object();
  for (const policy::NamedCount& count : counts) object[std::string(count.name)] = count.value;
  return object;
}

Json json_of(const Suggestion& suggestion) {
  Json object = {{"keys", suggestion.keys}};
  constexpr std::array<const char*, 3> periods{"second", "minute", "day"};
  for (size_t at = 0; at < periods.size() && suggestion.keys > 0; ++at) {
    const auto [p50, p90, p99, p999, most] = suggestion.periods[at];
    const std::string_view unit = Suggestion::units[at];
    object[periods[at]] = {
        {"peak", {{"p50", p50}, {"p90", p90}, {"p99", p99}, {"p99.9", p999}, {"max", most}}},
        {"limits",
         {{"0%", limit_text(most, unit)},
          {"0.1%", limit_text(p999, unit)},
          {"1%", limit_text(p99, unit)}}}};
  }
  return object;
}

Json json_of(const std::vector<Report::Rule>& rules) {
  Json object = Json::object();
  for (const auto& [stats, most_limited, suggestion] : rules) {
    object[stats.name] = {
        {"matched", stats.matched}, {"refused", stats.refused},
        {"delayed", stats.delayed}, {"count", config::name(stats.count)},
        {"dry_run", stats.dry_run}, {"most_limited", json_of(most_limited, "key")}};
    if (suggestion) object[stats.name]["suggest"] = json_of(*suggestion);
  }
  return object;
}

Json json_of(const Timeline& timeline) {
  Json slots = Json::array();
  for (const policy::RequestTotals& slot : timeline.slots) slots.push_back(json_of(slot));
  return {{"unit", timeline.unit},
          {"start", in_seconds(timeline.start)},
          {"step", in_seconds(timeline.step)},
          {"slots", slots}};
}

Json input_json(const Report& report) {
  const bool is_log = report.format == Report::Format::access_log;
  Json located = Json::array();
  for (const Problems::Located& problem : report.problems.first) {
    located.push_back({{is_log ? "line" : "packet", problem.number},
                       {"cause", problem.cause},
                       {"file", report.inputs[problem.input].name}});
  }
  Json files = Json::array();
  for (const Report::Input& file : report.inputs) {
    files.push_back({{"name", file.name}});
    if (is_log) files.back()["log_format"] = file.log_format;
  }
  Json input = {{"name", report.inputs.front().name},
                {"format", is_log ? "access_log" : "capture"},
                {is_log ? "lines" : "packets", report.records},
                {is_log ? "unreadable" : "truncated", report.problems.count},
                {"problems", located},
                {"first_time", in_seconds(report.first_time)},
                {"last_time", in_seconds(report.last_time)}};
  input["files"] = files;
  if (is_log) input["log_format"] = report.inputs.front().log_format;
  if (!is_log) input["duplicates"] = report.duplicates;
  return input;
}

}  // namespace

std::string to_json(const Report& report) {
  const Json all = {{"version", 1},
                    {"requests", json_of(report.requests)},
                    {"rules", json_of(report.rules)},
                    {"uninspected", json_of(report.uninspected)},
                    {"events", json_of(report.events)},
                    {"most_limited", json_of(report.most_limited, "client")},
                    {"timeline", json_of(report.timeline)},
                    {"input", input_json(report)},
                    {"notes", report.notes}};
  return all.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace headgate::replay
