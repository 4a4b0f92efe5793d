#include "log_format.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"

namespace headgate::replay {
namespace {

constexpr size_t not_found = std::string_view::npos;
constexpr size_t max_description_bytes = 4096;
constexpr size_t min_time_bytes = 10;  // Seconds since the epoch.
constexpr size_t max_time_bytes = 64;
/// A value may hold the text that follows it, so a variable can have several ends. This bounds how
/// many wrong ones a line is given, which keeps the time linear.
constexpr unsigned max_wrong_ends = 64;

bool is_name_byte(char c) {
  return c == '_' || base::is_digit(c) || (base::to_lower(c) >= 'a' && base::to_lower(c) <= 'z');
}

/// A status or a port.
bool is_number(std::string_view text) {
  return !text.empty() && text.size() <= 5 && std::ranges::all_of(text, base::is_digit);
}

/// As text.find(), which calls memcmp even for the one or two bytes that part most fields.
size_t find_literal(std::string_view text, std::string_view literal, size_t from) {
  for (size_t at = text.find(literal.front(), from); at != not_found;
       at = text.find(literal.front(), at + 1)) {
    size_t same = 1;
    while (same < literal.size() && at + same < text.size() && text[at + same] == literal[same])
      ++same;
    if (same == literal.size()) return at;
  }
  return not_found;
}

bool is_escaped(std::string_view text, size_t at) {
  return at > 0 && text[at - 1] == '\\' && (at - text.find_last_not_of('\\', at - 1)) % 2 == 0;
}

[[noreturn]] void refuse_description(std::string_view cause) {
  throw base::BadInput(fmt::format(
      R"(--log-format: {}; give nginx's log_format as one string in single quotes, such as )"
      R"('$remote_addr [$time_local] "$request" $status')",
      cause));
}

/// Takes "$name" or "${name}" from the start of `rest`.
std::string_view take_name(std::string_view& rest) {
  const bool braced = rest.starts_with("${");
  rest.remove_prefix(braced ? 2 : 1);
  const std::string_view name(rest.begin(), std::ranges::find_if_not(rest, is_name_byte));
  rest.remove_prefix(name.size());
  if (name.empty() || (braced && !rest.starts_with('}'))) refuse_description("a $ names nothing");
  rest.remove_prefix(braced ? 1 : 0);
  return name;
}

std::string_view without_brackets(std::string_view text) {
  const size_t kind = text.size() < 2 ? not_found : std::string_view("\"[(").find(text.front());
  if (kind == not_found || text.back() != "\"])"[kind]) return text;
  return base::trim(text.substr(1, text.size() - 2));
}

/// The left of a forwarded list is the client's own to write, so only its end is looked at.
bool is_address_list(std::string_view text) {
  if (text == "-") return true;
  const std::string_view first = base::trim(text.substr(0, text.find(',')));
  return first.find(' ') == not_found && parse_logged_address(last_entry(text)).has_value();
}

bool holds_address(std::string_view text) {
  if (text.size() < 4) return false;
  for (size_t at = 0; at < text.size();) {
    const size_t end = std::min(text.find_first_of(" ,\"[]()", at), text.size());
    if (end - at > 1 && parse_logged_address(text.substr(at, end - at))) return true;
    at = end + 1;
  }
  return false;
}

/// The size of the quoted text, or else of the list with commas, that starts `text`.
size_t list_size(std::string_view text) {
  if (text.starts_with('"')) return text.find('"', 1) + 1;
  size_t end = text.find(' ');
  while (end != not_found && end > 0 && text[end - 1] == ',') end = text.find(' ', end + 1);
  return std::min(end, text.size());
}

std::string_view cause_of_misfit(LogField role) {
  switch (role) {
    case LogField::time: return "it has no time where the format has one";
    case LogField::peer:
    case LogField::stated_client:
    case LogField::forwarded: return "it has no IP address where the format has one";
    case LogField::request: return "it has no whole \"request\" where the format has one";
    case LogField::status: return "it has no status where the format has one";
    default: return "it does not fit the format";
  }
}

}  // namespace

LogFormat::LogFormat(std::string_view description, std::span<const NamedPart> parts) {
  if (description.size() > max_description_bytes)
    refuse_description(fmt::format("longer than the limit of {} bytes", max_description_bytes));
  bool is_optional = false;
  for (std::string_view rest = base::trim(description); !rest.empty();) {
    if (!rest.starts_with('$')) {
      // As in nginx's files, \t is a tab and \" a quote.
      const std::string_view literal = rest.substr(0, rest.find('$'));
      append_unescaped(literal, variables_.empty() ? lead_ : variables_.back().after);
      rest.remove_prefix(literal.size());
    } else if (const std::string_view name = take_name(rest); name == "_optional") {
      is_optional = true;
    } else {
      add_variable(base::to_lower(name), parts, is_optional);
    }
  }
  check_variables();
}

void LogFormat::add_variable(std::string_view name, std::span<const NamedPart> parts,
                             bool is_optional) {
  Variable variable{.meaning = meaning_of(name, parts), .is_optional = is_optional};
  switch (variable.meaning.role) {
    case LogField::time: variable.shape = Shape::time; break;
    case LogField::peer: variable.shape = Shape::address; break;
    case LogField::host: variable.shape = Shape::host; break;
    case LogField::status:
    case LogField::port: variable.shape = Shape::number; break;
    default: break;
  }
  if (name == "_") variable = {{}, Shape::word};
  if (name == "_user") variable = {{LogField::user}, Shape::user};
  if (name == "_hop") variable = {{LogField::forwarded}, Shape::hop};
  if (name == "_trailing") variable = {{LogField::trailing_hop}, Shape::hop};
  if (name == "_portless") variable = {{LogField::trailing_hop}, Shape::portless};
  variable.is_optional = is_optional;

  Variable* last = variables_.empty() ? nullptr : &variables_.back();
  variable.is_quoted = (last != nullptr ? last->after : lead_).ends_with('"');
  if (last != nullptr && last->shape == Shape::address && last->after == ":" &&
      name == "remote_port") {
    last->shape = Shape::address_and_port;
    last->after.clear();
    return;
  }
  if (last != nullptr && last->after.empty()) {
    const LogField before = last->meaning.role;
    const LogField role = variable.meaning.role;
    if (before == LogField::path && name == "is_args")
      last->meaning = {LogField::target, UINT8_MAX};
    const bool continues_target =
        name == "is_args" || (before == LogField::target && role == LogField::query);
    if (continues_target || (before == LogField::ignored && role == LogField::ignored)) return;
    if (role != LogField::target && role != LogField::path)
      refuse_description(fmt::format("nothing parts ${} from the variable before it", name));
    last->before_path = true;
  }
  variables_.push_back(variable);
}

void LogFormat::check_variables() {
  const auto has = [&](LogField role) {
    return std::ranges::any_of(variables_,
                               [&](const Variable& each) { return each.meaning.role == role; });
  };
  if (variables_.empty()) refuse_description("it has no $variable");
  if (!has(LogField::time)) refuse_description("it has no $time_local, $time_iso8601 or $msec");
  if (!has(LogField::peer) && !has(LogField::forwarded) && !has(LogField::stated_client))
    refuse_description("it has no $remote_addr");
  if (!has(LogField::request) && !has(LogField::target) && !has(LogField::path))
    refuse_description("it has no $request, $request_uri or $uri");
  const auto time = std::ranges::min_element(variables_, {}, [](const Variable& each) {
    return std::pair(each.meaning.role != LogField::time, each.meaning.rank);
  });
  const std::string& before = time == variables_.begin() ? lead_ : std::prev(time)->after;
  has_bracketed_time_ = before.ends_with('[') && time->after.starts_with(']');
}

std::optional<base::Duration> LogFormat::glance_at_time(std::string_view line) {
  std::optional<base::Duration> earliest;
  if (!has_bracketed_time_) return earliest;
  for (size_t open = line.find('['); open != not_found; open = line.find('[', open + 1)) {
    const std::string_view inside = line.substr(open + 1, max_time_bytes);
    const size_t close = inside.find(']');
    if (close == not_found || close < min_time_bytes) continue;
    const std::optional<base::Duration> time = times_.parse(inside.substr(0, close));
    if (time && (!earliest || time < earliest)) earliest = time;
  }
  return earliest;
}

std::string_view LogFormat::read(std::string_view line, LogFields& fields) {
  fields.clear();
  fields.is_escaped = true;
  fields_ = &fields;
  furthest_ = 0;
  tries_left_ = max_wrong_ends;
  if (line.starts_with(lead_) && read_from(0, line.substr(lead_.size()))) return {};
  return cause_of_misfit(variables_[furthest_].meaning.role);
}

/// Values are stored on the way back, when the whole line is known to fit.
[[gnu::flatten]] bool LogFormat::read_from(size_t index, std::string_view rest) {
  if (index == variables_.size()) return true;
  const Variable& variable = variables_[index];
  if (variable.is_optional) {
    read_optional(index, rest);
    return true;
  }
  furthest_ = std::max(furthest_, index);
  const bool is_last = index + 1 == variables_.size() || variables_[index + 1].is_optional;
  const bool may_hold_its_end = variable.shape == Shape::text || variable.shape == Shape::user ||
                                variable.shape == Shape::hop || variable.shape == Shape::time;
  std::string_view after = variable.before_path ? "/" : std::string_view(variable.after);
  if (after.empty() && variable.shape != Shape::text) after = " ";  // More fields may follow.

  for (size_t from = 0; from <= rest.size();) {
    size_t end = after.empty() ? not_found : find_literal(rest, after, from);
    if (end == not_found && (!is_last || variable.is_quoted)) return false;
    end = std::min(end, rest.size());
    from = end + 1;
    if (variable.is_quoted && is_escaped(rest, end)) continue;
    if (variable.shape == Shape::time && starts_with_zone(rest.substr(end))) continue;

    std::string_view value = rest.substr(0, end);
    const size_t next = std::min(end + (variable.before_path ? 0 : after.size()), rest.size());
    if (fits(variable, value)) {
      const bool is_time = variable.shape == Shape::time;
      const std::optional<base::Duration> time = is_time ? times_.parse(value) : std::nullopt;
      if (is_time == time.has_value() && read_from(index + 1, rest.substr(next))) {
        if (fields_->set(variable.meaning, value) && is_time) fields_->time = time;
        return true;
      }
    }
    if (!may_hold_its_end || tries_left_ == 0) return false;
    --tries_left_;
  }
  return false;
}

/// Optional variables are words or lists of addresses, or stand in quotes.
void LogFormat::read_optional(size_t index, std::string_view rest) {
  for (; index < variables_.size(); ++index) {
    const Variable& variable = variables_[index];
    size_t end = variable.meaning.role == LogField::trailing_hop
                     ? list_size(rest)
                     : rest.find(variable.is_quoted ? '"' : ' ');
    // With escaping turned off, a quote inside a field is told by what follows it.
    while (variable.is_quoted && end != not_found &&
           (is_escaped(rest, end) || (end + 1 < rest.size() && rest[end + 1] != ' '))) {
      end = rest.find('"', end + 1);
    }
    if (end == not_found) return;
    std::string_view value = rest.substr(0, end);
    const bool is_upstream = !variable.is_quoted && !value.starts_with('"') && ends_in_port(value);
    if (!is_upstream && fits(variable, value)) fields_->set(variable.meaning, value);
    rest.remove_prefix(end);
    if (!rest.starts_with(variable.after)) return;
    rest.remove_prefix(variable.after.size());
  }
}

/// May narrow the value to the part that counts.
bool LogFormat::fits(const Variable& variable, std::string_view& value) {
  switch (variable.shape) {
    case Shape::text:
    case Shape::time: return true;
    case Shape::word: return variable.is_quoted || value.find(' ') == not_found;
    case Shape::user:
      if (holds_address(value)) return false;
      value.remove_prefix(std::min(value.find(' '), value.size()));  // The ident.
      value = base::trim(value);
      return true;
    case Shape::address_and_port:
      if (!is_number(value.substr(value.rfind(':') + 1))) return false;
      value = value.substr(0, value.rfind(':'));
      [[fallthrough]];
    case Shape::address: {
      const size_t colon = value.find(':');
      const bool has_port = colon != not_found && value.find('.') < value.rfind(':');
      const std::optional<base::Address> address = parse_logged_address(value);
      // $remote_addr comes before $realip_remote_addr, wherever it stands.
      if (address && (!fields_->peer || variable.meaning.rank == 0)) fields_->peer = address;
      return address && !has_port;
    }
    case Shape::portless:
      if (ends_in_port(value)) return false;
      [[fallthrough]];
    case Shape::hop: value = without_brackets(value); return is_address_list(value);
    case Shape::host:
      if (value.starts_with('"')) value = without_brackets(value);
      return value.find_first_of(" ,") == not_found;
    case Shape::number: return value == "-" || value == "-1" || is_number(value);
  }
  return false;
}

}  // namespace headgate::replay
