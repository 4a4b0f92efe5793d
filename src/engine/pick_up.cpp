#include "pick_up.hpp"

namespace headgate::engine {
namespace {

constexpr unsigned max_uncounted = 2;
/// How long a server may take over a request before the bytes are presumed to be an upload.
constexpr auto patience = std::chrono::seconds(1);
constexpr auto refusal_patience = std::chrono::seconds(5);
constexpr std::string_view version = "HTTP/1.";

/// Where the request line begins that ends at `end`, if all of it is in `bytes`.
std::optional<size_t> request_line_start(std::string_view bytes, size_t end) {
  const size_t version_at = bytes.rfind(version, end);
  if (version_at == bytes.npos || version_at < 4) return std::nullopt;
  const size_t space = bytes.find_last_of(" \n", version_at - 2);
  if (space == bytes.npos || space == 0 || bytes[space] != ' ') return std::nullopt;
  const size_t start = bytes.find_last_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ", space - 1) + 1;
  return start < space ? std::optional(start) : std::nullopt;
}

}  // namespace

/// Counts the request lines that end in `bytes`. Returns the place of the line feed that would make
/// them too many, or else the size.
size_t PickUp::search(Record& record, std::string_view bytes, unsigned most_suspects) {
  for (size_t at = 0; at < bytes.size(); ++at) {
    if (record.matched == 0) at = bytes.find(version[0], at);
    if (at == bytes.npos) break;
    const char byte = bytes[at];
    if (record.matched < version.size()) {
      record.matched = byte == version[record.matched] ? record.matched + 1 : byte == version[0];
    } else if (byte == '\n') {
      if (record.suspects >= most_suspects) return at;
      ++record.suspects;
      record.answered = false;
      record.matched = 0;
    } else if (byte != ' ' && byte != '\r' && (byte < '0' || byte > '9')) {
      record.matched = byte == version[0];
    }
  }
  return bytes.size();
}

bool PickUp::may_guess(const Connection& c) const {
  const Record* record = records_.find(c);
  return record == nullptr || (record->guess == Guess::allowed && record->matched == 0 &&
                               record->upload != Upload::presumed);
}

void PickUp::on_wrong_guess(Connection& c, std::string_view passed) {
  if (!screens(c)) return;
  Record& record = records_.attach(c);
  record.guess = Guess::just_failed;
  search(record, passed, max_uncounted + 1);
}

size_t PickUp::let_pass(Connection& c, std::string_view bytes) {
  Record& record = records_.attach(c);
  const bool is_lost = c.place() == StreamPlace::lost && record.guess != Guess::never;
  if (is_lost && record.suspects == 0) {  // They may be the rest of a request.
    record.suspects = 1;
    record.answered = false;
  }
  if (record.suspects > max_uncounted) return 0;
  const size_t end = search(record, bytes, max_uncounted);
  const auto line = end < bytes.size() ? request_line_start(bytes, end) : std::nullopt;
  const size_t size = line.value_or(end);
  if (line) record.matched = 0;
  if (is_lost && size > 0) record.guess = Guess::mid_message;
  // A server that answers is not receiving an upload, so this line is worth a guess.
  if (line && record.answered && record.guess == Guess::mid_message) record.guess = Guess::allowed;
  return size;
}

bool PickUp::wait_for_server(Connection& c, const Packet& packet, bool for_guess) {
  Record& record = records_.attach(c);
  if (record.upload != Upload::unused || (record.answered && !for_guess)) return false;
  endpoints_.remember(c, packet, Side::outside);
  env_.wake_by(c, record.waits_until = std::min(record.waits_until, env_.now.mono + patience));
  return true;
}

bool PickUp::awaits_in_vain(Connection& c) {
  if (c.place() == StreamPlace::known || !c.follows_responses()) return false;
  base::Instant& until = records_.attach(c).waits_until;
  until = std::min(until, env_.now.mono + refusal_patience);
  return until <= env_.now.mono;
}

void PickUp::on_server_data(const Connection& c) {
  Record& record = records_[c];
  record.answered = true;
  record.waits_until = base::never;
  if (record.guess != Guess::never) record.guess = Guess::allowed;
  if (record.upload != Upload::presumed) return;
  record.upload = Upload::over;
  record.suspects = max_uncounted;
  record.matched = 0;
}

// Framing is no help here: the response to a hidden HEAD would seem to swallow those that follow.
bool PickUp::allows_responses(const Connection& c, std::string_view bytes) {
  constexpr std::string_view status_line = "HTTP/1.x ";
  Record& record = records_[c];
  if (record.upload == Upload::unused) return true;
  uint8_t& matched = record.status_matched;
  for (const char byte : bytes) {
    const bool is_whole = matched >= status_line.size();
    if (is_whole && byte >= '2' && byte <= '5' && record.responses_owed-- == 0) return false;
    const bool goes_on = !is_whole && (byte == status_line[matched] || status_line[matched] == 'x');
    matched = goes_on ? matched + 1 : byte == status_line[0];
  }
  return true;
}

bool PickUp::on_wake(const Connection& c) {
  Record* record = records_.find(c);
  if (record == nullptr || c.is_refusing() || !env_.is_due(c, record->waits_until)) return false;
  record->waits_until = base::never;
  record->upload = Upload::presumed;
  env_.count(Event::upload_presumed);
  const unsigned answered = record->suspects - (record->suspects > 0 && !record->answered);
  record->responses_owed =
      std::min<unsigned>(c.awaited + max_uncounted - std::min(answered, max_uncounted), UINT8_MAX);
  return true;
}

}  // namespace headgate::engine
