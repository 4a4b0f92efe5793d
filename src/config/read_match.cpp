// What a rule applies to, and what it counts by.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "headgate/base/ascii.hpp"
#include "headgate/config/bounds.hpp"
#include "headgate/config/names.hpp"
#include "headgate/config/pattern.hpp"
#include "headgate/config/units.hpp"
#include "sections.hpp"
#include "text.hpp"

namespace headgate::config {
namespace {

/// An empty list would read as "anything", the opposite of what it says.
Value not_empty(const Value& value) {
  if (value.items().empty()) value.fail("has no value; give at least one, or remove the key");
  return value;
}

template <class Parse>
std::vector<std::string> read_texts(const Value& value, Parse parse) {
  std::vector<std::string> texts;
  for (const Value& item : not_empty(value).items()) texts.push_back(item.parsed(parse));
  return texts;
}

std::string parse_method(std::string_view text) {
  if (!is_token(text) || text.find_first_of("*|") != text.npos) {
    throw base::BadInput("expected a method such as GET, or a list such as [GET, POST]");
  }
  std::string method(text);
  for (char& c : method) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  return method;
}

Match::Route parse_route(std::string_view text) {
  text = base::trim(text);
  const size_t blank = text.find_first_of(" \t");
  if (blank == text.npos || text.starts_with('/')) {
    if (is_token(text) && !text.starts_with('*'))
      throw base::BadInput("expected a path after the method, as in POST /login");
    return {"", normalise_path_pattern(text)};
  }
  return {parse_method(text.substr(0, blank)),
          normalise_path_pattern(base::trim(text.substr(blank)))};
}

std::string parse_header_name(std::string_view text) {
  if (!is_token(text)) throw base::BadInput("expected a header's name, such as X-API-Key");
  return base::to_lower(text);
}

std::string parse_cookie_name(std::string_view text) {
  if (!is_token(text)) throw base::BadInput("expected a cookie's name, such as session");
  return std::string(text);
}

std::string parse_parameter_name(std::string_view text) {
  if (text.find_first_of("&=#") != text.npos)
    throw base::BadInput("expected a parameter's name alone, as in {operation: create}");
  return std::string(text);
}

std::string parse_matched_value(std::string_view text) {
  if (text.find_first_of("\r\n") != text.npos) throw base::BadInput("a value is one line");
  return std::string(base::trim(text));
}

std::vector<std::string> read_values(const Value& value) {
  if (value.is_null()) value.fail("has no value; give one, or \"\" for none or an empty one");
  std::vector<std::string> values;
  for (const Value& item : not_empty(value.secret()).items()) {
    values.push_back(item.verbatim().empty() ? "" : item.parsed(parse_matched_value));
  }
  return values;
}

std::vector<std::string> read_regexes(const Value& value) {
  std::vector<std::string> regexes;
  for (const Value& item : not_empty(value).items()) {
    if (item.verbatim().empty()) item.fail("is empty; give a pattern, or remove the key");
    if (const auto fault = regex_fault(item.verbatim())) {
      item.reject(*fault + "; the syntax is PCRE's, without look-around and back-references");
    }
    regexes.push_back(item.verbatim());
  }
  return regexes;
}

using ParseName = std::string (*)(std::string_view);
using ReadValues = std::vector<std::string> (*)(const Value&);

std::vector<Match::Named> read_named(const Value& value, ParseName parse_name, ReadValues read) {
  if (!value.is_mapping() || value.entries().empty())
    value.fail("expected names with values, as in {X-Client: mobile}");
  std::vector<Match::Named> list;
  std::set<std::string> names;
  for (const auto& [key, values] : value.entries()) {
    list.push_back({key.parsed(parse_name), read(values)});
    if (!names.insert(list.back().name).second) {
      key.fail("repeated in another letter case; list its values under one name");
    }
  }
  return list;
}

const std::initializer_list<std::string_view> match_keys{
    "host",         "route",  "method",       "path",        "path_regex",   "header",
    "query",        "cookie", "header_regex", "query_regex", "cookie_regex", "host_regex",
    "target_regex", "client", "port",         "also",        "except"};

/// Only an entry of a `match` that is a list may have its own `except`.
Fields match_fields(const Value& value) {
  Fields fields(value, match_keys);
  if (const auto v = fields.find("except"))
    v->fail("unknown key here; put it beside match, or in an entry of a match that is a list");
  return fields;
}

void require_seen(const Fields& fields, Count count) {
  if (count == Count::requests || count == Count::in_flight) return;
  for (const std::string_view field : match_keys) {
    const bool is_seen = field == "client" || field == "port" || field == "also" ||
                         field == "except" ||
                         (count == Count::handshakes && field.starts_with("host"));
    if (const auto v = fields.find(field); v && !is_seen) {
      v->fail(fmt::format("a rule that counts {} sees no {}; match on {}client or port",
                          name(count), field, count == Count::handshakes ? "host, " : ""));
    }
  }
}

Match read_match(const Fields& fields, Count count) {
  require_seen(fields, count);
  Match match;
  if (const auto v = fields.find("host")) match.host = read_texts(*v, normalise_host_pattern);
  if (const auto v = fields.find("method")) match.method = read_texts(*v, parse_method);
  if (const auto v = fields.find("path")) match.path = read_texts(*v, normalise_path_pattern);
  if (const auto v = fields.find("route")) {
    for (const Value& item : not_empty(*v).items()) match.route.push_back(item.parsed(parse_route));
  }
  if (const auto v = fields.find("path_regex")) match.path_regex = read_regexes(*v);
  if (const auto v = fields.find("host_regex")) match.host_regex = read_regexes(*v);
  if (const auto v = fields.find("target_regex")) match.target_regex = read_regexes(*v);

  const auto named = [&](std::string_view key, ParseName parse_name, ReadValues read) {
    const auto v = fields.find(key);
    return v ? read_named(*v, parse_name, read) : std::vector<Match::Named>{};
  };
  match.header = named("header", parse_header_name, read_values);
  match.cookie = named("cookie", parse_cookie_name, read_values);
  match.query = named("query", parse_parameter_name, read_values);
  match.header_regex = named("header_regex", parse_header_name, read_regexes);
  match.cookie_regex = named("cookie_regex", parse_cookie_name, read_regexes);
  match.query_regex = named("query_regex", parse_parameter_name, read_regexes);

  if (const auto v = fields.find("client")) {
    for (const Value& item : not_empty(*v).items()) match.client.push_back(item.prefix());
  }
  if (const auto v = fields.find("port")) match.port = read_port_list(not_empty(*v));
  if (const auto v = fields.find("also")) {
    for (const Value& item : not_empty(*v).items())
      match.also.push_back(read_match(match_fields(item), count));
  }
  return match;
}

std::vector<Match> read_exceptions(const Value& value, Count count) {
  std::vector<Match> exceptions;
  for (const Value& item : value.items()) {
    const Fields fields = match_fields(item);
    if (fields.empty()) item.fail("an empty exception would hold for everything; remove it");
    exceptions.push_back(read_match(fields, count));
  }
  return exceptions;
}

Alternative read_alternative(const Value& value, Count count) {
  if (value.is_null()) value.fail("has no value; write {} to match everything");
  const Fields fields(value, match_keys);
  Alternative alternative{read_match(fields, count)};
  if (const auto v = fields.find("except")) alternative.except = read_exceptions(*v, count);
  return alternative;
}

void parse_prefix_lengths(std::string_view text, KeyPart& part) {
  const size_t slash = text.find('/');
  const uint64_t v4 = parse_number(text.substr(0, slash));
  const uint64_t v6 = slash == text.npos ? part.v6_bits : parse_number(text.substr(slash + 1));
  if (v4 > 32 || v6 > 128) {
    throw base::BadInput(
        "expected an IPv4 length up to 32 and an IPv6 one up to 128, as in ip:24/48");
  }
  part.v4_bits = v4;
  part.v6_bits = v6;
}

KeyPart parse_key_part(std::string_view text) {
  using Kind = KeyPart::Kind;
  const size_t colon = text.find(':');
  const std::string word = base::to_lower(base::trim(text.substr(0, colon)));
  const std::string_view argument = colon == text.npos ? "" : base::trim(text.substr(colon + 1));
  const auto& words = spellings<Kind>;
  const auto* found = std::ranges::find(words, word);
  if (found == words.end()) throw base::BadInput(suggestion(word, words));

  KeyPart part{.kind = static_cast<Kind>(found - words.begin())};
  if (part.kind == Kind::header || part.kind == Kind::cookie || part.kind == Kind::query) {
    const bool is_name = part.kind == Kind::query
                             ? !argument.empty() && argument.find_first_of("&=# ") == argument.npos
                             : is_token(argument);
    if (!is_name || argument.size() > 256)
      throw base::BadInput(fmt::format("expected {}:NAME", word));
    part.name = part.kind == Kind::header ? base::to_lower(argument) : std::string(argument);
  } else if (part.kind == Kind::jwt) {
    if (argument.empty() || argument.size() > 256 || !is_printable(argument))
      throw base::BadInput("expected jwt:CLAIM, as in jwt:sub");
    part.name = argument;
  } else if (colon != text.npos) {
    if (part.kind != Kind::ip) throw base::BadInput(fmt::format("write {} alone", word));
    parse_prefix_lengths(argument, part);
  }
  return part;
}

/// YAML reads "header: X-API-Key", with a blank, as a mapping.
KeyPart read_key_part(const Value& value) {
  if (!value.is_mapping()) return value.parsed(parse_key_part);
  const auto entries = value.entries();
  if (entries.size() != 1)
    value.fail("write a compound key as a list, such as [ip, header:X-API-Key]");
  const std::string word = entries.front().first.text();
  return entries.front().second.parsed(
      [&](const auto& text) { return parse_key_part(word + ':' + text); });
}

bool has_key(Count count, KeyPart::Kind kind) {
  using Kind = KeyPart::Kind;
  if (count == Count::requests || count == Count::in_flight) return kind != Kind::ja4;
  return kind == Kind::ip || kind == Kind::all ||
         (count == Count::handshakes && (kind == Kind::host || kind == Kind::ja4));
}

}  // namespace

void read_match_and_except(const Fields& fields, Rule& rule) {
  if (const auto v = fields.find("match"); v && v->is_list()) {
    for (const Value& item : not_empty(*v).items())
      rule.any_of.push_back(read_alternative(item, rule.count));
  } else if (v) {
    rule.match = read_match(match_fields(*v), rule.count);
  }
  if (const auto v = fields.find("except")) rule.except = read_exceptions(*v, rule.count);
}

std::vector<KeyPart> read_key(const Value& value, Count count) {
  std::vector<KeyPart> key;
  for (const Value& item : not_empty(value).items()) {
    KeyPart part = read_key_part(item);
    if (!has_key(count, part.kind)) {
      item.reject(part.kind == KeyPart::Kind::ja4
                      ? "only a TLS handshake has that; add count: handshakes"
                      : fmt::format("a rule that counts {} sees no {}; key it by {}ip or all",
                                    name(count), name(part.kind),
                                    count == Count::handshakes ? "host, ja4, " : ""));
    }
    if (std::ranges::count(key, part) > 0) item.reject("already part of the key; list it once");
    if (key.size() == max_key_parts)
      item.fail(fmt::format("a key has at most {} parts", max_key_parts));
    key.push_back(std::move(part));
  }
  return key;
}

}  // namespace headgate::config
