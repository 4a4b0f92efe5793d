#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "text.hpp"

// The outline of a head as a state machine: the syntax of its first line, and where it ends.
// HeadEnd and the portable scans both run it, which is why they agree.
namespace headgate::http {

enum class Place : uint8_t {
  before_request_line,
  method,
  before_target,
  target,
  after_target,
  simple_cr,  // Of an HTTP/0.9 request.
  version_h,
  version_ht,
  version_htt,
  version_http,
  before_major,
  major,
  before_minor,
  minor,
  after_version,
  request_line_cr,
  http2_line,

  before_status_line,
  status_h,
  status_ht,
  status_htt,
  status_http,

  line_start,
  empty_line_cr,
  line,

  ended,
  ended_simple,
  ended_http2,
  broken,
};

constexpr bool is_final(Place place) { return place >= Place::ended; }

constexpr Place step_over(Place place, char c) {
  using enum Place;
  const auto expect = [c](char wanted, Place next) { return c == wanted ? next : broken; };
  const auto or_line_end = [&](Place on_cr, Place on_lf) {
    return c == '\r' ? on_cr : expect('\n', on_lf);
  };
  switch (place) {
    case before_request_line:
      if (is_line_end(c)) return place;
      return contains(token_bytes, c) ? method : broken;
    case method: return contains(token_bytes, c) ? method : expect(' ', before_target);
    case before_target: return is_visible(c) ? target : expect(' ', before_target);
    case target:
      if (is_visible(c)) return target;
      return c == ' ' ? after_target : or_line_end(simple_cr, ended_simple);
    case after_target:
      if (c == 'H') return version_h;
      return c == ' ' ? after_target : or_line_end(simple_cr, ended_simple);
    case simple_cr: return expect('\n', ended_simple);
    case version_h: return expect('T', version_ht);
    case version_ht: return expect('T', version_htt);
    case version_htt: return expect('P', version_http);
    case version_http: return expect('/', before_major);
    case before_major: return c == '2' ? http2_line : expect('1', major);
    case major: return expect('.', before_minor);
    case before_minor: return base::is_digit(c) ? minor : broken;
    case minor:
      if (base::is_digit(c)) return minor;
      [[fallthrough]];
    case after_version: return c == ' ' ? after_version : or_line_end(request_line_cr, line_start);
    case request_line_cr: return expect('\n', line_start);
    case http2_line: return c == '\n' ? ended_http2 : http2_line;

    case before_status_line: return is_line_end(c) ? place : expect('H', status_h);
    case status_h: return expect('T', status_ht);
    case status_ht: return expect('T', status_htt);
    case status_htt: return expect('P', status_http);
    case status_http: return expect('/', line);

    case line_start:
      if (c == '\r') return empty_line_cr;
      [[fallthrough]];
    case empty_line_cr: return c == '\n' ? ended : line;
    case line: return c == '\n' ? line_start : line;
    default: return place;
  }
}

/// Reads `bytes` until a final place, and returns how many that took.
inline size_t advance(Place& place, std::string_view bytes) {
  size_t at = 0;
  while (at < bytes.size() && !is_final(place)) {
    if (place == Place::line) {
      at = bytes.find('\n', at);
      if (at == bytes.npos) return bytes.size();
    } else if (place == Place::target) {
      while (at + 1 < bytes.size() && is_visible(bytes[at])) ++at;
    }
    place = step_over(place, bytes[at++]);
  }
  return at;
}

}  // namespace headgate::http
