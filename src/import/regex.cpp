#include "regex.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <cctype>

#include "budget.hpp"
#include "headgate/base/ascii.hpp"
#include "headgate/config/bounds.hpp"
#include "headgate/config/pattern.hpp"

namespace headgate::import {
namespace {

constexpr size_t max_outlines = 64;
constexpr uint32_t max_backtracking = 10'000;

PCRE2_SPTR pcre_text(std::string_view text) {
  return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data());
}

size_t past_class(std::string_view text, size_t at) {
  at += text.substr(at).starts_with("[^") ? 3 : 2;  // A "]" that comes first is a member.
  if (at <= text.size() && text[at - 1] == '\\') ++at;
  for (; at < text.size() && text[at] != ']'; ++at) {
    if (text.substr(at).starts_with("[:")) at = std::min(text.find(']', at), text.size());
    if (at < text.size() && text[at] == '\\') ++at;
  }
  return at + 1;
}

/// The size of the character, escape, class or group at the start, without its quantifier.
size_t atom_size(std::string_view text) {
  size_t at = 0;
  int depth = 0;
  do {
    if (text[at] == '[') {
      at = past_class(text, at);
    } else if (text[at] == '\\') {
      at += text.substr(at).starts_with("\\x") ? 4 : 2;
    } else {
      depth += text[at] == '(' ? 1 : text[at] == ')' ? -1 : 0;
      ++at;
    }
  } while (depth > 0 && at < text.size());
  return std::min(at, text.size());
}

std::vector<std::string> element_outlines(std::string_view element) {
  const std::string_view atom = element.substr(0, atom_size(element));
  const std::string_view quantifier = element.substr(atom.size());
  std::vector<std::string> forms{{any_text}};
  if (!quantifier.empty() && quantifier != "?") return forms;
  const auto last = static_cast<unsigned char>(atom.back());
  if (atom == "^" || atom == "$" || atom.starts_with("(?!")) {
    forms = {""};
  } else if (atom.starts_with('(') && atom.ends_with(')')) {
    std::string_view inner = atom.substr(1, atom.size() - 2);
    if (inner.starts_with('?')) inner.remove_prefix(inner.find_first_of(":>") + 1);
    if (!inner.starts_with('?')) forms = outlines(inner);
  } else if (atom.size() == 1 ? last != '.' : atom.size() == 2 && std::isalnum(last) == 0) {
    forms = {{atom.back()}};
  }
  if (quantifier == "?") forms.emplace_back();
  return forms;
}

bool is_literal_element(const std::string& element) {
  const std::vector<std::string> forms = element_outlines(element);
  return forms.size() == 1 && forms[0].size() == 1 && forms[0][0] != any_text &&
         element.size() <= 2;
}

/// Spells out a look-ahead for plain text at a pattern's end: `/(?!ab)` is
/// `/(?:\z|[^a]|a(?:\z|[^b]))`.
std::string with_last_look_ahead_spelled_out(const std::string& pattern) {
  RegexParts parts(pattern);
  std::vector<std::string>& elements = parts.elements;
  if (!elements.empty() && elements.back() == ".*") elements.pop_back();
  if (elements.empty() || !elements.back().starts_with("(?!") || !elements.back().ends_with(')'))
    return pattern;
  const RegexParts unwanted(elements.back().substr(3, elements.back().size() - 4));
  if (!unwanted.flags.empty() || unwanted.elements.empty() || unwanted.has_alternatives() ||
      !std::ranges::all_of(unwanted.elements, is_literal_element)) {
    return pattern;
  }
  std::string spelled = parts.flags + parts.join(0, elements.size() - 1);
  for (const std::string& letter : unwanted.elements) {
    spelled.append("(?:\\z|[^").append(letter).append("]");
    if (&letter != &unwanted.elements.back()) spelled.append("|").append(letter);
  }
  return spelled.append(unwanted.elements.size(), ')');
}

}  // namespace

Regex::Regex(const std::string& pattern) {
  int error = 0;
  PCRE2_SIZE offset = 0;
  code_.reset(
      pcre2_compile(pcre_text(pattern), pattern.size(), PCRE2_NEVER_UTF, &error, &offset, nullptr),
      pcre2_code_free);
}

