#include "zone_key.hpp"

#include <algorithm>
#include <map>
#include <optional>

#include "headgate/base/address.hpp"
#include "headgate/base/ascii.hpp"
#include "headgate/config/bounds.hpp"

namespace headgate::import {
namespace {

constexpr std::string_view each_address = "ip:32/128";  // nginx does not join an IPv6 /64.

bool is_name_character(char c) {
  return c == '_' || base::is_digit(c) || (base::to_lower(c) >= 'a' && base::to_lower(c) <= 'z');
}

std::string upper_case(std::string text) {
  for (char& c : text) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  return text;
}

struct Expression {
  std::vector<std::string> variables;  // Without the "$".
  bool has_text = false;
};

Expression split_expression(std::string_view text) {
  Expression expression;
  while (!text.empty()) {
    const bool braced = text.starts_with("${");
    const bool is_variable = text.starts_with('$');
    text.remove_prefix(braced ? 2 : 1);
    expression.has_text |= !is_variable;
    if (!is_variable) continue;
    expression.variables.emplace_back(text.begin(),
                                      std::ranges::find_if_not(text, is_name_character));
    text.remove_prefix(
        std::min(text.size(), expression.variables.back().size() + (braced ? 1 : 0)));
  }
  return expression;
}

/// The key part that a request may lack, or nothing.
std::string optional_part(const std::string& variable) {
  const size_t split = variable.find('_');
  if (split == variable.npos || split + 1 == variable.size() || variable.size() > 256) return {};
  const std::string family = base::to_lower(variable.substr(0, split));
  std::string name = variable.substr(split + 1);
  if (family == "cookie") return "cookie:" + name;
  if (family == "arg") return "query:" + name;
  std::ranges::replace(name, '_', '-');
  return family == "http" ? "header:" + base::to_lower(name) : "";
}

std::string certain_part(const std::string& variable, Caveats& caveats) {
  if (variable == "binary_remote_addr" || variable == "remote_addr")
    return std::string(each_address);
  if (variable == "host") return "host";
  if (variable == "uri" || variable == "document_uri") return "path";
  if (variable == "request_method") return "method";
  if (variable != "request_uri") return {};
  caveats.insert("$request_uri becomes the path, so different queries share a count");
  return "path";
}

void translate_expression(std::string_view text, ZoneKey& key) {
  const Expression expression = split_expression(text);
  size_t optional_parts = 0;
  for (const std::string& variable : expression.variables) {
    if (base::equal_ignoring_case(variable, "server_name")) {
      key.per_server = true;
      continue;
    }
    std::string part = certain_part(base::to_lower(variable), key.caveats);
    if (part.empty()) {
      part = optional_part(variable);
      ++optional_parts;
    }
    if (part.empty() || key.parts.size() == config::max_key_parts) {
      key.parts.clear();
      key.caveats = {"Headgate has no key that equals $" + variable};
      return;
    }
    if (std::ranges::count(key.parts, part) == 0) key.parts.push_back(part);
  }
  if (text.empty()) key.caveats.insert("the key is empty, so nginx limits nothing");
  if (key.parts.empty() && !text.empty()) key.parts = {"all"};
  if (optional_parts == 0) return;
  const bool can_be_empty = optional_parts == expression.variables.size() && !expression.has_text;
  key.missing_key = can_be_empty ? "skip" : "ip";
  if (!can_be_empty || key.parts.size() > 1) {
    key.caveats.insert(std::string("a request that lacks one part of the key is ") +
                       (can_be_empty ? "not limited" : "counted by its address") +
                       "; nginx counts it by the rest");
  }
  if (std::ranges::count(key.parts, "header:x-forwarded-for") > 0) {
    key.caveats.insert("clients can forge X-Forwarded-For; trusted_proxies with key ip is safer");
  }
}

/// A `map` or `geo` block of plain words.
struct Table {
  std::map<std::string, std::string> entries;
  std::string otherwise;

  /// nginx's `map` ignores letter case.
  [[nodiscard]] const std::string& look_up(const std::string& word) const {
    const auto found = entries.find(base::to_lower(word));
    return found == entries.end() ? otherwise : found->second;
  }
};

std::optional<Table> read_table(const Directive& block) {
  Table table;
  for (const Directive& entry : block.block) {
    if (entry.name == "volatile") continue;
    if (entry.arguments.size() != 1 || entry.name.starts_with('~') || entry.name == "include")
      return std::nullopt;
    (entry.name == "default" ? table.otherwise : table.entries[base::to_lower(entry.name)]) =
        entry.arguments[0];
  }
  return table;
}

/// `geo` takes the longest prefix. A plain list can say that only if no prefix with the default's
/// outcome lies inside one with the other.
bool filter_clients(const Table& addresses, const Table& outcomes, ZoneKey& key) {
  key.filter_field = "client";
  key.filter_excepts = !outcomes.look_up(addresses.otherwise).empty();
  std::vector<base::Prefix> listed;
  std::vector<base::Prefix> as_default;
  for (const auto& [text, word] : addresses.entries) {
    const auto prefix = base::parse_prefix(text);
    if (!prefix) return false;
    (outcomes.look_up(word).empty() == key.filter_excepts ? listed : as_default).push_back(*prefix);
  }
  for (const base::Prefix& prefix : listed) key.filter_values.push_back(base::to_string(prefix));
  const base::PrefixSet set(listed);
  return std::ranges::none_of(as_default,
                              [&](const auto& prefix) { return set.contains(prefix.address); });
}

bool filter_methods(const Table& outcomes, ZoneKey& key) {
  key.filter_field = "method";
  key.filter_excepts = !outcomes.otherwise.empty();
  for (const auto& [method, outcome] : outcomes.entries) {
    if (method.empty() || !std::ranges::all_of(method, is_name_character)) return false;
    if (outcome.empty() == key.filter_excepts) key.filter_values.push_back(upper_case(method));
  }
  return true;
}

/// The idiom for exemptions: a map whose outcome is either empty or one expression.
bool translate_map(const Directive& map, const Site& site, ZoneKey& key) {
  const auto outcomes = map.name == "map" ? read_table(map) : std::nullopt;
  if (!outcomes) return false;
  std::set<std::string> expressions{outcomes->otherwise};
  for (const auto& entry : outcomes->entries) expressions.insert(entry.second);
  expressions.erase("");
  if (expressions.size() != 1) return false;
  translate_expression(*expressions.begin(), key);

  const std::string source = base::to_lower(map.argument(0));
  if (source == "$request_method") return filter_methods(*outcomes, key);
  const auto geo = site.variables.find(source);
  if (geo == site.variables.end() || geo->second->name != "geo") return false;
  if (geo->second->arguments.size() > 1 && geo->second->argument(0) != "$remote_addr") return false;
  const auto addresses = read_table(*geo->second);
  return addresses && filter_clients(*addresses, *outcomes, key) &&
         (key.filter_excepts || !key.filter_values.empty());
}

}  // namespace

ZoneKey translate_key(const Directive& zone, const Site& site) {
  ZoneKey key;
  const std::string& text = zone.argument(0);
  const auto defined = site.variables.find(base::to_lower(text));
  if (defined == site.variables.end()) {
    translate_expression(text, key);
  } else if (!translate_map(*defined->second, site, key)) {
    return {
        .caveats = {"the " + defined->second->name + " at " + defined->second->place() +
                    " does more than exempt some methods or addresses; write this rule by hand"}};
  }
  return key;
}

}  // namespace headgate::import
