#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "headgate/base/bytes.hpp"
#include "request_fields.hpp"
#include "response_fields.hpp"
#include "text.hpp"
#include "x86_marks.hpp"

// The scans of ordinary heads: whole, with CRLF line ends, single spaces and a target that is a
// path. They judge nothing. For any other input they return false, and the portable scan decides.
namespace headgate::http {

/// Indexes the lines of a head whose only control characters are its CRLFs. Sets bit i of
/// `notable` if RequestFields must read line i.
template <class Vector>
bool index_lines(std::string_view bytes, FieldIndex& index, uint64_t& notable) {
  constexpr size_t most_indexed_bytes = UINT16_MAX - Vector::block_bytes;
  const size_t size = std::min(bytes.size(), most_indexed_bytes);
  size_t count = 0;
  uint64_t lf_carry = 0;
  uint64_t cr_carry = 0;
  for (size_t at = 0;; at += Vector::block_bytes) {
    const auto [lf, cr, controls] = Vector::lines(bytes, at);
    const uint64_t ends = lf & (lf << 2 | lf_carry);
    const uint64_t in_head = ends ^ (ends - 1);
    const uint64_t strays = (controls ^ (lf | cr)) | (lf ^ (cr << 1 | cr_carry));
    if ((strays & in_head) != 0 || (ends == 0 && at + Vector::block_bytes >= size)) return false;

    for (uint64_t rest = lf & in_head & ~ends; rest != 0; rest &= rest - 1) {
      if (count > FieldIndex::capacity) return false;
      const size_t start = at + std::countr_zero(rest) + 1;
      notable |= static_cast<uint64_t>(contains(RequestFields::initials, bytes[start])) << count;
      index.starts[count++] = start;
    }
    if (ends != 0) break;
    lf_carry = lf >> 62;
    cr_carry = cr >> 63;
  }
  index.base = bytes.data();
  index.count = count - 1;
  index.end = index.starts[count - 1];
  return true;
}

/// Reads a target that should run from `start` to the space at `end`.
template <class Vector>
bool read_path(std::string_view bytes, size_t start, size_t end, RequestHead& head) {
  size_t at = start;
  uint32_t escapes = 0;
  TargetMarks marks = Vector::target(bytes, at);
  for (; marks.path_ends == 0; marks = Vector::target(bytes, at += 32)) escapes |= marks.escapes;
  escapes |= marks.escapes & (marks.path_ends ^ (marks.path_ends - 1));
  head.target = {&bytes[start], end - start};
  head.path = {&bytes[start], at + std::countr_zero(marks.path_ends) - start};
  head.path_is_normal = escapes == 0;

  while (marks.ends == 0) marks = Vector::target(bytes, at += 32);
  return at + std::countr_zero(marks.ends) == end;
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
  head.method = {bytes.data(), size};
  return bytes[size + 1] == '/' ? size : 0;
}

template <class Vector>
bool scan_ordinary_request(std::string_view bytes, RequestHead& head) {
  constexpr std::string_view line_tail = " HTTP/1.1\r\n";
  if (bytes.size() < least_vector_bytes) return false;
  const size_t method_size = read_method(bytes, head);
  FieldIndex& index = head.fields;
  uint64_t notable = 0;
  if (method_size == 0 || !index_lines<Vector>(bytes, index, notable)) return false;
  head.size = index.end + 2;

  if (index.starts[0] < method_size + 2 + line_tail.size()) return false;
  const size_t target_end = index.starts[0] - line_tail.size();
  const char minor = bytes[target_end + 8];
  if (base::load<uint64_t>(&bytes[target_end]) != base::load<uint64_t>(line_tail.data()) ||
      (minor | 1) != '1' || !read_path<Vector>(bytes, method_size + 1, target_end, head)) {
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

/// Sets all of `head` but its body, and reads the fields.
template <class Vector>
bool scan_ordinary_response(std::string_view bytes, ResponseFields& fields, ResponseHead& head) {
  if (bytes.size() < least_vector_bytes || !bytes.starts_with("HTTP/1.") || (bytes[7] | 1) != '1' ||
      bytes[8] != ' ' || bytes[12] != ' ') {
    return false;
  }
  head.status = parse_status(&bytes[9]);
  if (head.status == 0) return false;

  size_t start = 0;
  for (size_t at = 0; at < bytes.size(); at += Vector::block_bytes) {
    for (uint64_t lf = Vector::lines(bytes, at).lf; lf != 0; lf &= lf - 1) {
      const size_t end = at + std::countr_zero(lf) + 1;
      const std::string_view line(&bytes[start], end - start);
      if (line.size() <= 2) {
        head.fields_end = start;
        head.size = end;
        return line.front() == '\r';
      }
      fields.read(line);
      start = end;
    }
  }
  return false;
}

}  // namespace headgate::http
