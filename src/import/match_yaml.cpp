#include "match_yaml.hpp"

#include <fmt/core.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>
#include <map>

#include "headgate/base/ascii.hpp"

namespace headgate::import {
namespace {

constexpr size_t max_line_bytes = 96;
constexpr size_t max_word_regex_bytes = 300;

constexpr std::array<std::string_view, 9> field_keys{"port",  "host",   "method", "path",  "target",
                                                     "query", "cookie", "header", "client"};

/// Only a regex can ignore letter case.
std::vector<std::string> word_regexes(const Test& test) {
  // A decoded value can end in a newline, before which $ would match too.
  const bool is_raw = test.field == Field::header || test.field == Field::target;
  std::vector<std::string> regexes;
  for (const std::string& word : test.values) {
    if (regexes.empty() || regexes.back().size() > max_word_regex_bytes) {
      regexes.push_back(regex_quoted(word));
    } else {
      regexes.back() += '|' + regex_quoted(word);
    }
  }
  for (std::string& regex : regexes) {
    if (test.values.size() > 1) regex = fmt::format("(?:{})", regex);
    regex = fmt::format("(?i)^{}{}", regex, is_raw ? "$" : "\\z");
  }
  return regexes;
}

std::vector<std::string> spelled_values(const Test& test) {
  if (test.syntax == Syntax::word) return word_regexes(test);
  std::vector<std::string> values = test.values;
  if (test.field == Field::path && test.syntax == Syntax::literal) {
    for (std::string& value : values) value = path_spelling(value);
  }
  return values;
}

/// A match has one list for each field. A second goes under `also`.
Lines match_lines(const Tests& tests) {
  std::map<std::pair<Field, std::string>, std::map<std::string, const Test*>> by_key;
  Lines also;
  for (const Test& test : tests) {
    const std::string key = std::string(field_keys.at(static_cast<size_t>(test.field))) +
                            (test.syntax == Syntax::literal ? "" : "_regex");
    if (!by_key[{test.field, key}].emplace(test.name, &test).second)
      add_item(also, match_lines({test}));
  }
  Lines lines;
  for (const auto& [key, by_name] : by_key) {
    Lines named;
    for (const auto& [name, test] : by_name) {
      add_list(name.empty() ? lines : named, name.empty() ? key.second : yaml_scalar(name),
               spelled_values(*test));
    }
    add_mapping(lines, key.second, named);
  }
  add_mapping(lines, "also", also);
  return lines;
}

Lines except_lines(const std::vector<Tests>& except) {
  Lines lines;
  for (const Tests& tests : except) add_item(lines, match_lines(tests));
  return lines;
}

}  // namespace

std::string yaml_scalar(std::string_view text) {
  const auto is_safe = [](char c) {
    return base::is_digit(c) || (base::to_lower(c) >= 'a' && base::to_lower(c) <= 'z') ||
           std::string_view("_-./*").find(c) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_safe) && text.front() != '*' &&
      text.front() != '-' && !base::equal_ignoring_case(text, "null")) {
    return std::string(text);
  }
  std::string quoted = "'";
  for (const char c : text) quoted.append(c == '\'' ? 2 : 1, c);
  return quoted + '\'';
}

std::string yaml_quoted(const std::string& text) {
  YAML::Emitter emitter;
  emitter << YAML::EscapeNonAscii << YAML::DoubleQuoted << text;
  return emitter.c_str();
}

bool survives_yaml(const std::string& text) {
  try {
    return text.find('\0') == text.npos && YAML::Load(yaml_quoted(text)).Scalar() == text;
  } catch (const YAML::Exception&) {
    return false;
  }
}

std::string path_spelling(std::string_view path) {
  std::string pattern;
  for (const char c : path) {
    const bool is_plain = c > ' ' && c <= '~' && c != '%' && c != '?' && c != '#' && c != '{';
    pattern += is_plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<uint8_t>(c));
  }
  return pattern;
}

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

void add_requests(Lines& lines, RequestSet requests) {
  std::vector<Tests> common = requests.front().except;
  for (const Term& term : requests)
    std::erase_if(common, [&](const Tests& e) { return std::ranges::count(term.except, e) == 0; });
  Lines match;
  for (Term& term : requests) {
    std::erase_if(term.except, [&](const Tests& e) { return std::ranges::count(common, e) > 0; });
    Lines item = match_lines(term.match);
    add_mapping(item, "except", except_lines(term.except));
    if (requests.size() == 1) {
      match = std::move(item);
    } else {
      add_item(match, item.empty() ? Lines{"{}"} : item);
    }
  }
  add_mapping(lines, "match", match);
  add_mapping(lines, "except", except_lines(common));
}

}  // namespace headgate::import
