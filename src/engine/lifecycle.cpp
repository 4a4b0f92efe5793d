#include "lifecycle.hpp"

namespace headgate::engine {
namespace {

void close_ticket(Context& cx, Anchor& anchor) {
  if (anchor.open_ticket) cx.decider.on_end(*anchor.open_ticket, cx.now);
  anchor.open_ticket.reset();
}

[[gnu::noinline]] void empty_out(Context& cx, Work& work) {
  cancel_pause(cx, work);
  drop_held(cx, work.from_client, Drop::refused);
  drop_held(cx, work.from_server, Drop::refused);
  cx.extras.end_request(work);
  work.response.reset();
  cx.journals.clear(work.response_bytes);
  cx.journals.clear(work.inserted_bytes);
  work.insertions.clear();
  work.cuts.clear();
  work.ledger.clear();
}

}  // namespace

[[gnu::noinline]] void settle(Context& cx, Connection& c) {
  if (c.anchor == flow::none) return;
  if (const Work* work = cx.extras.work_of(c)) {
    if (work->empty()) {
      cx.extras.release_work(c);
    } else {
      cx.extras.schedule(*work);
    }
  }
  const Anchor& anchor = cx.extras.anchor_of(c);
  if (c.shifted || anchor.proxied || anchor.open_ticket) {
    if (c.standing == Standing::established) cx.table.move(c, Standing::pinned);
  } else if (anchor.work == flow::none) {
    cx.extras.release_anchor(c);
  }
}

void mark_closed(Context& cx, Connection& c) {
  if (c.standing != Standing::closed) cx.table.move(c, Standing::closed);
  if (c.anchor != flow::none) close_ticket(cx, cx.extras.anchor_of(c));
}

void strip(Context& cx, Connection& c) {
  cx.journals.clear(c.journal);
  if (c.anchor == flow::none) return;
  if (Work* work = cx.extras.work_of(c)) {
    empty_out(cx, *work);
    cx.extras.release_work(c);
  }
  close_ticket(cx, cx.extras.anchor_of(c));
  cx.extras.release_anchor(c);
  c.shifted = false;
}

void forget(Context& cx, Connection& c) {
  strip(cx, c);
  cx.table.erase(c);
}

void abort(Context& cx, Connection& c) {
  const Anchor& anchor = cx.extras.anchor_of(c);
  const flow::Splice splice = cx.splice(c);
  net::Segment to_server{.seq = splice.seq_to_server(c.client_read) + c.client_fin,
                         .flags = tcp::rst};
  net::Segment to_client{.seq = splice.seq_to_client(c.server_sent), .flags = tcp::rst};
  if (anchor.client_timestamp) {
    to_server.timestamps = {*anchor.client_timestamp, c.server_timestamp};
    to_client.timestamps = {c.server_timestamp, *anchor.client_timestamp};
  }
  // Only the exact next sequence number resets; any other draws a challenge ACK (RFC 5961 §3.2).
  // That is answered in the reset phase.
  cx.forge(anchor.route, Side::inside, to_server);
  cx.forge(anchor.route, Side::outside, to_client);
  strip(cx, c);
  c.phase = Phase::reset;
  mark_closed(cx, c);
}

void cancel_pause(Context& cx, Work& work) {
  if (work.pause == Pause::for_redis || work.pause == Pause::answered) {
    cx.decider.cancel(work.decision.wait);
  }
  work.pause = Pause::none;
}

void drop_held(Context& cx, flow::HeldFrames::Queue& queue, Drop reason) {
  while (queue.size > 0) {
    const Packet packet = cx.held.pop_front(queue);
    if (packet.is_copy) {
      cx.outbox.release(packet.frame);
    } else {
      cx.drop(packet, reason);
    }
  }
}

void lose_place(Context& cx, Connection& c, uint32_t seq) {
  if (c.shifted) {
    abort(cx, c);
    return;
  }
  if (Work* work = cx.extras.work_of(c)) {
    cancel_pause(cx, *work);
    cx.extras.end_request(*work);
  }
  cx.journals.clear(c.journal);
  c.journal_lost = false;
  c.request_body = {};
  c.client_read = c.client_acked = seq;
  if (c.phase == Phase::http) {
    c.phase = Phase::searching;
  } else if (c.phase < Phase::searching) {
    c.phase = Phase::opaque;
    count_unread(cx, c, Uninspected::midstream);
  }
}

void stop_reading(Context& cx, Connection& c) {
  if (Work* work = cx.extras.work_of(c)) {
    cancel_pause(cx, *work);
    cx.extras.end_request(*work);
  }
  c.phase = Phase::opaque;
  c.request_body = {};
  c.responses_lost = true;
  c.awaited = 0;
}

void give_up_request(Context& cx, Connection& c, Event why) {
  cx.count(why);
  // What looked like a head on a connection that was picked up may be part of an upload.
  if (c.picked_up || cx.watching) {
    count_unread(cx, c, Uninspected::midstream);
    lose_place(cx, c, c.client_read);
    settle(cx, c);
  } else {
    abort(cx, c);
  }
}

void count_unread(Context& cx, Connection& c, Uninspected why) {
  if (!c.counted_unread) cx.stats.uninspected[why].add();
  c.counted_unread = true;
}

}  // namespace headgate::engine
