#include "draft.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "headgate/base/ascii.hpp"

namespace headgate::import {
namespace {

constexpr size_t max_line_bytes = 96;

bool is_plain_character(char c) {
  return base::is_digit(c) || (base::to_lower(c) >= 'a' && base::to_lower(c) <= 'z') || c == '_' ||
         c == '-' || c == '.';
}

/// `text` is printable ASCII.
std::string yaml_scalar(std::string_view text) {
  const auto is_safe = [](char c) { return is_plain_character(c) || c == '/' || c == '*'; };
  if (!text.empty() && std::ranges::all_of(text, is_safe) && text.front() != '*' &&
      text.front() != '-' && !base::equal_ignoring_case(text, "null")) {
    return std::string(text);
  }
  std::string quoted = "'";
  for (const char c : text) quoted.append(c == '\'' ? 2 : 1, c);
  return quoted + '\'';
}

/// Lines of YAML, without the indentation of their parent.
using Lines = std::vector<std::string>;

void add_list(Lines& lines, std::string_view key, const std::vector<std::string>& values) {
  if (values.empty()) return;
  std::string flow;
  for (const std::string& value : values) flow += (flow.empty() ? "" : ", ") + yaml_scalar(value);
  if (values.size() == 1 || key.size() + flow.size() < max_line_bytes - 16) {
    lines.push_back(fmt::format("{}: {}", key, values.size() == 1 ? flow : '[' + flow + ']'));
    return;
  }
  lines.push_back(fmt::format("{}:", key));
  for (const std::string& value : values) lines.push_back("  - " + yaml_scalar(value));
}

void add_mapping(Lines& lines, std::string_view key, const Lines& inner) {
  if (inner.empty()) return;
  lines.push_back(fmt::format("{}:", key));
  for (const std::string& line : inner) lines.push_back("  " + line);
}

void add_item(Lines& list, const Lines& item) {
  for (const std::string& line : item) list.push_back((&line == item.data() ? "- " : "  ") + line);
}

Lines match_lines(const Region& region, const ZoneKey& key) {
  Lines lines;
  add_list(lines, "port", region.ports);
  add_list(lines, "host", region.hosts);
  add_list(lines, "path", region.paths);
  add_list(lines, "path_regex", region.regexes);
  if (!key.filter_excepts) add_list(lines, key.filter_field, key.filter_values);
  return lines;
}

void add_exception(Lines& exceptions, std::string_view field,
                   const std::vector<std::string>& values) {
  Lines item;
  add_list(item, field, values);
  add_item(exceptions, item);
}

Lines except_lines(const Region& region) {
  Lines exceptions;
  add_exception(exceptions, "host", region.except_hosts);
  add_exception(exceptions, "path", region.except_paths);
  add_exception(exceptions, "path_regex", region.except_regexes);
  return exceptions;
}

Lines rule_lines(const RuleDraft& rule) {
  Lines lines{"name: " + yaml_scalar(rule.name)};
  Lines match;
  Lines exceptions;
  if (rule.regions.size() == 1) {
    match = match_lines(rule.regions.front(), rule.key);
    exceptions = except_lines(rule.regions.front());
  } else {
    for (const Region& region : rule.regions) {
      Lines item = match_lines(region, rule.key);
      add_mapping(item, "except", except_lines(region));
      add_item(match, item.empty() ? Lines{"{}"} : item);
    }
  }
  if (rule.key.filter_excepts)
    add_exception(exceptions, rule.key.filter_field, rule.key.filter_values);
  add_mapping(lines, "match", match);
  add_mapping(lines, "except", exceptions);
  add_list(lines, "key", rule.key.parts);
  if (!rule.key.missing_key.empty()) lines.push_back("missing_key: " + rule.key.missing_key);
  for (const auto& [key, value] : rule.settings) lines.push_back(fmt::format("{}: {}", key, value));
  return lines;
}

std::vector<std::string> port_texts(const std::set<uint16_t>& ports) {
  std::vector<std::string> texts;
  texts.reserve(ports.size());
  for (const uint16_t port : ports) texts.push_back(std::to_string(port));
  return texts;
}

}  // namespace

std::string add_rule(Draft& draft, std::string_view zone, RuleDraft rule) {
  rule.name = zone.empty() ? "zone" : zone.substr(0, 48);
  std::ranges::replace_if(rule.name, [](char c) { return !is_plain_character(c); }, '_');
  const std::string stem = rule.name;
  size_t& uses = draft.name_uses[stem];
  if (++uses > 1) {
    do {
      rule.name = fmt::format("{}-{}", stem, uses);
    } while (!draft.name_uses.emplace(rule.name, 1).second && ++uses > 0);
  }
  return draft.rules.emplace_back(std::move(rule)).name;
}

std::string to_yaml(const Draft& draft) {
  Lines lines;
  Lines inspect;
  if (draft.http_ports != std::set<uint16_t>{80})
    add_list(inspect, "http", port_texts(draft.http_ports));
  if (draft.tls_ports != std::set<uint16_t>{443})
    add_list(inspect, "tls", port_texts(draft.tls_ports));
  add_list(inspect, "proxy_protocol", port_texts(draft.proxy_protocol_ports));
  add_mapping(lines, "inspect", inspect);
  add_list(lines, "trusted_proxies", {draft.trusted_proxies.begin(), draft.trusted_proxies.end()});
  if (draft.status != 429) {
    add_mapping(lines, "response",
                {fmt::format("status: {}  # As nginx answers. Without this: 429.", draft.status)});
  }
  Lines rules;
  for (const RuleDraft& rule : draft.rules) add_item(rules, rule_lines(rule));
  add_mapping(lines, "rules", rules);
  if (rules.empty()) lines.emplace_back("rules: []");

  std::string yaml;
  for (const std::string& line : lines) yaml += line + '\n';
  return yaml;
}

}  // namespace headgate::import
