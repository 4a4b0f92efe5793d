#include "log_needs.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "headgate/config/check.hpp"
#include "headgate/config/names.hpp"

namespace headgate::replay {
namespace {

/// The parts of a request that a rule reads, spelled as keys are.
std::set<std::string> parts_read(const config::Rule& rule) {
  std::set<std::string> parts;
  const auto add_match = [&](const config::Match& match) {
    if (!match.host.empty()) parts.insert("host");
    for (const config::Match::Header& header : match.header) parts.insert("header:" + header.name);
  };
  add_match(rule.match);
  std::ranges::for_each(rule.except, add_match);
  for (const config::Alternative& alternative : rule.any_of) {
    add_match(alternative.match);
    std::ranges::for_each(alternative.except, add_match);
  }
  for (const config::KeyPart& part : rule.key) parts.insert(config::to_string(part));
  return parts;
}

bool is_logged(std::string_view part, bool log_has_hosts) {
  if (part == "host" || part == "header:host") return log_has_hosts;
  if (part.starts_with("header:")) return part == "header:user-agent" || part == "header:referer";
  return part != "bearer" && !part.starts_with("cookie:");
}

}  // namespace

uint16_t assumed_port(const config::Config& config) {
  return config.inspect.http.empty() ? 80 : config.inspect.http.front();
}

bool rules_read_header(const config::Config& config, std::string_view name) {
  return std::ranges::any_of(config.rules, [&](const config::Rule& rule) {
    return parts_read(rule).contains("header:" + std::string(name));
  });
}

std::vector<std::string> notes_on_unmet_needs(const config::Config& config, bool log_has_hosts) {
  std::vector<std::string> notes;
  for (const config::Rule& rule : config.rules) {
    std::set<std::string> lacking = parts_read(rule);
    std::erase_if(lacking, [&](const std::string& part) { return is_logged(part, log_has_hosts); });
    if (rule.count != config::Count::requests) {
      notes.push_back(fmt::format("rule {} counts {}, which a log does not show; replay a capture",
                                  rule.name, config::name(rule.count)));
    } else if (const auto ports = config::coverage(config, rule).ports;
               !std::ranges::binary_search(ports, assumed_port(config))) {
      notes.push_back(fmt::format(
          "rule {} does not cover port {}, where all of a log is taken to arrive; replay a capture",
          rule.name, assumed_port(config)));
    } else if (!lacking.empty()) {
      notes.push_back(fmt::format(
          "rule {} reads {}, which the log lacks, so it was taken as missing; replay a capture",
          rule.name, fmt::join(lacking, " and ")));
    }
  }
  return notes;
}

}  // namespace headgate::replay
