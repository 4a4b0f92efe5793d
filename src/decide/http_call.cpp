#include "http_call.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <utility>

#include "headgate/base/ascii.hpp"
#include "headgate/http/fields.hpp"

namespace headgate::decide {
namespace {

constexpr std::string_view envoy_prefix = "/envoy";

std::optional<uint16_t> parse_port_or_status(std::string_view text) {
  uint16_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return number;
}

/// An entry of X-Forwarded-For, which may have brackets, a zone or a port.
std::optional<base::Address> parse_hop(std::string_view text) {
  if (text.starts_with('[')) {
    text = text.substr(1, text.find(']') - 1);
  } else if (const size_t colon = text.find(':'); colon == text.rfind(':')) {
    text = text.substr(0, colon);
  }
  return base::parse_address(text.substr(0, text.find('%')));
}

/// The headers with which a terminator describes a request.
struct Forwarded {
  std::optional<std::string_view> method, host, uri, port, proto;
  std::string_view hops;  // Of all X-Forwarded-For lines, the last one's value.
  bool is_repeated = false;
};

struct ForwardingNames {
  http::FieldName call_host{"host"}, hops{"x-forwarded-for"}, proto{"x-forwarded-proto"};
  http::FieldName method{"x-forwarded-method"}, host{"x-forwarded-host"};
  http::FieldName uri{"x-forwarded-uri"}, port{"x-forwarded-port"};
};

/// Appends the request's own header lines to `lines`. Envoy describes a request by repeating it, so
/// there only the client and the scheme are the terminator's word.
Forwarded sort_fields(const http::RequestHead& head, bool is_envoy, std::string& lines) {
  static const ForwardingNames names;
  Forwarded forwarded;
  const http::FieldIndex& index = head.fields;
  for (std::string_view rest(index.base + index.starts[0], index.base + index.end);
       !rest.empty();) {
    const std::string_view line = take_line(rest);
    const auto value_of = [&](const http::FieldName& name) {
      return http::field_value(line, name.text().size());
    };
    const auto takes = [&](const http::FieldName& name, std::optional<std::string_view>& value) {
      if (!name.names(line)) return false;
      forwarded.is_repeated |= value.has_value();
      value = value_of(name);
      return true;
    };
    if (names.hops.names(line)) {
      // The lines before the last name earlier hops, which count only behind `trusted_proxies`.
      if (!forwarded.hops.empty()) {
        lines.append("X-Forwarded-For: ").append(forwarded.hops) += "\r\n";
      }
      forwarded.hops = value_of(names.hops);
      continue;
    }
    if (!is_envoy && (names.call_host.names(line) || takes(names.method, forwarded.method) ||
                      takes(names.host, forwarded.host) || takes(names.uri, forwarded.uri) ||
                      takes(names.port, forwarded.port))) {
      continue;
    }
    if (names.proto.names(line)) forwarded.proto = value_of(names.proto);
    lines += line;
  }
  return forwarded;
}

bool is_one_word(std::string_view text) {
  return !text.empty() && text.find(' ') == text.npos && text.find('\t') == text.npos;
}

/// A whole URL's host and the rest of it. Any other target stays as it is.
std::pair<std::optional<std::string_view>, std::string_view> split_url(std::string_view target) {
  const size_t scheme_end = target.starts_with('/') ? target.npos : target.find("://");
  if (scheme_end == target.npos || target.starts_with('?')) return {std::nullopt, target};
  target.remove_prefix(scheme_end + 3);
  const std::string_view host = target.substr(0, target.find_first_of("/?"));
  return {host, host.size() == target.size() ? "/" : target.substr(host.size())};
}

HttpCall bad_call(std::string_view error) { return {.error_status = 400, .error = error}; }

}  // namespace

HttpCall read_http_call(const http::RequestHead& head, std::string& text) {
  const bool is_envoy = head.target.starts_with("/envoy/");
  if (!is_envoy && head.path != "/check") {
    return {.error_status = 404, .error = "Ask at /check or /envoy/TARGET."};
  }
  text.clear();
  const Forwarded forwarded = sort_fields(head, is_envoy, text);
  if (forwarded.is_repeated)
    return bad_call("X-Forwarded-Method, -Host, -Uri or -Port came twice.");

  const size_t comma = forwarded.hops.rfind(',');
  const auto peer = parse_hop(base::trim(forwarded.hops.substr(comma + 1)));
  if (!peer) return bad_call("X-Forwarded-For must end with the client's IP address.");
  if (comma != forwarded.hops.npos) {
    text.append("X-Forwarded-For: ").append(forwarded.hops.substr(0, comma)) += "\r\n";
  }

  const bool is_https = base::equal_ignoring_case(forwarded.proto.value_or(""), "https");
  const auto port = parse_port_or_status(forwarded.port.value_or(is_https ? "443" : "80"));
  if (!port) return bad_call("X-Forwarded-Port must be a port number.");
  const std::string_view method = forwarded.method.value_or(head.method);
  const auto [url_host, target] =
      split_url(is_envoy ? head.target.substr(envoy_prefix.size()) : forwarded.uri.value_or("/"));
  if (!is_one_word(method)) return bad_call("X-Forwarded-Method must be one word.");
  if (!is_one_word(target) || !(target[0] == '/' || target[0] == '?' || target == "*")) {
    return bad_call("X-Forwarded-Uri must be a path, with any query.");
  }

  // The first lines are written at the end and then moved, which needs no second buffer.
  const size_t fields_size = text.size();
  text.append(method).append(target[0] == '?' ? " /" : " ").append(target) += " HTTP/1.1\r\n";
  if (!is_envoy)
    text.append("Host: ").append(forwarded.host.value_or(url_host.value_or(head.host))) += "\r\n";
  const size_t size = text.size();
  text.insert(0, text, fields_size).resize(size);
  text += "\r\n";
  return {.call = {*peer, *port, text}};
}

// Some terminators pass the client's own query on, so no value may turn a refusal into an
// admission.
uint16_t wanted_refusal_status(std::string_view bytes) {
  constexpr std::string_view start = " /check?refuse=";
  bytes.remove_prefix(std::min(bytes.find(' '), bytes.size()));
  if (!bytes.starts_with(start) || bytes.size() < start.size() + 4) return 0;
  const uint16_t status = parse_port_or_status(bytes.substr(start.size(), 3)).value_or(0);
  return bytes[start.size() + 3] == ' ' && status >= 400 && status <= 599 ? status : 0;
}

}  // namespace headgate::decide
