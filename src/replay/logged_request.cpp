#include "logged_request.hpp"

#include <fmt/core.h>
#include <nettle/base64.h>

#include <algorithm>
#include <charconv>

#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"
#include "log_time.hpp"

namespace headgate::replay {
namespace {

/// Zero if it is none.
template <class Number>
Number number_in(std::string_view text) {
  Number number{};
  return std::from_chars(text.begin(), text.end(), number).ptr == text.end() ? number : Number{};
}

size_t place_of_header(std::span<const NamedPart> parts, const std::string& name) {
  return std::ranges::find(parts, NamedPart{NamedPart::Kind::header, name}) - parts.begin();
}

}  // namespace

LoggedRequests::LoggedRequests(const config::Config& config, const Options& options,
                               std::span<const NamedPart> parts)
    : config_(config),
      parts_(parts),
      trusted_(config.trusted_proxies),
      default_host_(options.host.value_or("")),
      default_port_(likeliest_port(config)),
      authorization_(place_of_header(parts, "authorization")),
      basic_user_(std::ranges::find(parts, NamedPart::Kind::basic_user, &NamedPart::kind) -
                  parts.begin()),
      client_header_(place_of_header(parts, config.client_header)),
      parts_seen_(parts.size()) {
  if (!options.host) return;
  const size_t colon = default_host_.rfind(':');
  if (colon != std::string::npos && !default_host_.ends_with(']'))
    default_port_ = number_in<uint16_t>(std::string_view(default_host_).substr(colon + 1));
  if (default_port_ == 0 || default_host_.find_first_of("/ ") != std::string::npos ||
      builder_.start("GET", "/").add_field("Host", default_host_).finish() == nullptr) {
    throw base::BadInput("--host: expected NAME or NAME:PORT, such as www.example.com:443");
  }
}

LoggedRequest LoggedRequests::build(const LogLine& line) {
  values_ = {};
  for (const LogLine::Value& each : line.values) {
    if (each.role < LogField::named) values_[LogFields::index(each.role)] = line.of(each);
  }
  start_request();
  for (const LogLine::Value& each : line.values) {
    if (each.role >= LogField::named)
      add_named(LogFields::index(each.role) - LogFields::index(LogField::named), line.of(each));
  }
  add_credentials();
  add_forwarded(line.peer);
  if (!response_head_.empty()) response_head_.insert(0, "HTTP/1.1 200 OK\r\n").append("\r\n");

  LoggedRequest request{.head = builder_.finish(),
                        .port = number_in<uint16_t>(value(LogField::port)),
                        .status = number_in<uint16_t>(value(LogField::status)),
                        .response_head = response_head_};
  // On the wire a request that came to a terminator's port is seen on its way to the backend.
  const bool is_read =
      config_.decide || std::ranges::binary_search(config_.inspect.http, request.port);
  if (request.port == 0 || !is_read) request.port = default_port_;
  if (request.port != last_port_) contents_.ports.insert(last_port_ = request.port);
  if (!value(LogField::duration).empty()) {
    request.duration = parse_log_duration(value(LogField::duration));
    contents_.fractions |=
        (line.time + request.duration) % std::chrono::seconds(1) != base::Duration();
    contents_.durations = true;
  }
  contents_.hosts |= request.head != nullptr && !request.head->host.empty();
  return request;
}

void LoggedRequests::start_request() {
  std::string_view method = value(LogField::method).empty() ? "GET" : value(LogField::method);
  std::string_view target = value(LogField::target);
  if (const std::string_view line = value(LogField::request); line.starts_with('/')) {
    target = line;
  } else if (!line.empty()) {
    method = line.substr(0, line.find(' '));
    target = line.substr(method.size());
    target = base::trim(target.substr(0, target.rfind(" HTTP/")));
  } else if (target.empty()) {
    // nginx's $uri is decoded, so it may hold what a target may not.
    target_.clear();
    for (const char c : value(LogField::path)) {
      const auto byte = static_cast<uint8_t>(c);
      target_ += byte <= ' ' || byte > '~' ? fmt::format("%{:02X}", byte) : std::string(1, c);
    }
    if (!value(LogField::query).empty() && target_.find('?') == std::string::npos)
      target_.append("?").append(value(LogField::query));
    target = target_;
  } else if (const size_t slash = target.find('/');
             slash != 0 && slash != target.npos && target[slash - 1] != ':') {
    target = target_.assign("http://").append(target);  // As "$host$request_uri" gives it.
  }
  builder_.start(method, target);
  std::string_view host = value(LogField::host);
  if (host.empty() || host == "_") host = default_host_;  // "_" is a catch-all $server_name.
  if (!host.empty()) builder_.add_field("Host", host);
  cookies_.clear();
  response_head_.clear();
  has_authorization_ = has_client_header_ = false;
}

void LoggedRequests::add_named(size_t part, std::string_view text) {
  const auto& [kind, name] = parts_[part];
  if (text.find_first_of("\r\n") != text.npos) return;
  parts_seen_[part] = true;
  has_authorization_ |= part == authorization_;
  has_client_header_ |= part == client_header_;
  if (kind == NamedPart::Kind::response_header) {
    response_head_.append(name).append(": ").append(text).append("\r\n");
  } else if (kind == NamedPart::Kind::cookie || name == "cookie") {
    cookies_.append(cookies_.empty() ? "" : "; ");
    if (kind == NamedPart::Kind::cookie) cookies_.append(name).append("=");
    cookies_.append(text);
  } else {
    builder_.add_field(name, text);
  }
}

void LoggedRequests::add_credentials() {
  if (!cookies_.empty()) builder_.add_field("Cookie", cookies_);
  if (basic_user_ == parts_.size() || has_authorization_ || value(LogField::user).empty()) return;
  const std::string pair = std::string(value(LogField::user)) + ':';
  std::string encoded(BASE64_ENCODE_RAW_LENGTH(pair.size()), '\0');
  base64_encode_raw(encoded.data(), pair.size(), reinterpret_cast<const uint8_t*>(pair.data()));
  builder_.add_field("Authorization", "Basic " + encoded);
  parts_seen_[basic_user_] = true;
}

std::string_view LoggedRequests::forwarded_list(base::Address peer, bool is_trusted) {
  if (!value(LogField::forwarded).empty()) return value(LogField::forwarded);
  const std::string_view trailing = value(LogField::trailing_hop);
  if (trailing.empty() || !ends_in_port(trailing)) return trailing;
  // Azure's gateways write ports into X-Forwarded-For, but so does nginx into $upstream_addr.
  if (!is_trusted) return {};
  upstream_lookalikes_.add(peer);
  return trailing;
}

void LoggedRequests::add_forwarded(base::Address peer) {
  const bool is_trusted = trusted_.contains(peer);
  const std::string_view logged = forwarded_list(peer, is_trusted);
  if (!logged.empty()) builder_.add_field("X-Forwarded-For", logged);
  // Whom the server itself took for the client stands in for a header that the log lacks.
  const bool reads_that_list = client_header_ == parts_.size();
  bool names_client = has_client_header_ || (reads_that_list && !logged.empty());
  const std::string_view stated = value(LogField::stated_client);
  if (!names_client && !stated.empty() && parse_logged_address(stated) != peer) {
    builder_.add_field(config_.client_header, config_.client_header == "forwarded"
                                                  ? fmt::format("for=\"{}\"", stated)
                                                  : std::string(stated));
    names_client = true;
  }
  if (is_trusted && !names_client) silent_proxies_.add(peer);
  if (!is_trusted && names_client &&
      (logged.empty() || parse_logged_address(logged) != peer || logged.find(',') != logged.npos)) {
    untrusted_forwarders_.add(peer);
  }
}

std::vector<std::string> LoggedRequests::notes() const {
  LogContents contents = contents_;
  for (size_t part = 0; part < parts_.size(); ++part) {
    if (parts_seen_[part]) contents.parts.insert(parts_[part]);
  }
  if (untrusted_forwarders_.lines > 0 || !trusted_.empty())
    contents.parts.insert({NamedPart::Kind::header, "x-forwarded-for"});
  std::vector<std::string> notes = notes_on_unmet_needs(config_, contents);
  if (untrusted_forwarders_.lines > 0) {
    notes.push_back(fmt::format(
        "{} of the lines name a forwarded client, but were counted for their peer, which is not in "
        "trusted_proxies; the first is {}",
        untrusted_forwarders_.lines, base::to_string(untrusted_forwarders_.first_peer)));
  }
  if (silent_proxies_.lines > 0) {
    notes.push_back(fmt::format(
        "{} of the lines come from a trusted proxy and do not have its {}, so they were counted "
        "for the proxy; the first is {}; if the log has that header, give --log-format",
        silent_proxies_.lines, config_.client_header, base::to_string(silent_proxies_.first_peer)));
  }
  if (upstream_lookalikes_.lines > 0) {
    notes.push_back(
        fmt::format("{} of the lines have ADDRESS:PORT after the user agent, which was taken for "
                    "X-Forwarded-For; if it is $upstream_addr, give --log-format",
                    upstream_lookalikes_.lines));
  }
  return notes;
}

}  // namespace headgate::replay
