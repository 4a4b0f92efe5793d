#include "client_segments.hpp"

#include "headgate/net/edit.hpp"
#include "holding.hpp"
#include "lifecycle.hpp"
#include "refusal.hpp"
#include "requests.hpp"
#include "server_stream.hpp"
#include "splicing.hpp"

namespace headgate::engine {
namespace {

void on_client_reset(Context& cx, Connection& c, Packet& packet) {
  // The server ignores a reset with any other number (RFC 5961 §3.2).
  const bool exact = packet.seq == c.client_read + c.client_fin || packet.seq == c.client_acked;
  if (exact) mark_closed(cx, c);
  send_to_server(cx, c, packet);
  settle(cx, c);
}

/// False if the server would not accept the handshake's last segment.
bool finish_handshake(Context& cx, Connection& c, const Packet& packet) {
  if (!c.server_seen) {
    c.server_read = c.server_sent = packet.ack;
    cx.table.move(c, Standing::unproven);
    return true;
  }
  if (!flow::within(packet.ack, c.server_read, c.server_sent) && !cx.watching) return false;
  c.proven = true;
  cx.table.move(c, Standing::established);
  return true;
}

/// With the server out of sight, the client's acknowledgment is all that tells of a response.
void follow_by_hearsay(Context& cx, Connection& c, uint32_t ack) {
  constexpr uint32_t longest_memory = 1 << 30;
  if (!after(ack, c.server_sent)) return;
  c.server_read = c.server_sent = ack;
  c.awaited = c.awaited_head = 0;
  release_journal(cx, c, c.client_read);
  c.client_acked = flow::later(c.client_acked, c.client_read - longest_memory);
}

/// If the client has the responses' missing bytes, they went another way and will never cross.
void give_up_acknowledged_hole(Context& cx, Connection& c, uint32_t ack) {
  Work* work = cx.extras.work_of(c);
  if (work == nullptr || work->from_server.size == 0 || work->ledger.inserts() || cx.watching)
    return;
  if (c.shifted || before(ack, cx.held.front(work->from_server).seq)) return;
  give_up_responses(cx, c, *work);
}

void note_client_fin(Context& cx, Connection& c) {
  c.client_fin = true;
  if (!c.server_seen || (c.server_fin && !c.shifted)) mark_closed(cx, c);
}

bool pick_up(Context& cx, Connection& c, const Packet& packet) {
  // The server reads on from what it has acknowledged, wherever the segment begins.
  const uint32_t from = c.server_seen ? flow::later(packet.seq, c.client_read) : packet.seq;
  if (!before(from, packet.data_end())) return false;
  if (!http::may_start_request(packet.text().substr(from - packet.seq))) {
    count_unread(cx, c, Uninspected::midstream);
    return false;
  }
  c.phase = Phase::http;
  c.picked_up = true;
  c.proven = c.proven && from == c.client_read;
  c.client_read = c.client_acked = from;
  return true;
}

/// Whether the bytes that come again are the ones that were read. Otherwise takes the packet.
bool check_repeat(Context& cx, Connection& c, Packet& packet) {
  if (cx.watching || packet.payload_size == 0) return true;
  if (c.journal_lost && after(packet.data_end(), c.client_acked)) {
    cx.extras.anchor(c, packet, Side::outside);
    cx.count(Event::evicted_and_reset);
    abort(cx, c);
  } else if (cx.journals.agrees(c.journal, packet.seq, packet.text())) {
    return true;
  }
  cx.drop(packet, Drop::altered_retransmission);
  return false;
}

/// Whether the bytes before a segment are all body, so that it can be read without them.
bool skip_to(Context& cx, Connection& c, uint32_t seq) {
  const uint32_t gap = seq - c.client_read;
  if (c.request_body.data_left() < gap) return false;
  skip_request_body(cx, c, gap);
  return true;
}

bool is_guess(const Connection& c, uint32_t seq) {
  if (before(seq, c.client_read)) return !c.proven && before(seq, c.client_acked);
  return c.picked_up && seq - c.client_read > c.request_body.data_left();
}

/// Sends the bytes of a segment that lie before `client_read`, and leaves the segment to the
/// caller.
void send_front(Context& cx, Connection& c, const Packet& packet) {
  if (cx.watching || !before(packet.seq, c.client_read)) return;
  const std::string_view front = packet.text().substr(0, c.client_read - packet.seq);
  if (const auto frame = cx.outbox.blank(packet.payload_at + front.size())) {
    Packet part = net::with_payload(packet, *frame, front, packet.flags & ~tcp::fin);
    send_to_server(cx, c, part);
  }
}

/// The bytes of a hole may have reached the server by another path. An idle server says so only if
/// it is asked, as by a keep-alive probe (RFC 9293 §3.8.4).
void ask_server_where_it_is(Context& cx, Connection& c, const Packet& packet) {
  if (!c.server_seen || cx.watching) return;
  if (const auto frame = cx.outbox.blank(packet.payload_at)) {
    Packet probe = net::with_payload(packet, *frame, {}, tcp::ack);
    probe.seq = c.client_acked - 1;
    net::patch_seq(probe, probe.seq);
    send_to_server(cx, c, probe);
  }
}

/// For a segment that is not simply the next one. True if it has bytes to read at `client_read`.
/// Otherwise takes the packet.
bool put_in_order(Context& cx, Connection& c, Packet& packet) {
  const Work* work = cx.extras.work_of(c);
  const bool paused = work != nullptr && work->paused();
  if (c.phase < Phase::searching && !paused && !c.shifted && is_guess(c, packet.seq)) {
    lose_place(cx, c, packet.seq);
  }
  if (before(packet.seq, c.client_read) && !check_repeat(cx, c, packet)) return false;

  if (c.phase == Phase::opaque || (c.phase == Phase::searching && !pick_up(cx, c, packet))) {
    if (c.phase == Phase::opaque) c.client_read = flow::later(c.client_read, packet.data_end());
    if (packet.has(tcp::fin)) note_client_fin(cx, c);
    send_to_server(cx, c, packet);
  } else if (c.phase == Phase::refusing) {
    continue_refusal(cx, c, packet);
  } else if (!after(packet.end(), c.client_read)) {
    send_to_server(cx, c, packet);
  } else if (!after(packet.seq, c.client_read)) {
    if (!paused) return true;
    // The server may have lost it, and the pause may wait for its answer.
    send_front(cx, c, packet);
    cx.drop(packet, Drop::duplicate_of_held);
  } else if (c.server_seen && !cx.watching && packet.seq - c.client_acked > c.max_server_window() &&
             !c.swallowing) {
    ask_server_where_it_is(cx, c, packet);
    cx.drop(packet, Drop::out_of_window);
  } else if (!paused && skip_to(cx, c, packet.seq)) {
    return true;
  } else {
    const bool is_repeat = work != nullptr && cx.held.covers(work->from_client, packet);
    if (is_repeat && !paused) ask_server_where_it_is(cx, c, packet);
    hold_for_later(cx, c, packet, Side::outside);
  }
  return false;
}

/// From `client_read` on, the segment's bytes may not pass, or not yet.
[[gnu::noinline]] void stop_short(Context& cx, Connection& c, Packet& packet) {
  const Work* work = cx.extras.work_of(c);
  if (c.phase == Phase::refusing) {
    continue_refusal(cx, c, packet);
  } else if (work != nullptr && work->paused()) {
    hold_first(cx, c, packet);
  } else {
    cx.drop(packet, Drop::no_buffer);
  }
}

/// Whatever passed while the segment was held could make it fail the server's PAWS test.
void freshen_timestamp(Context& cx, const Connection& c, const Packet& held) {
  const std::span<uint8_t> stamps = net::find_option(held, net::Option::timestamps);
  const std::optional<uint32_t> newest = cx.extras.anchor_of(c).client_timestamp;
  if (stamps.size() == 8 && newest) {
    net::patch(held, stamps.data(), flow::later(base::load_be32(stamps.data()), *newest));
  }
}

}  // namespace

void take_client_data(Context& cx, Connection& c, Packet& packet, Lookahead* ahead, bool was_held) {
  const bool is_next =
      packet.seq == c.client_read && c.phase == Phase::http && c.anchor == flow::none;
  if (!is_next && !put_in_order(cx, c, packet)) return;

  const uint32_t read_from = c.client_read;
  read_client_bytes(cx, c, packet, ahead);
  if (c.client_read != packet.data_end()) {
    if (c.client_read != read_from || !was_held) send_front(cx, c, packet);
    return stop_short(cx, c, packet);
  }
  if (packet.has(tcp::fin)) note_client_fin(cx, c);
  send_to_server(cx, c, packet);
}

[[gnu::noinline]] void on_client_segment(Context& cx, Connection& c, Packet& packet,
                                         Lookahead* ahead) {
  c.seen_at_ms = cx.now_ms;
  // Summing bulk data that nothing reads would be wasted.
  const bool only_passes = c.phase == Phase::opaque && c.journal == flow::none && !c.shifted &&
                           c.standing != Standing::half_open && !packet.has(tcp::fin | tcp::rst);
  if (ahead == nullptr && !only_passes && !cx.intact(packet))
    return cx.drop(packet, Drop::bad_checksum);

  if (c.phase >= Phase::admitting && c.phase != Phase::refusing) [[unlikely]] {
    return on_client_after_refusal(cx, c, packet);
  }
  if ((packet.flags & (tcp::ack | tcp::rst | tcp::urg)) != tcp::ack) [[unlikely]] {
    if (packet.has(tcp::rst)) return on_client_reset(cx, c, packet);
    if (!packet.has(tcp::ack)) return cx.drop(packet, Drop::bad_header);
    // A server takes the urgent byte out of the stream, and would read other bytes than we do.
    if (c.phase != Phase::opaque) return cx.drop(packet, Drop::urgent_data);
  }
  if (c.standing == Standing::half_open && !finish_handshake(cx, c, packet)) [[unlikely]] {
    if (packet.payload_size > 0) return cx.drop(packet, Drop::out_of_window);
    return cx.outbox.send(Side::inside, packet.frame);
  }
  if (!c.server_seen) follow_by_hearsay(cx, c, packet.ack);
  if (c.anchor != flow::none) {
    note_client_progress(cx, c, packet);
    give_up_acknowledged_hole(cx, c, packet.ack);
  }

  if (packet.payload_size > 0 || packet.has(tcp::fin)) {
    take_client_data(cx, c, packet, ahead);
  } else if (c.phase == Phase::refusing) {
    continue_refusal(cx, c, packet);
  } else {
    send_to_server(cx, c, packet);
  }
  if (c.anchor != flow::none) {
    drain_client(cx, c);
    settle(cx, c);
  }
}

[[gnu::flatten]] void on_request_segment(Context& cx, Connection& c, Packet& packet,
                                         Lookahead ahead) {
  const uint32_t size = packet.payload_size;
  const bool as_predicted = c.is_ordinary() && packet.only_acknowledges() &&
                            packet.seq == c.client_read && c.request_body.done() &&
                            c.awaited == 0 && ahead.request.head->size == size &&
                            cx.journals.has_room(size) &&
                            (c.standing != Standing::half_open || finish_handshake(cx, c, packet));
  if (!as_predicted) [[unlikely]] {
    return on_client_segment(cx, c, packet, &ahead);
  }
  c.seen_at_ms = cx.now_ms;
  if (judge(cx, c, packet, ahead.request, &ahead.prepared)) {
    cx.journals.append(c.journal, cx.table.index_of(c), packet.seq, packet.text());
    c.client_read += size;
    send_to_server(cx, c, packet);
  } else {
    stop_short(cx, c, packet);
  }
  if (c.anchor != flow::none) settle(cx, c);
}

[[gnu::noinline]] void drain_client(Context& cx, Connection& c) {
  Work* work = cx.extras.work_of(c);
  if (work != nullptr && work->pause == Pause::for_responses) work->pause = Pause::none;
  for (; work != nullptr && work->from_client.size > 0 && !work->paused();
       work = cx.extras.work_of(c)) {
    const uint32_t seq = cx.held.front(work->from_client).seq;
    const bool is_early = c.phase < Phase::searching && after(seq, c.client_read) &&
                          seq - c.client_read > c.request_body.data_left();
    if (is_early) break;
    Packet packet = cx.held.pop_front(work->from_client);
    freshen_timestamp(cx, c, packet);
    take_client_data(cx, c, packet, nullptr, true);
    // A decision is for the bytes that were held, and must not go to others in their place.
    work = cx.extras.work_of(c);
    if (work != nullptr && work->pause >= Pause::granted) cancel_pause(cx, *work);
  }
}

void step_over_gap(Context& cx, Connection& c) {
  const uint32_t seq = cx.held.front(cx.extras.work_of(c)->from_client).seq;
  if (after(seq, c.client_read)) {
    count_unread(cx, c, Uninspected::midstream);
    lose_place(cx, c, seq);
  }
  drain_client(cx, c);
}

}  // namespace headgate::engine
