#include <fmt/core.h>

#include <algorithm>

#include "headgate/base/ascii.hpp"
#include "sections.hpp"
#include "text.hpp"

namespace headgate::config {
namespace {

constexpr size_t max_header_value_bytes = 256;

std::vector<Response::Dialect> read_dialects(const Value& value) {
  std::vector<Response::Dialect> dialects;
  if (value.is_off()) return dialects;
  const auto has = [&](auto dialect) { return std::ranges::count(dialects, dialect) > 0; };
  for (const Value& item : value.items()) {
    if (const auto dialect = item.word<Response::Dialect>(); !has(dialect))
      dialects.push_back(dialect);
  }
  if (has(Response::Dialect::draft_10) && has(Response::Dialect::draft_12)) {
    value.fail("draft-10 and draft-12 spell the same header differently; keep one of them");
  }
  return dialects;
}

std::string parse_header_value(std::string_view text) {
  if (text.size() > max_header_value_bytes || !is_printable(text)) {
    throw base::BadInput(fmt::format(
        "a header is one line of at most {} printable ASCII characters", max_header_value_bytes));
  }
  return std::string(text);
}

/// As a browser sends it (RFC 6454 §6.2): lower case, no path, no default port.
std::string parse_origin(std::string_view text) {
  std::string origin = base::to_lower(parse_header_value(text));
  if (origin == "*") return origin;
  if (origin.ends_with('/')) origin.pop_back();
  const size_t mark = origin.find("://");
  if (mark == origin.npos || origin.find_first_of("/*, ", mark + 3) != origin.npos) {
    throw base::BadInput("expected one origin such as https://app.example, or \"*\" alone");
  }
  if ((origin.starts_with("http:") && origin.ends_with(":80")) ||
      (origin.starts_with("https:") && origin.ends_with(":443"))) {
    origin.resize(origin.rfind(':'));
  }
  return origin;
}

}  // namespace

Response read_response(const Value& value) {
  const Fields fields(value, {"headers", "on_allowed", "keep_alive", "jitter", "cors", "status",
                              "content_type", "body"});
  Response response;
  if (const auto v = fields.find("headers")) response.headers = read_dialects(*v);
  if (const auto v = fields.find("on_allowed")) response.on_allowed = v->flag();
  if (const auto v = fields.find("keep_alive")) response.keep_alive = v->flag();
  if (const auto v = fields.find("jitter")) response.jitter = v->duration({}, std::chrono::days(1));
  if (const auto v = fields.find("cors")) {
    for (const Value& item : v->items()) response.cors.push_back(item.parsed(parse_origin));
  }
  if (const auto v = fields.find("status")) {
    response.status = v->number(200, 599);
    if (response.status == 204 || response.status == 205 || response.status == 304) {
      v->reject("that status cannot have a body; use one such as 429 or 503");
    }
  }
  if (const auto v = fields.find("content_type"))
    response.content_type = v->parsed(parse_header_value);
  if (const auto v = fields.find("body")) {
    response.body = v->verbatim();
    if (response.body->size() > Response::max_body_bytes) {
      v->fail(fmt::format("longer than the limit of {} bytes", Response::max_body_bytes));
    }
  }
  return response;
}

}  // namespace headgate::config
