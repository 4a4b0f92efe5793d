#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "portable_scan.hpp"
#include "request_fields.hpp"
#include "status.hpp"
#include "text.hpp"
#include "x86_marks.hpp"

// The scans of ordinary heads: whole, with CRLF line ends, single spaces and a target that is a
// path. They judge nothing. For any other input they return false, and the portable scan decides.
namespace headgate::http {

/// Indexes the lines of a head whose only control characters are its CRLFs, and whose first byte
/// is none. Sets bit i of `notable` if RequestFields must read line i.
template <class Vector>
bool index_lines(std::string_view bytes, FieldIndex& index, uint64_t& notable) {
  bytes = bytes.substr(0, UINT16_MAX);
  size_t count = 0;
  const char* line = bytes.data();  // The one that the next line end closes.
  const auto add_lines = [&](size_t at, uint64_t ends) {
    if (count + std::popcount(ends) > FieldIndex::capacity + 1) return false;
    for (; ends != 0; ends &= ends - 1) {
      const size_t start = at + 1 + std::countr_zero(ends);
      notable |= static_cast<uint64_t>(contains(RequestFields::initials, *line)) << count;
      index.tags[count] = FieldIndex::tag_of(line);
      line = &bytes[start];
      index.starts[count++] = start;
    }
    return true;
  };

  size_t controls = 0;
  uint64_t carry = 0;
  for (size_t at = 1;;) {
    const LineMarks marks = Vector::lines(bytes, at);
    if (const uint64_t empty_lines = marks.ends & (marks.ends << 2 | carry); empty_lines != 0) {
      const uint64_t before_last_lf = (empty_lines - 1) & ~empty_lines;
      controls += std::popcount(marks.controls & before_last_lf);
      if (!add_lines(at, marks.ends & before_last_lf)) return false;
      break;
    }
    if (at + Vector::block_bytes >= bytes.size() || !add_lines(at, marks.ends)) return false;
    controls += std::popcount(marks.controls);
    if (controls > 2 * count + 1) return false;  // Or it would read on past a head with bare LFs.
    carry = marks.ends >> 62;
    at += Vector::block_bytes;
  }
  notable >>= 1;  // The request line is no field.
  index.base = bytes.data();
  index.count = count - 1;
  index.end = index.starts[count - 1];
  return controls == 2 * count + 1;
}

/// Reads a target that should run from `start` to the space at `end`.
template <class Vector>
bool read_path(std::string_view bytes, size_t start, size_t end, RequestHead& head) {
  size_t at = start;
  TargetMarks marks = Vector::target(bytes, at);
  while ((marks.signs | marks.ends) == 0) marks = Vector::target(bytes, at += 32);
  const size_t sign = at + std::countr_zero(marks.signs | marks.ends);
  while (marks.ends == 0) marks = Vector::target(bytes, at += 32);
  if (at + std::countr_zero(marks.ends) != end) return false;

  head.target = {&bytes[start], end - start};
  head.path = {&bytes[start], sign - start};
  head.path_is_normal = true;
  if (sign != end && bytes[sign] != '?') [[unlikely]]
    set_path(head, head.target);
  return true;
}

/// Reads a Host value that is a plain name in lower case, with or without a port.
template <class Vector>
bool read_plain_host(std::string_view bytes, size_t start, RequestHead& head) {
  size_t at = start;
  uint32_t ends = Vector::host_ends(bytes, at);
  while (ends == 0) ends = Vector::host_ends(bytes, at += 32);
  at += std::countr_zero(ends);
  head.host = {&bytes[start], at - start};
  return (bytes[at] == '\r' || bytes[at] == ':') && bytes[at - 1] != '.';
}

/// The size of a method in capitals that is followed by a space and a slash, or zero.
inline size_t read_method(std::string_view bytes, RequestHead& head) {
  size_t size = 3;
  head.is_head = false;
  head.is_connect = false;
  if (!bytes.starts_with("GET ")) {
    size = 0;
    while (size < least_vector_bytes - 2 && is_capital(bytes[size])) ++size;
    if (bytes[size] != ' ') return 0;
    head.is_head = bytes.starts_with("HEAD ");
    head.is_connect = bytes.starts_with("CONNECT ");
  }
  head.method = bytes.substr(0, size);
  return bytes[size + 1] == '/' ? size : 0;
}

template <class Vector>
bool scan_ordinary_request(std::string_view bytes, RequestHead& head) {
  constexpr size_t tail_size = std::string_view(" HTTP/1.1\r\n").size();
  if (bytes.size() < least_vector_bytes) return false;
  const size_t method_size = read_method(bytes, head);
  FieldIndex& index = head.fields;
  uint64_t notable = 0;
  if (method_size == 0 || !index_lines<Vector>(bytes, index, notable)) return false;
  head.size = index.end + 2;

  if (index.starts[0] < method_size + 2 + tail_size) return false;
  const size_t target_end = index.starts[0] - tail_size;
  const char minor = bytes[target_end + 8];
  if (std::string_view(&bytes[target_end], 8) != " HTTP/1." || (minor | 1) != '1' ||
      !read_path<Vector>(bytes, method_size + 1, target_end, head)) {
    return false;
  }

  RequestFields fields(head, minor == '1');
  for (; notable != 0; notable &= notable - 1) {
    const size_t number = std::countr_zero(notable);
    const size_t start = index.starts[number];
    const std::string_view line(&bytes[start], index.starts[number + 1] - start);
    if (starts_as(line, "host: ") && read_plain_host<Vector>(bytes, start + 6, head)) {
      if (!fields.count_host()) return false;
    } else if (!fields.read(line)) {
      return false;
    }
  }
  return true;
}

/// Visits only the lines that could frame the body or end the head.
template <class Vector>
bool scan_ordinary_response(std::string_view bytes, bool answers_head, ResponseHead& head) {
  constexpr size_t reason_at = std::string_view("HTTP/1.1 200 ").size();
  if (bytes.size() < least_vector_bytes || !bytes.starts_with("HTTP/1.") || (bytes[7] | 1) != '1' ||
      bytes[8] != ' ' || bytes[reason_at - 1] != ' ') {
    return false;
  }
  head.status = parse_status(bytes.substr(9));
  if (head.status == 0) return false;

  Body body = Body::until_close();
  for (size_t at = reason_at; at < bytes.size(); at += 32) {
    for (uint32_t starts = Vector::framing_lines(bytes, at); starts != 0; starts &= starts - 1) {
      const size_t start = at + std::countr_zero(starts);
      const std::string_view rest(&bytes[start], bytes.size() - start);
      if (is_line_end(rest.front())) {
        head.fields_end = start;
        head.size = start + 2;
        head.body = may_have_body(head.status, answers_head) ? body : Body();
        return rest.starts_with("\r\n");
      }
      if (starts_as(rest, "content-length:")) {
        const uint64_t length = parse_plain_length(rest);
        if (length == bad_length || !body.is_until_close()) return false;
        body = Body::of_length(length);
      } else if (starts_as(rest, "transfer-encoding:")) {
        if (!starts_as(rest, "transfer-encoding: chunked\r\n")) return false;
        body = Body::chunked();
      }
    }
  }
  return false;
}

}  // namespace headgate::http
