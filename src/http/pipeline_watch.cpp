#include "headgate/http/pipeline_watch.hpp"

#include <charconv>
#include <optional>
#include <utility>

#include "text.hpp"

namespace headgate::http {
namespace {

constexpr uint64_t as_letters(std::string_view text) {
  uint64_t letters = 0;
  for (const char byte : text) letters = letters << 8 | static_cast<uint8_t>(byte);
  return letters;
}

/// What follows the colon, if the line is a field of that name.
std::optional<std::string_view> value_of(std::string_view line, std::string_view name) {
  const size_t colon = line.find(':');
  if (colon == line.npos || !base::equal_ignoring_case(base::trim(line.substr(0, colon)), name))
    return std::nullopt;
  return base::trim(line.substr(colon + 1));
}

constexpr size_t shortest_method = 3;

bool parts_words(char byte) { return is_blank(byte) || byte == '\r'; }

/// The bytes before this place say nothing of whether the line is a request line.
size_t start_of_last_words(std::string_view piece) {
  size_t at = piece.size();
  while (at > 0 && parts_words(piece[at - 1])) --at;
  while (at > 0 && is_visible(piece[at - 1])) --at;
  while (at > 0 && parts_words(piece[at - 1])) --at;
  return at - std::min(at, shortest_method);
}

}  // namespace

void PipelineWatch::Word::add(char byte) {
  if (parts_words(byte)) {
    is_open = false;
    return;
  }
  if (!is_open) {
    *this = {.is_open = true,
             .follows_method = capitals == shortest_method,
             .may_be_target = byte == '/' || byte == '*'};
  }
  may_be_target |= byte == '/' && (letters & 0xffff) == as_letters(":/");
  follows_method &= is_visible(byte);
  capitals = is_capital(byte) ? std::min<uint8_t>(capitals + 1, shortest_method) : 0;
  if (!base::is_digit(byte) && byte != '.') letters = letters << 8 | static_cast<uint8_t>(byte);
}

// Node's parser also knows RTSP and ICE, and reads fields after a line without any version.
bool PipelineWatch::Word::is_version() const {
  return letters == as_letters("HTTP/") || letters == as_letters("RTSP/") ||
         letters == as_letters("ICE/");
}

size_t PipelineWatch::read(std::string_view bytes) {
  size_t at = 0;
  for (size_t line_end = 0; at < bytes.size();) {
    if (at > 0 && at_boundary() && !is_line_end(bytes[at])) break;
    if (bytes[at] == '\n') {
      if (!end_line()) break;
      ++at;
      continue;
    }
    if (line_end <= at) line_end = std::min(bytes.find('\n', at), bytes.size());
    const std::string_view piece = bytes.substr(at, next_step(line_end - at));
    add_to_line(piece);
    advance(piece);
    at += piece.size();
  }
  return at;
}

bool PipelineWatch::read_judged(std::string_view head) {
  set(boundary, false);
  while (const size_t size = read(head)) head.remove_prefix(size);
  return head.empty();
}

/// So that no body ends inside a step.
size_t PipelineWatch::next_step(size_t most) const {
  for (const Body& body : bodies_) {
    if (!body.done()) most = std::clamp<uint64_t>(body.data_left(), 1, most);
  }
  return most;
}

void PipelineWatch::advance(std::string_view step) {
  for (Body& body : bodies_) {
    if (body.done()) continue;
    if (body.data_left() > 0) {
      body.skip_data(step.size());
    } else if (!body.read_framing(step)) {
      body = {};  // No server reads on.
      continue;
    }
    if (body.done()) set(boundary);
  }
  if (vague_to_ == 0) return;
  if (vague_from_ <= step.size()) set(follows);
  vague_from_ -= std::min<uint64_t>(vague_from_, step.size());
  vague_to_ -= std::min<uint64_t>(vague_to_, step.size());
  if (vague_to_ == 0) set(boundary);
}

void PipelineWatch::add_to_line(std::string_view piece) {
  const size_t kept = std::min<size_t>(line_size_, line_.size());
  line_size_ = kept + piece.copy(line_.data() + kept, line_.size() - kept);
  const size_t from = start_of_last_words(piece);
  Word word = from == 0 ? word_ : Word();
  for (const char byte : piece.substr(from)) word.add(byte);
  word_ = word;
  if (has(versionless) && piece.find('\0') != piece.npos) {  // Node stops there.
    set(of_head, false);
    length_ = 0;
  }

  for (const char byte : piece) {
    if (has(boundary) && byte != '\r' && !is_blank(byte)) {
      set(boundary, false);
      set(in_method);
    }
    if (!has(boundary | in_method)) return;
    if (has(in_method) && is_blank(byte)) set(follows);
    if (!contains(token_bytes, byte)) set(in_method, false);
  }
}

bool PipelineWatch::end_line() {
  const bool has_version = word_.is_version();
  const bool is_request_line = has_version || word_.is_target();
  if (is_request_line && has(follows)) return false;
  std::string_view line(line_.data(), std::min<size_t>(line_size_, line_.size()));
  const bool is_whole = line.size() < line_.size();
  if (line.ends_with('\r')) line.remove_suffix(1);
  line_size_ = 0;
  word_ = {};
  set(in_method | follows, false);
  advance("\n");

  if (is_request_line) {
    set(versionless, !has_version && (!has(in_head) || has(versionless)));
    set(in_head | bodiless);
  }
  if (has(in_head)) line.empty() ? end_head() : read_field(line, is_whole);
  return true;
}

void PipelineWatch::read_field(std::string_view line, bool is_whole) {
  // Some servers end a head at a line of white space, and to others it goes on a folded field.
  if (line.find_first_not_of(" \t\r") == line.npos) set(boundary);
  const bool is_folded_length = has(length_may_fold) && is_blank(line[0]);
  set(length_may_fold, false);
  if (is_folded_length) read_length(base::trim(line), is_whole);
  if (value_of(line, "transfer-encoding")) set(chunked);
  const std::optional<std::string_view> value = value_of(line, "content-length");
  if (!value) return;
  const bool is_plain =
      is_whole && starts_as(line, "content-length:") && std::ranges::all_of(*value, base::is_digit);
  if (read_length(*value, is_whole) != 0 && is_plain) set(bodiless, false);
}

/// A lenient server takes the first number in it.
uint64_t PipelineWatch::read_length(std::string_view value, bool is_whole) {
  if (value.empty()) set(length_may_fold);
  value.remove_prefix(std::min(value.find_first_of("0123456789"), value.size()));
  uint64_t length = 0;
  const char* const stop = std::from_chars(value.begin(), value.end(), length).ptr;
  const bool differs = length_ != 0 && length != 0 && length != length_;
  if (differs || (!is_whole && stop == value.end())) expect_an_end_within(0, UINT64_MAX);
  length_ = std::max(length_, length);
  return length;
}

void PipelineWatch::end_head() {
  if (has(bodiless)) set(boundary);
  if (has(chunked)) follow(Body::chunked());
  if (length_ != 0) follow(Body::of_length(std::exchange(length_, 0)));
  set(of_head, false);
}

void PipelineWatch::follow(Body body) {
  if (auto* const unused = std::ranges::find(bodies_, Body()); unused != bodies_.end()) {
    *unused = body;
  } else {
    expect_an_end_within(body.data_left(), body.is_chunked() ? UINT64_MAX : body.data_left());
  }
}

void PipelineWatch::expect_an_end_within(uint64_t from, uint64_t to) {
  vague_from_ = vague_to_ == 0 ? from : std::min(vague_from_, from);
  vague_to_ = std::max(vague_to_, to);
}

}  // namespace headgate::http
