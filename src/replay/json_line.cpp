#include "json_line.hpp"

#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cstring>
#include <deque>
#include <string>
#include <vector>

#include "headgate/base/ascii.hpp"
#include "json_repair.hpp"
#include "log_time.hpp"

namespace headgate::replay {

/// A key that has been met, and those of the object under it in the order that they came.
struct JsonKey {
  std::string name;
  std::string quoted;                      ///< With its colon, as it stands in a line.
  std::string path;                        ///< What a key under it is prefixed with.
  std::optional<NamedPart::Kind> headers;  ///< Set if the keys under it are names of headers.
  FieldBinding meaning;
  std::vector<JsonKey> children;
};

namespace {

/// Clients choose the names of headers, so only so many keys are remembered.
constexpr size_t max_keys_of_object = 256;
constexpr size_t max_known_keys = 4096;
constexpr size_t max_key_bytes = 128;
constexpr size_t max_json_depth = 16;

JsonKey describe_key(const JsonKey& parent, std::string_view name,
                     std::span<const NamedPart> parts) {
  JsonKey key{std::string(name), fmt::format("\"{}\":", name)};
  if (parent.headers) {
    key.meaning = meaning_of_header(name, *parent.headers, parts);
    key.path = "?";
    return key;
  }
  key.meaning = meaning_of(parent.path + key.name, parts);
  // Caddy's "uri" is the target as it was sent, unlike nginx's.
  const std::string lower = base::to_lower(name);
  if (parent.name == "request" && lower == "uri") key.meaning = {LogField::target};
  constexpr std::array<std::string_view, 9> mere_groups{
      "request", "req", "http", "httprequest", "nginx", "access", "fields", "@fields", "network"};
  key.path = parent.path + (std::ranges::count(mere_groups, lower) > 0 ? "" : lower);
  if (lower.ends_with("headers")) {
    key.headers =
        key.path.starts_with("res") ? NamedPart::Kind::response_header : NamedPart::Kind::header;
  }
  return key;
}

}  // namespace

class JsonLineReader::Parser {
 public:
  explicit Parser(std::span<const NamedPart> parts) : parts_(parts) {
    if (dom_.allocate(0, max_json_depth) != simdjson::SUCCESS) throw std::bad_alloc();
  }

  std::string_view read(std::string_view line, LogFields& fields) {
    simdjson::dom::object object;
    if (!parse(line, object)) return "it is not a whole JSON object";
    fields.clear();
    fields.is_escaped = false;
    texts_used_ = 0;
    has_sample_ = false;
    read_object(object, root_, fields);
    // Caddy's error log repeats the request that its access log has too.
    if (const std::string_view logger = fields[LogField::logger];
        logger.starts_with("http.") && !logger.starts_with("http.log.access")) {
      return "it is not from Caddy's access log";
    }
    // Some formats put X-Forwarded-For under the peer's name.
    const std::string_view peer = fields[LogField::peer];
    fields.peer = parse_logged_address(last_entry(peer));
    if (peer.find(',') != peer.npos) fields.set({LogField::forwarded, UINT8_MAX}, peer);
    fields.time = times_.parse(fields[LogField::time]);
    if (!fields.time) return "it has no time under a usual key, such as \"time\" or \"ts\"";
    if (fields[LogField::request].empty() && fields[LogField::target].empty() &&
        fields[LogField::path].empty()) {
      return "it has no request under a usual key, such as \"request\" or \"request_uri\"";
    }
    if (!fields.peer && !fields[LogField::peer].empty()) return "its peer is no IP address";
    if (const std::string_view start = line.substr(0, line.find(':')); start != line_start_)
      line_start_ = start;
    has_sample_ = line.data() != wrapped_.data();  // A wrapper has a time of its own.
    return {};
  }

  std::optional<base::Duration> glance_at_time(std::string_view line) {
    if (!has_sample_ || !line.starts_with(line_start_)) return std::nullopt;
    const void* key = ::memmem(line.data(), line.size(), time_key_.data(), time_key_.size());
    if (key == nullptr) return std::nullopt;
    line = base::trim(line.substr(static_cast<const char*>(key) - line.data() + time_key_.size()));
    if (line.starts_with('"')) return times_.parse(line.substr(1, line.find('"', 1) - 1));
    // read() takes a number through a double, which can round it down by a fraction of this.
    const auto time = times_.parse(
        {line.begin(), std::ranges::find_if(line, [](char c) { return c == ',' || c == '}'; })});
    return time ? std::optional(*time - std::chrono::microseconds(1)) : std::nullopt;
  }

