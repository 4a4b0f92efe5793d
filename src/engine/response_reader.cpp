#include "response_reader.hpp"

namespace headgate::engine {
namespace {

constexpr uint32_t max_response_head = 128 << 10;

void await_one_less(Connection& c) {
  if (c.awaited > 0) --c.awaited;
  c.awaited_head >>= 1;
}

}  // namespace

ResponseReader::ResponseReader(Environment& env, Endpoints& endpoints, Splicer& splicer)
    : env_(env),
      endpoints_(endpoints),
      splicer_(splicer),
      records_(env.table),
      tickets_(2 * env.table.capacity(), base::Paging::on_use),
      heads_(std::max(env.capacity, 16384U)) {}

bool ResponseReader::is_full(const Connection& c) const {
  if (!c.follows_responses()) return false;
  const Record* record = records_.find(c);
  const size_t pending = record == nullptr ? 0 : record->pending.size();
  if (c.awaited == Connection::max_awaited || splicer_.is_full(c, pending)) return true;
  // Half of the tickets are kept so that every connection can have one.
  return pending > 0 && (pending == PendingResponses::capacity || record->pending.awaits_tunnel() ||
                         tickets_.used() >= tickets_.available());
}

[[gnu::noinline]] void ResponseReader::try_to_follow(Connection& c, const Packet& packet) {
  if (c.awaited > 0) return c.note_pipelining();
  // A client that has all that was sent, and asks again, is between responses.
  if (c.server_seen() && packet.ack == splicer_.sent_to_client(c) && !c.is_out_of_step()) {
    clear(c);
    c.follow_responses();
  }
}

[[gnu::noinline]] void ResponseReader::add_pending(Connection& c, const http::RequestHead& head,
                                                   const policy::Decision& decision) {
  PendingResponse item{.ahead = c.awaited,
                       .adds_quota = env_.config->response.on_allowed && !env_.watching &&
                                     decision.reply.quota != policy::Reply::no_quota,
                       .may_tunnel = head.wants_upgrade || head.is_connect,
                       .is_connect = head.is_connect,
                       .reply = decision.reply};
  if (item.adds_quota && (c.offset == 0 || !c.follows_responses())) {
    env_.count(Event::quota_headers_skipped);
    item.adds_quota = false;
  }
  if (!c.follows_responses()) {
    // The server's answer will not be read, so what follows the request may not be HTTP.
    if (item.may_tunnel) c.lose_place();
    item.may_tunnel = false;
    // A ticket then lasts until there is a sign of a response, or the next request.
    clear(c);
    if (decision.has_ticket && c.responses() == Responses::lost && !env_.watching)
      env_.decider.on_unmatched_response(decision.ticket, env_.now);
  }
  if (decision.has_ticket) tickets_[item.ticket = tickets_.take()] = decision.ticket;
  if (decision.has_ticket || item.adds_quota || item.may_tunnel) {
    records_.attach(c).pending.push_back(item);
  }
}

void ResponseReader::owe_reply(Connection& c, const policy::Reply& reply) {
  records_.attach(c).pending.push_back({.ahead = c.awaited, .is_own = true, .reply = reply});
  insert_due_replies(c);
  tidy(c);
}

bool ResponseReader::withdraw(Connection& c) {
  Record* record = records_.find(c);
  const bool begun = !c.response_body.done() || (record && record->head_bytes != flow::no_index);
  const bool answered = c.follows_responses() && c.awaited <= (begun ? 1 : 0);
  if (c.awaited > 0) --c.awaited;
  if (record != nullptr && !record->pending.empty()) {
    if (PendingResponse& last = record->pending.all().back();
        !last.is_own && last.ahead == c.awaited) {
      end_ticket(last);
      record->pending.pop_back();
    }
  }
  tidy(c);
  return answered;
}

void ResponseReader::end_ticket(PendingResponse& item) {
  if (item.ticket == flow::no_index) return;
  env_.decider.on_end(tickets_[item.ticket], env_.now);
  tickets_.give_back(std::exchange(item.ticket, flow::no_index));
}

void ResponseReader::end_response(Connection& c) {
  await_one_less(c);
  if (!c.has(flow::pending_responses)) return;
  PendingResponses& pending = records_[c].pending;
  if (PendingResponse* due = pending.due(); due != nullptr && !due->is_own) {
    end_ticket(*due);
    pending.pop_front();
  }
  if (pending.empty()) return;
  for (PendingResponse& item : pending.all()) item.ahead -= item.ahead > 0 ? 1 : 0;
  insert_due_replies(c);
}

[[gnu::noinline]] void ResponseReader::insert_due_replies(Connection& c) {
  Record& record = records_[c];
  if (!c.response_body.done() || record.head_bytes != flow::no_index || c.server_fin) return;
  for (const PendingResponse* due; (due = record.pending.due()) != nullptr && due->is_own;) {
    const std::string_view text = env_.reply_text.render(env_.decider, due->reply);
    if (!splicer_.insert_reply(c, text)) return c.refuse(RefusalState::aborting);
    record.pending.pop_front();
  }
}

[[gnu::noinline]] void ResponseReader::open_tunnel(Connection& c, const Packet& packet) {
  env_.count_unread(c, Uninspected::tunnel);
  const bool resets = env_.config->inspect.opaque == config::Inspect::Opaque::reset;
  if ((resets || c.is_refusing()) && env_.refuse(c, RefusalState::aborting)) {
    c.server_sent = c.server_read;  // The client gets none of this segment.
    return endpoints_.remember(c, packet, Side::inside);
  }
  clear(c);
  c.read_as(ClientProtocol::opaque);
}

void ResponseReader::add_quota(Connection& c, const policy::Reply& quota, std::string_view head,
                               uint32_t at) {
  const size_t size = env_.decider.render_quota(quota, head, quota_text_);
  if (size == 0) return;
  // If a segment ended inside the head's last line, the place has already crossed.
  const bool added =
      !before(at, c.server_read) && splicer_.insert_fields(c, {quota_text_.data(), size}, at);
  env_.count(added ? Event::quota_headers_added : Event::quota_headers_skipped);
}

/// `text` is a whole head, which begins at `start`.
void ResponseReader::take_head(Connection& c, const Packet& packet, const http::ResponseHead& head,
                               std::string_view text, uint32_t start) {
  constexpr uint16_t switching_protocols = 101;
  bool tunnels = head.status == switching_protocols;
  const bool is_final = head.status >= 200 || tunnels;
  if (c.awaited > 0) c.confirm_place();
  PendingResponse* due = c.has(flow::pending_responses) ? records_[c].pending.due() : nullptr;
  if (due != nullptr && !due->is_own && is_final) {
    if (due->ticket != flow::no_index) {
      env_.decider.on_response(tickets_[due->ticket], head.status, text, env_.now);
    }
    if (due->adds_quota && !tunnels) add_quota(c, due->reply, text, start + head.fields_end);
    // On a connection that was picked up, the CONNECT may have been text in another's body.
    tunnels |= due->is_connect && head.status / 100 == 2 && c.place() == StreamPlace::known;
    due->adds_quota = due->may_tunnel = false;
  }
  if (tunnels) return open_tunnel(c, packet);
  c.server_read = start + head.size;
  if (!is_final) return;
  c.response_body = head.body;
  if (head.body.done()) end_response(c);
}

[[gnu::noinline]] bool ResponseReader::read_head_in_pieces(Connection& c, const Packet& packet,
                                                           std::string_view rest) {
  Record& record = records_.attach(c);
  if (record.head_bytes == flow::no_index) {
    record.head_start = c.server_read;
    record.head_end = http::HeadEnd::of_response();
  }
  const uint32_t kept = c.server_read - record.head_start;
  if (kept + rest.size() > max_response_head) return false;

  const std::optional<size_t> last = record.head_end.feed(rest);
  if (!last) {
    if (!heads_.has_room(rest.size())) return false;
    heads_.append(record.head_bytes, env_.table.index_of(c), c.server_read, rest);
    c.server_read += rest.size();
    return true;
  }
  char* const whole = env_.scratch.data();
  heads_.copy(record.head_bytes, record.head_start, kept, whole);
  const std::string_view text(whole, kept + rest.copy(whole + kept, *last));
  heads_.clear(record.head_bytes);
  http::ResponseHead head;
  const http::Scan scan = http::scan_response(text, (c.awaited_head & 1) != 0, head);
  if (scan != http::Scan::complete || head.size != text.size()) return false;
  take_head(c, packet, head, text, record.head_start);
  return true;
}

/// False if it cannot be followed.
bool ResponseReader::read_head(Connection& c, const Packet& packet, std::string_view rest) {
  if (!c.has(flow::pending_responses) || records_[c].head_bytes == flow::no_index) {
    // Some servers send an empty line after a body, and no head is under way for that.
    if (rest[0] != 'H' && rest.find_first_not_of("\r\n") == rest.npos) {
      c.server_read += rest.size();
      return true;
    }
    http::ResponseHead head;
    const http::Scan scan = http::scan_response(rest, (c.awaited_head & 1) != 0, head);
    if (scan == http::Scan::complete) {
      take_head(c, packet, head, rest.substr(0, head.size), c.server_read);
    }
    if (scan != http::Scan::incomplete) return scan == http::Scan::complete;
  }
  return read_head_in_pieces(c, packet, rest);
}

bool ResponseReader::read_simple(Connection& c, const Packet& packet) {
  http::Body body = c.response_body;
  uint32_t data = packet.payload_size;
  if (data == 0) return true;
  if (body.done()) {
    http::ResponseHead head;
    const http::Scan scan = http::scan_response(packet.text(), (c.awaited_head & 1) != 0, head);
    if (scan != http::Scan::complete || head.status < 200) return false;
    body = head.body;
    data -= head.size;
  }
  if (data > body.data_left()) return false;
  body.skip_data(data);
  c.response_body = body;
  c.server_read = packet.data_end();
  if (body.done()) await_one_less(c);
  return true;
}

[[gnu::noinline, gnu::flatten]] void ResponseReader::read(Connection& c, const Packet& packet) {
  const uint32_t end = packet.data_end();
  while (before(c.server_read, end) && c.responses() == Responses::followed && !c.backend_gone()) {
    if (const uint64_t data = c.response_body.data_left()) {
      const uint32_t size = std::min<uint64_t>(data, end - c.server_read);
      c.response_body.skip_data(size);
      c.server_read += size;
      if (c.response_body.done()) end_response(c);
      continue;
    }
    const uint32_t offset = c.server_read - packet.seq;
    const std::string_view rest(packet.text().data() + offset, packet.payload_size - offset);
    if (c.response_body.done()) {
      if (!read_head(c, packet, rest)) lose(c);
    } else if (const auto size = c.response_body.read_framing(rest)) {
      c.server_read += *size;
      if (c.response_body.done()) end_response(c);
    } else {
      lose(c);
    }
  }
  tidy(c);
}

[[gnu::noinline]] void ResponseReader::lose(Connection& c) {
  if (c.responses() != Responses::followed) return;
  env_.count(Event::responses_lost);
  c.lose_responses();
  if (const Record* record = records_.find(c)) {
    if (record->pending.owes_reply()) c.refuse(RefusalState::aborting);
    if (record->pending.awaits_tunnel()) c.lose_place();
  }
  clear(c);
}

void ResponseReader::lose_and_charge(Connection& c) {
  if (c.has(flow::pending_responses) && c.responses() == Responses::followed && !env_.watching) {
    for (const PendingResponse& item : records_[c].pending.all()) {
      const bool is_settled = item.ahead == 0 && !c.response_body.done();
      if (item.ticket != flow::no_index && !is_settled)
        env_.decider.on_unmatched_response(tickets_[item.ticket], env_.now);
    }
  }
  lose(c);
}

void ResponseReader::tidy(Connection& c) {
  const Record* record = records_.find(c);
  if (record && record->pending.empty() && record->head_bytes == flow::no_index) records_.detach(c);
}

[[gnu::noinline]] void ResponseReader::clear(Connection& c) {
  Record* record = records_.find(c);
  if (record == nullptr) return;
  for (PendingResponse& item : record->pending.all()) end_ticket(item);
  heads_.clear(record->head_bytes);
  records_.detach(c);
}

void ResponseReader::save(const Connection& c, SnapshotWriter& out) {
  for (PendingResponse& item : records_[c].pending.all()) end_ticket(item);
  out.put(records_[c]);
  heads_.save(records_[c].head_bytes, out);
}

bool ResponseReader::load(Connection& c, SnapshotReader& in) {
  auto saved = in.take<Record>();
  SnapshotReader::require(saved.pending.size() <= PendingResponses::capacity);
  for (PendingResponse& item : saved.pending.all()) item.ticket = flow::no_index;
  saved.head_bytes = flow::no_index;
  return heads_.load((records_.attach(c) = saved).head_bytes, env_.table.index_of(c), in);
}

}  // namespace headgate::engine
