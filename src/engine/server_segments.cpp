#include "server_segments.hpp"

#include "client_segments.hpp"
#include "holding.hpp"
#include "lifecycle.hpp"
#include "refusal.hpp"
#include "server_stream.hpp"
#include "splicing.hpp"

namespace headgate::engine {
namespace {

void prove(Context& cx, Connection& c) {
  c.proven = true;
  if (c.standing == Standing::unproven || c.standing == Standing::half_open) {
    cx.table.move(c, Standing::established);
  }
}

/// The server acknowledges bytes that we never read, or far fewer than we thought it had.
[[gnu::noinline]] void on_stray_ack(Context& cx, Connection& c, uint32_t ack) {
  if (c.phase >= Phase::admitting) return;
  if (!after(ack, c.client_read)) {
    if (!c.proven) lose_place(cx, c, ack);
  } else if (c.phase >= Phase::searching) {
    c.client_read = c.client_acked = ack;
    cx.journals.clear(c.journal);
    prove(cx, c);
  } else if (const Work* work = cx.extras.work_of(c); cx.watching) {
    // A capture can have an acknowledgment before its data, so only later data proves a gap.
    if (work != nullptr && work->from_client.size > 0 &&
        !before(ack, cx.held.front(work->from_client).seq)) {
      step_over_gap(cx, c);
    }
  } else if (ack - c.client_read <= c.request_body.data_left()) {
    skip_request_body(cx, c, ack - c.client_read);
    c.client_acked = ack;
  } else {
    count_unread(cx, c, Uninspected::midstream);
    lose_place(cx, c, ack);
  }
}

void note_server_ack(Context& cx, Connection& c, const Packet& packet) {
  const uint32_t ack = c.shifted ? cx.splice(c).ack_to_client(packet.ack) : packet.ack;
  if (ack == c.client_acked) return;
  if (!flow::within(ack, c.client_acked, c.client_read + c.client_fin)) {
    return on_stray_ack(cx, c, ack);
  }
  c.client_acked = flow::earlier(ack, c.client_read);
  release_journal(cx, c, ack);
  if (c.journal_lost && c.client_acked == c.client_read) c.journal_lost = false;
  if (!c.proven) prove(cx, c);
}

/// The first sight of a server whose SYN-ACK was missed.
void meet_server(Context& cx, Connection& c, const Packet& packet) {
  c.server_seen = true;
  c.server_sent = packet.seq;
  c.server_scale = net::max_window_scale;
  if (const auto stamps = net::timestamps(packet)) c.server_timestamp = stamps->value;
  if (packet.seq != c.server_read && !c.responses_lost) lose_responses(cx, c);
}

bool is_early(const Connection& c, uint32_t seq) {
  return !c.responses_lost && after(seq, c.server_read) &&
         seq - c.server_read > c.response_body.data_left();
}

/// For a segment past a hole in the framing. It crosses if it can, so that the client reports the
/// hole at once, and a copy is read later. False if it takes the packet.
[[gnu::noinline]] bool let_early_cross(Context& cx, Connection& c, Packet& packet) {
  const Work* work = cx.extras.work_of(c);
  if (work != nullptr && work->ledger.inserts()) {  // Its number is not known yet.
    hold_for_later(cx, c, packet, Side::inside);
    return false;
  }
  if (hold_copy(cx, c, packet)) return true;
  const bool place_matters =
      c.awaited > 1 || c.phase == Phase::refusing || !cx.extras.work_of(c)->ledger.empty();
  if (place_matters && !cx.watching) {
    cx.drop(packet, Drop::out_of_order);
    return false;
  }
  lose_responses(cx, c);
  return true;
}

void take_server_data(Context& cx, Connection& c, Packet& packet) {
  if (is_early(c, packet.seq)) [[unlikely]] {
    if (!let_early_cross(cx, c, packet)) return;
  } else {
    read_server_bytes(cx, c, packet);
  }
  if (c.backend_gone()) return cx.drop(packet, Drop::refused);
  if (packet.has(tcp::fin)) {
    c.server_fin = true;
    if (c.client_fin && !c.shifted) mark_closed(cx, c);
  }
  send_to_client(cx, c, packet);
}

void drain_server(Context& cx, Connection& c) {
  for (Work* work = cx.extras.work_of(c); work != nullptr && work->from_server.size > 0;
       work = cx.extras.work_of(c)) {
    if (is_early(c, cx.held.front(work->from_server).seq)) break;
    Packet packet = cx.held.pop_front(work->from_server);
    if (!packet.is_copy) {
      take_server_data(cx, c, packet);
      continue;
    }
    read_server_bytes(cx, c, packet);
    cx.outbox.release(packet.frame);
    send_new_replies(cx, c);
  }
}

[[gnu::noinline]] void on_any_server_segment(Context& cx, Connection& c, Packet& packet) {
  c.seen_at_ms = cx.now_ms;
  if (c.phase >= Phase::admitting && c.phase != Phase::refusing) [[unlikely]] {
    return on_server_after_refusal(cx, packet);
  }
  // Servers are trusted, and summing all that they send would cost more than the rest together.
  // But where segments are cut anew, a fresh checksum must not cover up damage.
  if (cx.extras.work_of(c) != nullptr && !cx.intact(packet)) {
    return cx.drop(packet, Drop::bad_checksum);
  }
  if ((packet.flags & (tcp::ack | tcp::rst)) != tcp::ack) [[unlikely]] {
    // A reset may answer a client's stray segment, and then has that one's number.
    if (packet.has(tcp::rst) &&
        (!c.proven || flow::within(packet.seq, c.server_read, c.server_sent))) {
      mark_closed(cx, c);
    }
    send_to_client(cx, c, packet);
    return settle(cx, c);
  }

  if (!c.server_seen) meet_server(cx, c, packet);
  note_server_ack(cx, c, packet);
  if (c.backend_gone()) return cx.drop(packet, Drop::refused);
  note_server_timestamp(c, packet);
  if (after(packet.end(), c.server_sent)) {
    c.server_sent = packet.end();
    c.server_spoke = true;
    if (c.responses_lost) c.awaited = 0;
  }

  if (packet.end() != packet.seq) {
    take_server_data(cx, c, packet);
  } else {
    send_to_client(cx, c, packet);
  }
  if (c.anchor != flow::none) {
    drain_server(cx, c);
    drain_client(cx, c);
    settle(cx, c);
  }
}

}  // namespace

[[gnu::flatten]] void on_server_segment(Context& cx, Connection& c, Packet& packet) {
  // Header prediction: most are the next in order, and acknowledge all that the client has sent.
  const bool as_predicted = c.is_ordinary() && c.proven && packet.only_acknowledges() &&
                            packet.seq == c.server_sent && packet.seq == c.server_read &&
                            packet.ack == c.client_read;
  if (!as_predicted || !read_simple_response(c, packet)) [[unlikely]] {
    return on_any_server_segment(cx, c, packet);
  }
  c.seen_at_ms = cx.now_ms;
  c.client_acked = packet.ack;
  cx.journals.clear(c.journal);
  note_server_timestamp(c, packet);
  c.server_sent = c.server_read;
  cx.outbox.send(Side::outside, packet.frame);
}

}  // namespace headgate::engine
