#include "headgate/http/sent_values.hpp"

#include <cassert>

#include "headgate/http/target.hpp"
#include "text.hpp"

namespace headgate::http {
namespace {

const FieldName cookie_field("cookie");

char take_form_byte(std::string_view& text) {
  const bool is_space = text.front() == '+';
  const char c = take_decoded(text);
  return is_space ? ' ' : c;
}

/// Whether a parameter's name, as sent, is `name` in any letter case.
bool spells(std::string_view sent, std::string_view name, bool& is_exact) {
  is_exact = true;
  for (const char wanted : name) {
    if (sent.empty()) return false;
    const char c = take_form_byte(sent);
    if (base::to_lower(c) != base::to_lower(wanted)) return false;
    is_exact &= c == wanted;
  }
  return sent.empty();
}

}  // namespace

QueryValues::QueryValues(const RequestHead& head, std::string_view name)
    : name_(name), unread_(query(head)) {}

std::optional<SentValue> QueryValues::next() {
  while (!unread_.empty()) {
    std::string_view pair = take_until(unread_, '&');
    const size_t size = pair.size();
    const std::string_view name = take_until(pair, '=');
    if (bool is_exact = false; spells(name, name_, is_exact)) {
      return SentValue{pair, is_exact, name.size() == size};
    }
  }
  return std::nullopt;
}

CookieValues::CookieValues(const RequestHead& head, std::string_view name)
    : lines_(head, cookie_field), name_(name) {}

// nginx also finds a name after a comma, though a value runs on to the semicolon.
std::optional<SentValue> CookieValues::next() {
  for (;;) {
    const bool starts_pair = pair_.empty();
    if (starts_pair) {
      while (line_.empty()) {
        const auto line = lines_.next();
        if (!line) return std::nullopt;
        line_ = *line;
      }
      pair_ = take_until(line_, ';');
    }
    const std::string_view rest = pair_;
    const size_t equals = take_until(pair_, ',').find('=');
    if (equals == rest.npos) continue;
    const std::string_view name = base::trim(rest.substr(0, equals));
    if (!base::equal_ignoring_case(name, name_)) continue;
    // The rest is this cookie's value. Looking into it would make the values' sizes quadratic.
    pair_ = {};
    return SentValue{rest.substr(equals + 1), starts_pair && name == name_};
  }
}

std::string_view ValueName::decode_pair(std::string_view sent, std::span<char> buffer) const {
  const bool is_form = place_ == Place::query;
  if (!is_form) {
    sent = base::trim(sent);
    if (sent.size() >= 2 && sent.front() == '"' && sent.back() == '"') {
      sent = sent.substr(1, sent.size() - 2);
    }
  }
  if (sent.find('%') == sent.npos && !(is_form && sent.find('+') != sent.npos)) return sent;
  assert(buffer.size() >= sent.size());
  size_t size = 0;
  while (!sent.empty()) buffer[size++] = is_form ? take_form_byte(sent) : take_decoded(sent);
  return {buffer.data(), size};
}

}  // namespace headgate::http
