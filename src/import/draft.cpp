#include "draft.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "headgate/base/ascii.hpp"
#include "match_yaml.hpp"

namespace headgate::import {
namespace {

bool is_plain_character(char c) {
  return base::is_digit(c) || (base::to_lower(c) >= 'a' && base::to_lower(c) <= 'z') || c == '_' ||
         c == '-' || c == '.';
}

Lines rule_lines(const RuleDraft& rule) {
  Lines lines{"name: " + yaml_scalar(rule.name)};
  add_requests(lines, rule.requests);
  add_list(lines, "key", rule.key.parts);
  if (!rule.key.missing_key.empty()) lines.push_back("missing_key: " + rule.key.missing_key);
  for (const auto& [key, value] : rule.settings) lines.push_back(fmt::format("{}: {}", key, value));
  return lines;
}

Lines response_lines(const ErrorReply& refusal) {
  Lines lines;
  if (refusal.status != 429)
    lines.push_back(
        fmt::format("status: {}  # As nginx answers. Without this: 429.", refusal.status));
  if (refusal.body) {
    lines.push_back("content_type: " + yaml_scalar(refusal.content_type));
    lines.push_back("body: " + yaml_quoted(*refusal.body));
  }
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
  if (!draft.reasons_to_ask.empty()) {
    add_mapping(lines, "decide",
                {"module: " + std::string(module_socket),
                 "group: " + yaml_scalar(draft.nginx_group) +
                     "  # Of nginx's workers. Headgate's user must be in it too."});
  }
  Lines inspect;
  if (draft.http_ports != std::set<uint16_t>{80})
    add_list(inspect, "http", port_texts(draft.http_ports));
  if (draft.tls_ports != std::set<uint16_t>{443})
    add_list(inspect, "tls", port_texts(draft.tls_ports));
  add_list(inspect, "proxy_protocol", port_texts(draft.proxy_protocol_ports));
  add_mapping(lines, "inspect", inspect);
  add_list(lines, "trusted_proxies", {draft.trusted_proxies.begin(), draft.trusted_proxies.end()});
  if (!draft.client_header.empty()) add_list(lines, "client_header", {draft.client_header});
  add_mapping(lines, "response", response_lines(draft.refusal));
  Lines rules;
  for (const RuleDraft& rule : draft.rules) add_item(rules, rule_lines(rule));
  add_mapping(lines, "rules", rules);
  if (rules.empty()) lines.emplace_back("rules: []");

  std::string yaml;
  for (const std::string& line : lines) yaml += line + '\n';
  return yaml;
}

}  // namespace headgate::import
