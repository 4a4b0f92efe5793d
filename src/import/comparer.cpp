#include "comparer.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "addresses.hpp"
#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"
#include "headgate/config/pattern.hpp"

namespace headgate::import {
namespace {

constexpr size_t max_word_bytes = 400;  // Quoted, it still fits a pattern.

constexpr std::string_view cut_regex =
    "a regex over several variables is cut at the first place that fits";

/// Those that nginx knows by name, and any word of the patterns that could be one.
std::set<std::string> methods_to_try(const std::vector<std::string>& patterns) {
  std::set<std::string> methods{"GET",      "HEAD",      "POST",  "PUT",   "DELETE",
                                "OPTIONS",  "PATCH",     "MKCOL", "COPY",  "MOVE",
                                "PROPFIND", "PROPPATCH", "LOCK",  "UNLOCK"};
  for (const std::string& pattern : patterns) {
    std::string word;
    for (const char c : base::to_lower(pattern) + ' ') {
      if ((c >= 'a' && c <= 'z') || c == '-' || c == '_') {
        word += c >= 'a' ? static_cast<char>(c - 'a' + 'A') : c;
        continue;
      }
      if (word.size() > 2) methods.insert(word);
      word.clear();
    }
  }
  return methods;
}

/// Whether a configuration reads this value back as the same plain text.
bool is_plain_literal(Field field, const std::string& value) {
  if (field == Field::target || value.find_first_of("*$") != value.npos ||
      base::printable(value) != value || base::trim(value) != value) {
    return false;
  }
  try {
    if (field == Field::host) return config::normalise_host_pattern(value) == value;
    return field != Field::path || config::normalise_path_pattern(value) == value;
  } catch (const base::BadInput&) {
    return false;
  }
}

bool has_letter(std::string_view text) {
  return std::ranges::any_of(base::to_lower(text), [](char c) { return c >= 'a' && c <= 'z'; });
}

bool is_path(const Piece& piece) { return piece.text == "uri" || piece.text == "request_uri"; }

bool could_start(const Piece& piece, std::string_view word) {
  if (piece.is_variable) return !is_path(piece) || word.starts_with('/');
  return base::equal_ignoring_case(word.substr(0, piece.text.size()), piece.text);
}

/// What each word has between the constants at the ends of `text`, if it has those.
std::vector<std::string> between(const Text& text, Syntax syntax,
                                 const std::vector<std::string>& words) {
  const auto constant = [&](const Piece& piece) {
    return piece.is_variable        ? ""
           : syntax == Syntax::word ? base::to_lower(piece.text)
                                    : piece.text;
  };
  const std::string head = constant(text.front());
  const std::string tail = constant(text.back());
  std::vector<std::string> middles;
  for (const std::string& word : words) {
    if (word.size() >= head.size() + tail.size() && word.starts_with(head) && word.ends_with(tail))
      middles.push_back(word.substr(head.size(), word.size() - head.size() - tail.size()));
  }
  return middles;
}

}  // namespace

std::optional<Test> named_field(const std::string& variable, const Site& site) {
  const size_t split = variable.find('_');
  if (split == variable.npos || split + 1 == variable.size() || variable.size() > 256) return {};
  std::string name = variable.substr(split + 1);
  if (variable.starts_with("cookie_")) return Test{Field::cookie, name};
  if (variable.starts_with("arg_")) return Test{Field::query, name};
  if (!variable.starts_with("http_")) return std::nullopt;
  // To Headgate an underscore in a header's name stands for a hyphen too, as it does to nginx.
  if (!site.keeps_underscores) std::ranges::replace(name, '_', '-');
  return Test{Field::header, name};
}

RequestSet Comparer::empty(const Text& text) {
  if (!std::ranges::all_of(text, &Piece::is_variable)) return {};
  RequestSet requests = every_request();
  for (const Piece& piece : text) {
    const std::string& name = piece.text;
    if (name.ends_with("remote_addr") || name == "uri" || name == "request_uri" || name == "host" ||
        name == "request_method" || name == "proxy_protocol_addr" || name == bearer_token) {
      return {};
    }
    requests = sets_.both(requests, variable(name, Syntax::literal, {""}));
  }
  return requests;
}

RequestSet Comparer::matching(const Text& text, Syntax syntax, const Patterns& patterns) {
  sets_.budget().spend(patterns.size());
  const size_t variables = std::ranges::count_if(text, &Piece::is_variable);
  if (variables == 0) {
    const std::string value = text.empty() ? "" : text.front().text;
    const auto holds = [&](const std::string& pattern) {
      if (syntax == Syntax::regex) return sets_.regex(pattern).finds(value);
      return syntax == Syntax::word ? base::equal_ignoring_case(pattern, value) : pattern == value;
    };
    return std::ranges::any_of(patterns, holds) ? every_request() : RequestSet();
  }
  if (syntax != Syntax::regex && std::ranges::count(patterns, "") > 0) {
    Patterns others = patterns;
    std::erase(others, "");
    return sets_.either(empty(text), matching(text, syntax, others));
  }
  if (patterns.empty()) return {};
  if (std::ranges::any_of(text, &Piece::is_part))
    throw Untranslatable("a match cannot compare what another regex has captured");
  if (std::ranges::count(text, Piece{true, "request_method"}) > 0)
    return by_method(text, syntax, patterns);
  if (text.size() == 1) return variable(text.front().text, syntax, patterns);
  if (variables == 1 && syntax != Syntax::regex) {
    return matching({*std::ranges::find_if(text, &Piece::is_variable)}, syntax,
                    between(text, syntax, patterns));
  }
  RequestSet requests;
  for (const std::string& pattern : patterns) {
    requests = sets_.either(std::move(requests),
                            syntax != Syntax::regex     ? word_in_parts(text, syntax, pattern)
                            : !text.front().is_variable ? after_constant(text, pattern)
                            : variables == 1            ? before_constant(text, pattern)
                                                        : regex_in_parts(text, pattern));
  }
  return requests;
}

/// Tries each place at which the first piece could end.
RequestSet Comparer::word_in_parts(const Text& text, Syntax syntax, const std::string& word) {
  const Text rest(text.begin() + 1, text.end());
  RequestSet requests;
  for (size_t cut = 0; cut <= word.size(); ++cut) {
    const std::string head = word.substr(0, cut);
    const std::string tail = word.substr(cut);
    sets_.budget().spend(word.size());
    if (!could_start(rest.front(), tail) || !could_start(text.front(), word) ||
        (text.front().text == "host" && head.find('/') != head.npos)) {
      continue;
    }
    if (const RequestSet start = matching({text.front()}, syntax, {head}); !start.empty())
      requests =
          sets_.either(std::move(requests), sets_.both(start, matching(rest, syntax, {tail})));
  }
  return requests;
}

/// `^api\..*/v1` on "$host$uri" is `^api\..*$` on "$host", and `^/v1` on "$uri".
RequestSet Comparer::regex_in_parts(const Text& text, const std::string& pattern) {
  const Text rest(text.begin() + 1, text.end());
  const std::string mark = rest.front().is_variable ? "/" : rest.front().text.substr(0, 1);
  const RegexParts parts(pattern);
  const size_t size = parts.elements.size();
  const size_t cut = std::ranges::find_if(parts.elements,
                                          [&](const std::string& element) {
                                            return element == mark || element == '\\' + mark;
                                          }) -
                     parts.elements.begin();
  if (cut == size || parts.has_alternatives() ||
      (rest.front().is_variable && !is_path(rest.front())))
    throw Untranslatable("a regex over several variables has no plain mark between them");
  caveats_.emplace(cut_regex);
  RequestSet end = matching(rest, Syntax::regex, {parts.flags + '^' + parts.join(cut, size)});
  if (cut == 0) return end;
  return sets_.both(
      matching({text.front()}, Syntax::regex, {parts.flags + parts.join(0, cut) + '$'}), end);
}

RequestSet Comparer::by_method(const Text& text, Syntax syntax, const Patterns& patterns) {
  const auto with_method = [&](const std::string& method) {
    Text known;
    for (const Piece& piece : text)
      append(known, {piece == Piece{true, "request_method"} ? Piece{false, method} : piece});
    return matching(known, syntax, patterns);
  };
  const RequestSet for_others = with_method("QQ");
  std::map<RequestSet, Test> special;
  Test all_special{Field::method};
  for (const std::string& method : methods_to_try(patterns)) {
    const RequestSet requests = with_method(method);
    if (requests == for_others) continue;
    special.try_emplace(requests, Test{Field::method}).first->second.values.push_back(method);
    all_special.values.push_back(method);
  }
  RequestSet all = sets_.minus(for_others, passing(all_special));
  for (const auto& [requests, methods] : special)
    all = sets_.either(std::move(all), sets_.both(requests, passing(methods)));
  return all;
}

/// `^(POST|PUT):/login` on "POST:$uri" is `^/login` on "$uri".
RequestSet Comparer::after_constant(const Text& text, const std::string& pattern) {
  const std::string& constant = text.front().text;
  const Text rest(text.begin() + 1, text.end());
  const Regex::Matches matches = sets_.regex(pattern).starting_with(constant);
  if (matches != Regex::Matches::some)
    return matches == Regex::Matches::all ? every_request() : RequestSet();
  const RegexParts parts(pattern);
  const size_t size = parts.elements.size();
  for (size_t cut = 1; cut <= size && !parts.has_alternatives(); ++cut) {
    const std::string head = parts.flags + parts.join(0, cut);
    const Regex& whole = sets_.regex(head + '$');
    if (!whole.finds(constant) || whole.finds("")) continue;
    const auto is_other_reading = [&](const std::string& form) {
      return form.find(any_text) != form.npos ||
             (form != constant && (form.starts_with(constant) || constant.starts_with(form)));
    };
    if (!whole.is_anchored() || std::ranges::any_of(outlines(head), is_other_reading))
      caveats_.emplace(cut_regex);
    return matching(rest, Syntax::regex, {parts.flags + '^' + parts.join(cut, size)});
  }
  caveats_.emplace(cut_regex);
  return matching(rest, Syntax::regex, {pattern});
}

RequestSet Comparer::before_constant(const Text& text, const std::string& pattern) {
  caveats_.emplace(cut_regex);
  const std::string& constant = text.back().text;
  const RegexParts parts(pattern);
  const size_t size = parts.elements.size();
  for (size_t cut = size; cut-- > 0 && !parts.has_alternatives();) {
    const Regex& tail = sets_.regex(parts.flags + '^' + parts.join(cut, size));
    if (tail.finds(constant) && !tail.finds(""))
      return matching({text.front()}, Syntax::regex, {parts.flags + parts.join(0, cut) + '$'});
  }
  if (pattern.ends_with('$')) return {};
  return matching({text.front()}, Syntax::regex, {pattern});
}

RequestSet Comparer::variable(const std::string& name, Syntax syntax, const Patterns& patterns) {
  if (name == "uri") return field({Field::path}, syntax, patterns);
  if (name == "request_uri") return field({Field::target}, syntax, patterns);
  if (name == "host") return field({Field::host}, syntax, patterns);
  if (name == bearer_token) return bearer(syntax, patterns);
  if (name == "args") return whole_query(syntax, patterns);
  if (name == "remote_addr")
    return clients_spelled(syntax, patterns, site_.meets_ipv6, sets_, caveats_);
  if (const auto test = named_field(name, site_)) return field(*test, syntax, patterns);
  if (name == "remote_user" && syntax == Syntax::literal && patterns == Patterns{""})
    return sets_.minus(every_request(), passing(sends_basic_credentials()));
  throw Untranslatable("Headgate has no match that equals $" + name);
}

RequestSet Comparer::field(const Test& test, Syntax syntax, const Patterns& patterns) {
  Test literals = test;
  Test words{test.field, test.name, Syntax::word};
  Test regexes{test.field, test.name, Syntax::regex};
  for (const std::string& pattern : patterns) {
    if (syntax == Syntax::regex) {
      sets_.budget().spend(200);
      if (const auto obstacle = regex_obstacle(pattern))
        throw Untranslatable("a regex does not run in linear time: " + *obstacle);
      regexes.values.push_back(base::printable(pattern));
      continue;
    }
    if (pattern.size() > max_word_bytes) throw Untranslatable("a value is over 400 bytes long");
    const bool any_case =
        syntax == Syntax::word && test.field != Field::host && has_letter(pattern);
    if (any_case) {
      words.values.push_back(pattern);
    } else if (is_plain_literal(test.field, pattern)) {
      literals.values.push_back(pattern);
    } else {
      regexes.values.push_back('^' + regex_quoted(pattern) + "\\z");
    }
  }
  return sets_.either(sets_.either(passing(literals), passing(words)), passing(regexes));
}

RequestSet Comparer::bearer(Syntax syntax, Patterns patterns) {
  for (std::string& pattern : patterns) {
    if (syntax != Syntax::regex) {
      pattern = (syntax == Syntax::word ? "(?i)^" : "^") + regex_quoted(pattern) + '$';
    }
    const size_t start = pattern.starts_with("(?i)") ? 4 : 0;
    if (pattern.substr(start).starts_with('^')) pattern.insert(start + 1, "(?i:bearer) +");
  }
  return field({Field::header, "authorization"}, Syntax::regex, patterns);
}

RequestSet Comparer::whole_query(Syntax syntax, const Patterns& patterns) {
  const std::string start = "^[^?]*\\?";
  Patterns regexes;
  for (const std::string& pattern : patterns) {
    if (syntax != Syntax::regex) {
      regexes.push_back(pattern.empty() ? "^[^?]*\\??$"
                                        : (syntax == Syntax::word ? "(?i)" : "") + start +
                                              regex_quoted(pattern) + '$');
      continue;
    }
    RegexParts parts(pattern);
    std::string lead = start + ".*";
    if (!parts.has_alternatives() && !parts.elements.empty()) {
      std::string& first = parts.elements.front();
      const bool any_parameter = first == "(^|&)" || first == "(?:^|&)";
      if (first == "^" || any_parameter) {
        lead = start + (any_parameter ? "(?:.*&)?" : "");
        first.clear();
      }
    }
    const std::string rest = parts.join(0, parts.elements.size());
    if (rest.find('^') != rest.npos || sets_.regex(pattern).finds(""))
      caveats_.insert("a regex on $args is searched in the target, where ^ is the path's start");
    regexes.push_back(parts.flags.append(lead).append("(?:").append(rest).append(")"));
  }
  return field({Field::target}, Syntax::regex, regexes);
}

Test sends_basic_credentials() {
  return {Field::header, "authorization", Syntax::regex, {"(?i)^basic +\\S"}};
}

}  // namespace headgate::import