  std::optional<std::string_view> wrapped_line(std::string_view line) {
    simdjson::dom::object object;
    if (!parse(line, object)) return std::nullopt;
    for (const char* key : {"log", "MESSAGE", "message"}) {
      std::string_view inner;
      if (object[key].get(inner) != simdjson::SUCCESS) continue;
      wrapped_ = inner.substr(0, inner.find_last_not_of("\r\n") + 1);
      return wrapped_;
    }
    return std::nullopt;
  }

 private:
  bool parse(std::string_view line, simdjson::dom::object& object) {
    return line.starts_with('{') &&
           (parse_strictly(line, object) || parse_strictly(repair_nginx_json(line), object));
  }

  bool parse_strictly(std::string_view line, simdjson::dom::object& object) {
    padded_.assign(line).append(simdjson::SIMDJSON_PADDING, ' ');
    return dom_.parse(padded_.data(), line.size(), false).get(object) == simdjson::SUCCESS;
  }

  void read_object(simdjson::dom::object object, JsonKey& parent, LogFields& fields) {
    std::vector<JsonKey>& known = parent.children;
    size_t next = 0;  // Lines mostly have the same keys in the same order.
    for (const auto& [name, value] : object) {
      if (next >= known.size() || known[next].name != name)
        next = std::ranges::find(known, name, &JsonKey::name) - known.begin();
      if (next == known.size()) {
        if (name.size() > max_key_bytes) continue;
        JsonKey key = describe_key(parent, name, parts_);
        if (known.size() == max_keys_of_object || keys_ == max_known_keys) {
          read_value(value, key, fields);
          continue;
        }
        known.push_back(std::move(key));
        ++keys_;
      }
      read_value(value, known[next++], fields);
    }
  }

  void read_value(simdjson::dom::element value, JsonKey& key, LogFields& fields) {
    if (value.is_object()) {
      read_object(value.get_object().value_unsafe(), key, fields);
    } else if (key.meaning.role != LogField::ignored) {
      const std::string_view text = text_of(value, key.meaning.role);
      if (text == "REDACTED") return;  // As Caddy and Traefik hide secrets.
      if (fields.set(key.meaning, text) && key.meaning.role == LogField::time &&
          time_key_ != key.quoted)
        time_key_ = key.quoted;
    }
  }

  std::string_view text_of(simdjson::dom::element value, LogField role) {
    using Type = simdjson::dom::element_type;
    switch (value.type()) {
      case Type::STRING: return value.get_string().value_unsafe();
      case Type::INT64: return number_text(value.get_int64().value_unsafe());
      case Type::DOUBLE:
        return number_text(value.get_double().value_unsafe(), std::chars_format::fixed);
      case Type::ARRAY: break;
      default: return {};
    }
    // A header's lines. Those of X-Forwarded-For are one list; of any other, the first counts.
    std::string& joined = new_text();
    const simdjson::dom::array lines = value.get_array().value_unsafe();
    for (const simdjson::dom::element line : lines) {
      if (!line.is_string() || (!joined.empty() && role != LogField::forwarded)) break;
      joined.append(joined.empty() ? "" : ", ").append(line.get_string().value_unsafe());
    }
    return joined;
  }

  /// Empty for a number too long to be a time or anything else that a log holds.
  template <class... Number>
  std::string_view number_text(Number... number) {
    std::array<char, 32> digits{};
    const auto [end, error] = std::to_chars(digits.begin(), digits.end(), number...);
    return error == std::errc()
               ? std::string_view(new_text().append(digits.data(), end - digits.data()))
               : "";
  }

  std::string& new_text() {
    if (texts_used_ == texts_.size()) texts_.emplace_back();
    std::string& text = texts_[texts_used_++];
    text.clear();
    return text;
  }

  std::span<const NamedPart> parts_;
  simdjson::dom::parser dom_;
  std::string padded_;
  std::string wrapped_;
  JsonKey root_;
  size_t keys_ = 0;
  std::deque<std::string> texts_;  // For values that the line does not hold as text.
  size_t texts_used_ = 0;
  LogTimeParser times_;
  // Of the last line that was parsed, if it was readable.
  bool has_sample_ = false;
  std::string line_start_;
  std::string time_key_;
};

JsonLineReader::JsonLineReader(std::span<const NamedPart> parts)
    : parser_(std::make_unique<Parser>(parts)) {}

JsonLineReader::~JsonLineReader() = default;

std::string_view JsonLineReader::read(std::string_view line, LogFields& fields) {
  return parser_->read(line, fields);
}

std::optional<base::Duration> JsonLineReader::glance_at_time(std::string_view line) {
  return parser_->glance_at_time(line);
}

std::optional<std::string_view> JsonLineReader::wrapped_line(std::string_view line) {
  return parser_->wrapped_line(line);
}

}  // namespace headgate::replay
