#include "value.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <set>

#include "headgate/base/ascii.hpp"
#include "headgate/config/bounds.hpp"
#include "headgate/config/units.hpp"
#include "text.hpp"

namespace headgate::config {
namespace {

/// Lower-case words, which a password or an API key is unlikely to be.
bool looks_like_a_setting(std::string_view key) {
  return key.size() <= 20 && key.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") == key.npos;
}

bool is_variable_name(std::string_view name) {
  return !name.empty() && std::ranges::all_of(base::to_lower(name), [](char c) {
    return c == '_' || base::is_digit(c) || (c >= 'a' && c <= 'z');
  });
}

}  // namespace

std::string Value::located(std::string_view message) const {
  return fmt::format("{}:{}: {}{}{}", *file_, line_, path_, path_.empty() ? "" : ": ", message);
}

void Value::fail(std::string_view cause) const { throw base::BadInput(located(cause)); }

void Value::reject(std::string_view cause) const {
  if (secret_ || node_->kind != YamlNode::Kind::scalar) fail(cause);
  fail(fmt::format("cannot use \"{}\": {}", excerpt(node_->text), cause));
}

Value Value::secret() const {
  Value copy = *this;
  copy.secret_ = true;
  return copy;
}

Value Value::child(const YamlNode& node, int line, std::string_view step) const {
  Value inner = *this;
  inner.node_ = &node;
  inner.line_ = line;
  inner.path_ += path_.empty() && step.starts_with('.') ? step.substr(1) : step;
  return inner;
}

bool Value::is_word(std::string_view word) const {
  return node_->kind == YamlNode::Kind::scalar && same_word(text(), word);
}

bool Value::is_off() const {
  return is_null() || is_word("off") || is_word("none") || is_word("false");
}

const std::string& Value::verbatim() const {
  if (is_null()) fail("has no value; give one, or remove the key");
  if (is_list()) fail("expected one value, not a list");
  if (is_mapping()) fail("expected one value, not a mapping; put one with \": \" or { in quotes");
  return node_->text;
}

std::string Value::text() const {
  std::string_view rest = verbatim();
  std::string expanded;
  for (size_t at = rest.find("${"); at != rest.npos; at = rest.find("${")) {
    expanded += rest.substr(0, at);
    const bool escaped = at > 0 && rest[at - 1] == '$';
    rest.remove_prefix(at + 2);
    if (escaped) {
      expanded += '{';
      continue;
    }
    const std::string variable(rest.substr(0, rest.find('}')));
    if (variable.size() == rest.size() || !is_variable_name(variable)) {
      fail("expected ${NAME} to read the environment; write $${ for a plain ${");
    }
    const char* content = std::getenv(variable.c_str());
    if (content == nullptr)
      fail(fmt::format("${{{}}} is not set in the environment", excerpt(variable)));
    expanded += content;
    if (expanded.size() > max_file_bytes) fail("expands to more than a whole file may hold");
    rest.remove_prefix(variable.size() + 1);
  }
  expanded += rest;
  if (expanded.empty()) fail("is empty; give a value, or remove the key");
  if (expanded.find('\0') != expanded.npos) fail("holds a zero byte; remove it");
  return expanded;
}

std::string Value::canonical() const {
  if (!is_list() && !is_mapping()) {
    std::string content = node_->text;
    try {
      if (content.find("${") != std::string::npos) content = text();
    } catch (const base::BadInput&) {  // It is a setting that is read verbatim.
      content = node_->text;
    }
    return std::to_string(content.size()) + ':' + content;
  }
  std::vector<std::string> parts;
  if (is_list()) {
    for (const Value& item : items()) parts.push_back(item.canonical());
  } else {
    for (const auto& [key, value] : entries()) parts.push_back(key.canonical() + value.canonical());
    std::ranges::sort(parts);
  }
  std::string joined = is_list() ? "[" : "{";
  for (const std::string& part : parts) joined += part;
  return joined + '.';
}

std::string Value::path() const { return std::filesystem::path(*file_).parent_path() / text(); }

std::string Value::header_name() const {
  if (!is_token(text())) reject("expected the name of a header, such as X-Real-IP");
  return base::to_lower(text());
}

bool Value::flag() const {
  if (is_word("true") || is_word("yes") || is_word("on")) return true;
  if (is_word("false") || is_word("no") || is_word("off")) return false;
  reject("expected true or false");
}

uint64_t Value::number(uint64_t least, uint64_t most) const {
  const uint64_t value = parsed(parse_number);
  if (value < least || value > most) reject(fmt::format("must be from {} to {}", least, most));
  return value;
}

uint64_t Value::size(uint64_t least, uint64_t most) const {
  const uint64_t bytes = parsed(parse_size);
  if (bytes < least || bytes > most)
    reject(fmt::format("must be from {} to {} bytes", least, most));
  return bytes;
}

Duration Value::duration(Duration least, Duration most) const {
  const Duration value = parsed(parse_duration);
  if (value < least || value > most) {
    reject(fmt::format("must be from {} to {}", format_duration(least), format_duration(most)));
  }
  return value;
}

uint16_t Value::port() const {
  // Digits alone: with a thousands separator, "80,443" would be one number.
  if (text().find_first_not_of("0123456789") != std::string::npos) {
    reject("expected a port number, or a list such as [80, 8080]");
  }
  return static_cast<uint16_t>(number(1, UINT16_MAX));
}

base::Prefix Value::prefix() const {
  const auto network = base::parse_prefix(base::trim(text()));
  if (!network) reject("expected an address or a prefix, such as 192.0.2.7 or 2001:db8::/32");
  return *network;
}

std::string Value::label() const {
  std::string name = text();
  if (name.size() > max_name_bytes || !is_printable(name) || base::trim(name) != name ||
      name.find_first_of("\"\\") != name.npos) {
    reject(
        fmt::format("a name goes into headers, so it is at most {} printable ASCII characters, "
                    "without \" or \\ or outer blanks",
                    max_name_bytes));
  }
  return name;
}

size_t Value::index_in(std::span<const std::string_view> words) const {
  const std::string given = text();
  const auto found = std::ranges::find_if(words, [&](auto word) { return same_word(given, word); });
  if (found == words.end()) reject(suggestion(given, words));
  return static_cast<size_t>(found - words.begin());
}

std::vector<Value> Value::items() const {
  if (is_null()) return {};
  if (!is_list()) return {*this};
  std::vector<Value> list;
  list.reserve(node_->children.size());
  for (const YamlNode* item : node_->children) {
    list.push_back(child(*item, item->line, fmt::format("[{}]", list.size())));
  }
  return list;
}

/// A mapping's own entries come before those it merges, because the first of a name wins.
void Value::collect_entries(
    const YamlNode& mapping, size_t depth,
    std::vector<std::pair<const YamlNode*, const YamlNode*>>& entries) const {
  if (mapping.kind != YamlNode::Kind::mapping) fail("expected keys and values, as in {key: value}");
  if (depth > max_nesting)
    fail(fmt::format("<< is nested deeper than the limit of {}", max_nesting));
  std::map<std::string_view, int> lines;
  const YamlNode* merged = nullptr;
  for (size_t i = 0; i + 1 < mapping.children.size(); i += 2) {
    const YamlNode& key = *mapping.children[i];
    if (key.kind != YamlNode::Kind::scalar)
      child(key, key.line, "").fail("expected a key before the colon");
    if (const auto [first, is_new] = lines.emplace(key.text, key.line); !is_new) {
      child(key, key.line, secret_ ? "" : '.' + excerpt(key.text))
          .fail(fmt::format("repeated key, first on line {}; keep one of them", first->second));
    }
    if (key.text == "<<") {
      merged = mapping.children[i + 1];
    } else {
      entries.emplace_back(&key, mapping.children[i + 1]);
    }
  }
  if (merged == nullptr) return;
  for (const YamlNode* source :
       merged->kind == YamlNode::Kind::list ? merged->children : std::vector{merged}) {
    collect_entries(*source, depth + 1, entries);
  }
}

std::vector<std::pair<Value, Value>> Value::entries() const {
  if (is_null()) return {};
  std::vector<std::pair<const YamlNode*, const YamlNode*>> nodes;
  collect_entries(*node_, 0, nodes);
  std::vector<std::pair<Value, Value>> pairs;
  std::set<std::string_view> taken;
  for (const auto& [key, value] : nodes) {
    if (!taken.insert(key->text).second) continue;
    const std::string step = secret_ ? fmt::format("[{}]", pairs.size()) : '.' + excerpt(key->text);
    pairs.emplace_back(child(*key, key->line, step), child(*value, key->line, step));
  }
  return pairs;
}

Fields::Fields(Value mapping, std::initializer_list<std::string_view> known, Strays strays)
    : mapping_(std::move(mapping)), entries_(mapping_.entries()) {
  for (const auto& [key, value] : entries_) {
    const std::string& word = key.verbatim();
    if (std::ranges::find(known, word) != known.end()) continue;
    const bool hidden =
        strays == Strays::may_be_secrets && !looks_like_a_setting(word) && !nearest(word, known);
    const bool lacks_blank = value.is_null() && word.find(':') != word.npos;
    (hidden ? mapping_.child(*key.node_, key.line(), "") : key)
        .fail("unknown key; " +
              (lacks_blank ? "put a blank after the colon" : suggestion(word, known)));
  }
}

std::optional<Value> Fields::find(std::string_view key) const {
  for (const auto& [word, value] : entries_) {
    if (word.verbatim() == key) return value;
  }
  return std::nullopt;
}

Value Fields::require(std::string_view key, std::string_view example) const {
  auto value = find(key);
  if (!value)
    mapping_.fail(fmt::format("\"{0}\" is missing; add it, as in {0}: {1}", key, example));
  return *std::move(value);
}

std::vector<uint16_t> read_port_list(const Value& value) {
  std::vector<uint16_t> ports;
  for (const Value& item : value.items()) ports.push_back(item.port());
  std::ranges::sort(ports);
  ports.erase(std::unique(ports.begin(), ports.end()), ports.end());
  return ports;
}

std::vector<base::Prefix> read_prefix_list(const Value& value) {
  std::vector<base::Prefix> prefixes;
  if (value.is_word("none")) return prefixes;
  for (const Value& item : value.items()) prefixes.push_back(item.prefix());
  return prefixes;
}

}  // namespace headgate::config
