#include "headgate/http/pipeline_watch.hpp"

#include <charconv>
#include <optional>
#include <utility>

#include "text.hpp"

namespace headgate::http {
namespace {

constexpr bool ends_with(uint64_t tail, std::string_view text) {
  for (; !text.empty(); text.remove_suffix(1), tail >>= 8) {
    if (static_cast<char>(tail) != text.back()) return false;
  }
  return true;
}

/// What follows the colon, if the line is a field of that name.
std::optional<std::string_view> value_of(std::string_view line, std::string_view name) {
  const size_t colon = line.find(':');
  if (colon == line.npos || !base::equal_ignoring_case(base::trim(line.substr(0, colon)), name))
    return std::nullopt;
  return base::trim(line.substr(colon + 1));
}

}  // namespace

size_t PipelineWatch::read(std::string_view bytes) {
  size_t at = 0;
  while (at < bytes.size() && (at == 0 || !at_boundary() || is_line_end(bytes[at]))) {
    size_t size = 1;
    if (bytes[at] != '\n') {
      size = std::min(bytes.find('\n', at), bytes.size()) - at;
      for (const uint64_t left : bytes_to_ends_) size = left != 0 && left < size ? left : size;
      add_to_line(bytes.substr(at, size));
      advance(size);
    } else if (!end_line()) {
      break;
    }
    at += size;
  }
  return at;
}

bool PipelineWatch::read_judged(std::string_view head) {
  const auto read_all = [this](std::string_view bytes) {
    while (const size_t size = read(bytes)) bytes.remove_prefix(size);
    return bytes.empty();
  };
  const size_t start = std::min(head.find_first_not_of("\r\n"), head.size());
  if (!read_all(head.substr(0, start))) return false;
  set(boundary, false);
  return read_all(head.substr(start));
}

void PipelineWatch::advance(size_t bytes) {
  for (uint64_t& left : bytes_to_ends_) {
    if (left != 0 && (left -= bytes) == 0) set(boundary);
  }
}

void PipelineWatch::add_to_line(std::string_view piece) {
  constexpr ByteSet version_number = byte_set("0123456789. \t\r");
  const size_t kept = std::min<size_t>(line_size_, line_.size());
  line_size_ = kept + piece.copy(line_.data() + kept, line_.size() - kept);
  if (has(boundary | in_method)) read_method(piece);

  uint64_t tail = 0;
  unsigned bits = 0;
  for (size_t at = piece.size(); at > 0 && bits < 40; --at) {
    if (contains(version_number, piece[at - 1])) continue;
    tail |= uint64_t{static_cast<uint8_t>(piece[at - 1])} << bits;
    bits += 8;
  }
  line_tail_ = line_tail_ << bits | tail;
}

void PipelineWatch::read_method(std::string_view piece) {
  for (const char byte : piece) {
    if (has(boundary) && byte != '\r' && !is_blank(byte)) {
      set(boundary, false);
      set(in_method);
    }
    if (!has(boundary | in_method)) return;
    if (has(in_method) && is_blank(byte))
      set(ends_with(method_tail_, "GET") ? follows | is_get : follows);
    if (!contains(token_bytes, byte)) set(in_method, false);
    method_tail_ = method_tail_ << 8 | static_cast<uint8_t>(byte);
  }
}

bool PipelineWatch::end_line() {
  const bool has_version = ends_with(line_tail_, "HTTP/");
  if (has(is_get) || (has_version && has(follows | anywhere))) return false;
  std::string_view line(line_.data(), std::min<size_t>(line_size_, line_.size()));
  const bool is_whole = line.size() < line_.size();
  if (line.ends_with('\r')) line.remove_suffix(1);
  line_size_ = line_tail_ = 0;
  set(in_method | follows, false);
  advance(1);

  if (has_version || (has(chunked) && line.starts_with('0'))) set(in_head | bodiless);
  if (has(in_head)) line.empty() ? end_head() : read_field(line, is_whole);
  return true;
}

void PipelineWatch::read_field(std::string_view line, bool is_whole) {
  // Some servers end a head at a line of white space, and to others it goes on a folded field.
  if (line.find_first_not_of(" \t\r") == line.npos) set(boundary);
  if (value_of(line, "transfer-encoding")) set(chunked);
  const std::optional<std::string_view> value = value_of(line, "content-length");
  if (!value) return;
  uint64_t length = 0;
  const char* const end = value->data() + value->size();
  const auto [stop, error] = std::from_chars(value->data(), end, length);
  if (is_whole && error == std::errc{} && stop == end && (length_ == 0 || length_ == length)) {
    length_ = length;
    const bool is_plain = !is_blank(line[0]) && !is_blank(line[line.find(':') - 1]);
    if (is_plain && length != 0) set(bodiless, false);
  } else if (!is_whole || value->empty() || std::ranges::any_of(*value, base::is_digit)) {
    set(anywhere);
  }
}

void PipelineWatch::end_head() {
  if (has(bodiless)) set(boundary);
  set(in_head, false);
  if (length_ == 0) return;
  auto* const unused = std::ranges::find(bytes_to_ends_, 0);
  const uint64_t length = std::exchange(length_, 0);
  if (unused == bytes_to_ends_.end()) return set(anywhere);
  *unused = length;
}

}  // namespace headgate::http
