#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "headgate/http/credentials.hpp"
#include "headgate/http/fields.hpp"
#include "headgate/http/head_end.hpp"
#include "headgate/http/proxy_protocol.hpp"
#include "headgate/http/route.hpp"
#include "headgate/http/scan_form.hpp"
#include "headgate/http/sent_values.hpp"
#include "headgate/http/target.hpp"

// What must hold for any input, for the seeded tests and the fuzzers alike. Each check returns the
// promise that was broken, or nothing. `step` is the size of the pieces that input is cut into.
namespace headgate::http::checks {

struct BodyRead {
  size_t size = 0;
  bool done = false;
  bool malformed = false;
  friend bool operator==(const BodyRead&, const BodyRead&) = default;
};

inline BodyRead read_body(Body body, std::string_view bytes, size_t step = std::string_view::npos) {
  size_t at = 0;
  while (at < bytes.size() && !body.done()) {
    const std::string_view piece = bytes.substr(at, step);
    if (const size_t data = std::min<size_t>(body.data_left(), piece.size()); data > 0) {
      body.skip_data(data);
      at += data;
    } else if (const auto read = body.read_framing(piece)) {
      at += *read;
    } else {
      return {.malformed = true};
    }
  }
  return {.size = at, .done = body.done()};
}

inline std::optional<size_t> find_end(HeadEnd end, std::string_view bytes, size_t step) {
  for (size_t at = 0; at < bytes.size(); at += step) {
    if (const auto size = end.feed(bytes.substr(at, step))) return at + *size;
  }
  return std::nullopt;
}

inline std::vector<std::string_view> field_lines(const FieldIndex& index) {
  std::vector<std::string_view> lines;
  lines.reserve(index.count + 1);
  for (size_t i = 0; i < index.count; ++i) {
    lines.emplace_back(index.base + index.starts[i], index.base + index.starts[i + 1]);
  }
  lines.emplace_back(index.base + index.starts[index.count], index.base + index.end);
  return lines;
}

inline std::vector<uint8_t> field_tags(const FieldIndex& index) {
  return {&index.tags[1], &index.tags[1] + index.count};
}

inline auto meaning(const RequestHead& h) {
  return std::tuple(h.method, h.target, h.path, h.host, h.body, h.size, h.is_head, h.is_connect,
                    h.wants_upgrade, h.expects_continue, h.keeps_alive, h.path_is_normal,
                    h.host_is_lower, field_lines(h.fields), field_tags(h.fields));
}

inline auto meaning(const ResponseHead& h) {
  return std::tuple(h.size, h.fields_end, h.status, h.body);
}

/// `scan` takes a form, bytes and a head.
template <class Head, class Scanner>
std::string_view check_scans(Scanner scan, HeadEnd head_end, std::string_view bytes, size_t step) {
  Head head;
  const Scan result = scan(ScanForm::portable, bytes, head);
  for (const ScanForm form : {ScanForm::avx2, ScanForm::avx512}) {
    if (!cpu_supports(form)) continue;
    static Head reused;
    if (scan(form, bytes, reused) != result) return "forms agree on the result";
    if (result == Scan::complete && meaning(reused) != meaning(head)) return "forms read alike";
  }
  const auto end = find_end(head_end, bytes, step);
  if (end.has_value() == (result == Scan::incomplete)) return "HeadEnd ends when the scan does";
  if (!end) return {};
  Head alone;
  if (scan(best_scan_form(), bytes.substr(0, *end), alone) != result) return "the head suffices";
  if (result != Scan::complete) return {};
  if (*end != head.size || meaning(alone) != meaning(head)) return "what follows changes nothing";
  const std::string_view rest = bytes.substr(head.size);
  if (read_body(head.body, rest, step) != read_body(head.body, rest)) return "cuts keep the body";
  return {};
}

inline std::string_view check_routes(std::string_view path) {
  std::vector<char> scratch(RoutePaths::scratch_factor * path.size());
  RoutePaths routes;
  routes.read(path, scratch);
  for (const std::string_view folded : routes.all()) {
    if (folded != base::to_lower(folded) || folded.find_first_of(";\\") != folded.npos ||
        folded.find("//") != folded.npos) {
      return "a route's path is folded";
    }
  }
  return routes.all().empty() ? "a request has a route" : "";
}

inline std::string_view check_values(const RequestHead& head, std::span<char> buffer) {
  size_t total = 0;
  for (const auto place : {ValueName::Place::cookie, ValueName::Place::query}) {
    const ValueName name(place, "id");
    name.each(head, [&](const SentValue& sent) { total += name.decode(sent.text, buffer).size(); });
  }
  const std::string_view authorization = find_field(head, FieldName("authorization"));
  total += bearer_token(authorization).size() + basic_user(authorization, buffer).size();
  return total < head.size ? "" : "values come from the head";
}

inline std::string_view check_request(std::string_view bytes, size_t step) {
  const auto scan = [](ScanForm form, std::string_view text, RequestHead& head) {
    return scan_request(form, text, head);
  };
  const auto broken = check_scans<RequestHead>(scan, HeadEnd::of_request(), bytes, step);
  RequestHead head;
  if (!broken.empty() || scan_request(bytes, head) != Scan::complete) return broken;

  std::vector<char> buffer(head.size);
  const std::string path(resolve_path(head.path, buffer));
  if (normal_path(head, buffer) != path) return "a path called normal needs no change";
  if (path.empty() || (path + '/').find("/../") != path.npos || path.find("//") != path.npos) {
    return "a resolved path has no dot segment or repeated slash";
  }
  if (normal_host(head, buffer) != base::to_lower(head.host)) return "a host is in lower case";
  if (resolve_path_as_sent(head.path, buffer) != path && !has_two_readings(head.path)) {
    return "only an escaped slash or dot gives a second reading";
  }
  const std::string_view broken_route = check_routes(head.path);
  return broken_route.empty() ? check_values(head, buffer) : broken_route;
}

inline std::string_view check_response(std::string_view bytes, bool answers_head, size_t step) {
  const auto scan = [answers_head](ScanForm form, std::string_view text, ResponseHead& head) {
    return scan_response(form, text, answers_head, head);
  };
  return check_scans<ResponseHead>(scan, HeadEnd::of_response(), bytes, step);
}

inline std::string_view check_proxy_header(std::string_view bytes) {
  ProxyHeader whole;
  const Scan result = scan_proxy_header(bytes, whole);
  ProxyHeader header;
  Scan grown = Scan::incomplete;
  while (grown == Scan::incomplete && header.size <= bytes.size()) {
    const size_t given = header.size;
    grown = scan_proxy_header(bytes.substr(0, given), header);
    if (grown == Scan::incomplete && header.size <= given) return "it asks for more than it has";
    if (grown == Scan::complete && header.size != given) return "it asks for no byte too many";
  }
  if (grown != result) return "cuts keep the result";
  return result != Scan::complete || header.client == whole.client ? "" : "cuts keep the client";
}

}  // namespace headgate::http::checks
