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

Json json_of(const std::vector<Report::Rule>& rules) {
  Json object = Json::object();
  for (const auto& [stats, most_limited] : rules) {
    object[stats.name] = {
        {"matched", stats.matched}, {"refused", stats.refused},
        {"delayed", stats.delayed}, {"count", config::name(stats.count)},
        {"dry_run", stats.dry_run}, {"most_limited", json_of(most_limited, "key")}};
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
    located.push_back({{is_log ? "line" : "packet", problem.number}, {"cause", problem.cause}});
  }
  Json input = {{"name", report.input},
                {"format", is_log ? "access_log" : "capture"},
                {is_log ? "lines" : "packets", report.records},
                {is_log ? "unreadable" : "truncated", report.problems.count},
                {"problems", located},
                {"first_time", in_seconds(report.first_time)},
                {"last_time", in_seconds(report.last_time)}};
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