int Regex::run(std::string_view text, uint32_t options) const {
  if (!code_) return PCRE2_ERROR_NOMATCH;
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> data(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  const std::unique_ptr<pcre2_match_context, decltype(&pcre2_match_context_free)> context(
      pcre2_match_context_create(nullptr), pcre2_match_context_free);
  pcre2_set_match_limit(context.get(), max_backtracking);
  const int result =
      pcre2_match(code_.get(), pcre_text(text), text.size(), 0, options, data.get(), context.get());
  if (result < PCRE2_ERROR_PARTIAL) throw OverBudget();
  return result;
}

bool Regex::finds(std::string_view text) const { return run(text, 0) >= 0; }

// A hard partial match stops as soon as the end of the text is looked at. So a whole match, or a
// failure of an anchored pattern, holds whatever follows.
Regex::Matches Regex::starting_with(std::string_view prefix) const {
  if (prefix.empty()) return Matches::some;
  const int result = run(prefix, PCRE2_PARTIAL_HARD);
  if (result >= 0) return Matches::all;
  return result == PCRE2_ERROR_NOMATCH && is_anchored() ? Matches::none : Matches::some;
}

bool Regex::is_anchored() const {
  uint32_t options = 0;
  if (code_) pcre2_pattern_info(code_.get(), PCRE2_INFO_ALLOPTIONS, &options);
  return (options & PCRE2_ANCHORED) != 0;
}

bool Regex::has_group(const std::string& name) const {
  return code_ && pcre2_substring_number_from_name(code_.get(), pcre_text(name)) > 0;
}

RegexParts::RegexParts(std::string_view pattern) {
  if (pattern.starts_with("(?i)")) flags = "(?i)";
  pattern.remove_prefix(flags.size());
  while (!pattern.empty()) {
    size_t size = atom_size(pattern);
    if (pattern.substr(size).starts_with('{'))
      size = std::min(pattern.find('}', size), pattern.size() - 1) + 1;
    size = std::min(pattern.find_first_not_of("*+?", size), pattern.size());
    elements.emplace_back(pattern.substr(0, size));
    pattern.remove_prefix(size);
  }
}

std::string RegexParts::join(size_t from, size_t to) const {
  std::string text;
  for (size_t i = from; i < to; ++i) text += elements[i];
  return text;
}

bool RegexParts::has_alternatives() const { return std::ranges::count(elements, "|") > 0; }

std::vector<std::string> outlines(std::string_view pattern) {
  if (pattern.size() > config::max_pattern_bytes) return {{any_text}};
  std::vector<std::string> all;
  std::vector<std::string> branch{""};
  for (const std::string& element : RegexParts(pattern).elements) {
    if (element == "|") {
      all.insert(all.end(), branch.begin(), branch.end());
      branch = {""};
      continue;
    }
    std::vector<std::string> forms = element_outlines(element);
    if (forms.size() * branch.size() > max_outlines) forms = {{any_text}};
    std::vector<std::string> longer;
    for (const std::string& start : branch) {
      for (const std::string& form : forms) longer.push_back(start + form);
    }
    branch = std::move(longer);
  }
  all.insert(all.end(), branch.begin(), branch.end());
  return all;
}

std::string regex_quoted(std::string_view text) {
  std::string quoted;
  for (const char c : text) {
    if (std::string_view("\\^$.|?*+()[]{}").find(c) != std::string_view::npos) quoted += '\\';
    quoted += c;
  }
  return base::printable(quoted);
}

LinearRegex without_look_ahead(const std::string& pattern) {
  const RegexParts parts(pattern);
  if (parts.elements.empty() || parts.elements.front() != "^" || parts.has_alternatives())
    return {with_last_look_ahead_spelled_out(pattern)};
  LinearRegex linear{parts.flags};
  bool is_fixed = true;
  for (const std::string& element : parts.elements) {
    if (is_fixed && element.starts_with("(?!") && element.ends_with(')')) {
      linear.unwanted.push_back(linear.wanted + "(?:" + element.substr(3));
      continue;
    }
    const std::vector<std::string> forms = element_outlines(element);
    is_fixed &= forms.size() == 1 && forms.front().find(any_text) == std::string::npos;
    linear.wanted += element;
  }
  linear.wanted = with_last_look_ahead_spelled_out(linear.wanted);
  return linear;
}

std::optional<std::string> regex_obstacle(const std::string& pattern) {
  if (pattern.empty()) return "It is empty";
  if (pattern.size() > config::max_pattern_bytes) return config::regex_fault(pattern);
  LinearRegex linear = without_look_ahead(base::printable(pattern));
  linear.unwanted.push_back(linear.wanted);
  for (const std::string& part : linear.unwanted) {
    if (auto fault = config::regex_fault(part)) return fault;
  }
  return std::nullopt;
}

}  // namespace headgate::import
