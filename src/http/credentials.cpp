#include "headgate/http/credentials.hpp"

#include <cassert>
#include <optional>

#include "headgate/http/fields.hpp"
#include "headgate/http/target.hpp"
#include "text.hpp"

namespace headgate::http {
namespace {

const FieldName authorization_field("authorization");
const FieldName cookie_field("cookie");

enum class Plus : uint8_t { is_plus, is_space };

std::string_view percent_decoded(std::string_view text, Plus plus, std::span<char> buffer) {
  const bool has_spaces = plus == Plus::is_space && text.find('+') != text.npos;
  if (!has_spaces && text.find('%') == text.npos) return text;
  assert(buffer.size() >= text.size());
  size_t size = 0;
  while (!text.empty()) {
    const bool is_space = has_spaces && text.front() == '+';
    const char c = take_decoded(text);
    buffer[size++] = is_space ? ' ' : c;
  }
  return {buffer.data(), size};
}

/// Picks among named values. A looser match never hides an exact one, or a client could add a
/// decoy that its backend ignores and get a fresh bucket with each.
class NamedValue {
 public:
  explicit NamedValue(std::string_view name) : name_(name) {}

  void offer(std::string_view name, std::string_view value) {
    if (name == name_) take(Fit::exact, value);
    offer_loosely(name, value);
  }
  void offer_loosely(std::string_view name, std::string_view value) {
    if (base::equal_ignoring_case(name, name_)) take(Fit::loose, value);
  }

  [[nodiscard]] bool settled() const { return fit_ == Fit::exact; }
  [[nodiscard]] std::string_view value() const { return value_; }

 private:
  enum class Fit : uint8_t { none, loose, exact };

  void take(Fit fit, std::string_view value) {
    if (fit <= fit_) return;
    fit_ = fit;
    value_ = value;
  }

  std::string_view name_;
  std::string_view value_;
  Fit fit_ = Fit::none;
};

void offer_cookie(std::string_view pair, NamedValue& wanted) {
  const size_t equals = pair.find('=');
  if (equals == pair.npos) return;
  wanted.offer(base::trim(pair.substr(0, equals)), pair.substr(equals + 1));

  // nginx also finds a name after a comma, though a value runs on to the semicolon.
  const char* end = pair.data() + pair.size();
  for (take_until(pair, ','); !pair.empty();) {
    const std::string_view part = take_until(pair, ',');
    if (const size_t at = part.find('='); at != part.npos) {
      wanted.offer_loosely(base::trim(part.substr(0, at)), {part.data() + at + 1, end});
    }
  }
}

}  // namespace

std::string_view bearer_token(const RequestHead& head) {
  const std::string_view value = find_field(head, authorization_field);
  if (value.size() <= 6 || !starts_as(value, "bearer") || !is_blank(value[6])) return {};
  return base::trim(value.substr(6));
}

std::string_view cookie(const RequestHead& head, std::string_view name, std::span<char> buffer) {
  NamedValue wanted(name);
  FieldValues lines(head, cookie_field);
  while (auto pairs = lines.next()) {
    while (!pairs->empty() && !wanted.settled()) offer_cookie(take_until(*pairs, ';'), wanted);
    if (wanted.settled()) break;
  }
  std::string_view value = base::trim(wanted.value());
  if (value.size() >= 2 && value.front() == '"' && value.back() == '"') {
    value = value.substr(1, value.size() - 2);
  }
  return percent_decoded(value, Plus::is_plus, buffer);
}

std::string_view query_parameter(const RequestHead& head, std::string_view name,
                                 std::span<char> buffer) {
  NamedValue wanted(name);
  for (std::string_view pairs = query(head); !pairs.empty() && !wanted.settled();) {
    const std::string_view pair = take_until(pairs, '&');
    if (const size_t equals = pair.find('='); equals != pair.npos) {
      wanted.offer(percent_decoded(pair.substr(0, equals), Plus::is_space, buffer),
                   pair.substr(equals + 1));
    }
  }
  return percent_decoded(wanted.value(), Plus::is_space, buffer);
}

}  // namespace headgate::http
