#include "refusal.hpp"

#include "headgate/net/edit.hpp"
#include "lifecycle.hpp"
#include "splicing.hpp"

namespace headgate::engine {
namespace {

/// A body that is still arriving is discarded for this long, because a reset could erase the unread
/// reply (RFC 9112 §9.6).
constexpr uint32_t linger_ms = 30'000;
/// In answer to one segment. A longer reply goes on when the client repeats itself.
constexpr unsigned max_reply_segments = 16;
constexpr uint16_t open_window = 0xffff;

/// The client's segment, with what both forged answers to it need.
struct Prompt {
  explicit Prompt(const Packet& from_client)
      : packet(from_client),
        route(net::route_of(from_client, Side::outside)),
        stamps(net::timestamps(from_client)) {}

  /// Timestamps that pass the client's PAWS test (RFC 7323 §5.3).
  [[nodiscard]] std::optional<net::Timestamps> answer_stamps(const Connection& c) const {
    if (!stamps) return std::nullopt;
    const uint32_t newest =
        c.server_seen ? flow::later(c.server_timestamp, stamps->echo) : stamps->echo;
    return net::Timestamps{newest, stamps->value};
  }

  const Packet& packet;
  net::Route route;
  std::optional<net::Timestamps> stamps;
};

void reset_backend(Context& cx, const Connection& c, const Prompt& prompt) {
  cx.forge(prompt.route, Side::inside,
           {.seq = c.client_acked, .flags = tcp::rst, .timestamps = prompt.stamps});
}

/// Sends what the client lacks of the reply. Returns false if it has it all, and the FIN.
bool send_reply(Context& cx, const Connection& c, const Prompt& prompt) {
  if (c.server_fin) return false;
  const Packet& packet = prompt.packet;
  std::string_view text = cx.reply_text.render(cx.decider, cx.replies[cx.table.index_of(c)]);
  const uint32_t acked = after(packet.ack, c.server_sent) ? packet.ack - c.server_sent : 0;
  if (acked > text.size()) return false;
  text.remove_prefix(acked);

  // No timer guards the reply: the client's own retransmissions ask for it again. So the request is
  // acknowledged only by a segment that brings the whole reply with it.
  const uint32_t limit = payload_limit(c, prompt.stamps ? net::timestamps_bytes : 0);
  const bool whole = text.size() <= limit && text.size() <= uint32_t{packet.window()}
                                                                << c.client_scale;
  net::Segment segment{.seq = c.server_sent + acked,
                       .ack = whole ? packet.end() : c.client_read,
                       .window = open_window,
                       .timestamps = prompt.answer_stamps(c)};
  for (unsigned sent = 0; sent < max_reply_segments; ++sent) {
    segment.payload = text.substr(0, limit);
    segment.payload_sum = cx.reply_text.sum(segment.payload);
    text.remove_prefix(segment.payload.size());
    segment.flags = text.empty() ? tcp::ack | tcp::psh | tcp::fin : tcp::ack;
    cx.forge(prompt.route, Side::outside, segment);
    if (text.empty()) break;
    segment.seq += limit;
  }
  return true;
}

void answer_replied(Context& cx, Connection& c, const Packet& packet) {
  if (packet.end() == packet.seq) return;
  if (cx.now_ms - c.refused_at_ms > linger_ms) {
    c.phase = Phase::reset;
    return answer_with_reset(cx, packet, Side::outside);
  }
  const Prompt prompt(packet);
  if (!send_reply(cx, c, prompt)) {
    cx.forge(prompt.route, Side::outside,
             {.seq = packet.ack,
              .ack = packet.end(),
              .flags = tcp::ack,
              .window = open_window,
              .timestamps = prompt.answer_stamps(c)});
  } else if (!after(packet.seq, c.client_read)) {
    cx.count(Event::reply_resent);
    reset_backend(cx, c, prompt);
  }
}

bool earlier_responses_are_in(Context& cx, Connection& c, const Packet& packet) {
  if (!c.server_seen) return true;
  const uint32_t sent = cx.sent_to_client(c);
  // An acknowledgment of more than we saw means that responses now take another way.
  if (packet.ack != sent) return after(packet.ack, sent);
  if (c.server_fin) return true;
  if (c.awaited > 0) return false;
  if (!c.responses_lost) {
    const Work* work = cx.extras.work_of(c);
    return c.response_body.done() && (work == nullptr || (!work->response && work->ledger.empty()));
  }
  // Without framing, the sign of an end is a server that was silent while the client timed out.
  return packet.payload_size > 0 && !c.server_spoke;
}

void finish_refusal(Context& cx, Connection& c, const Packet& packet) {
  // Unseen responses to earlier requests may still be on their way, and a reply would cut in.
  const bool resets = c.refusal_resets || (!c.server_seen && (c.awaited > 0 || c.pipelines_unseen));
  c.client_acked = c.shifted ? cx.splice(c).seq_to_server(c.client_read) : c.client_read;
  c.server_sent = packet.ack;
  c.refused_at_ms = cx.now_ms;
  strip(cx, c);

  const Prompt prompt(packet);
  reset_backend(cx, c, prompt);
  if (c.refusal_drops) {
    c.phase = Phase::dropped;
    cx.table.move(c, c.proven ? Standing::pinned : Standing::unproven);
    return;
  }
  mark_closed(cx, c);
  c.phase = resets ? Phase::reset : Phase::replied;
  if (resets) {
    answer_with_reset(cx, packet, Side::outside);
  } else {
    send_reply(cx, c, prompt);
  }
}

}  // namespace

[[gnu::noinline]] void begin_refusal(Context& cx, Connection& c, config::Action action,
                                     const policy::Reply& reply) {
  c.phase = Phase::refusing;
  c.refusal_drops = action == config::Action::drop;
  c.refusal_resets = action == config::Action::reset;
  c.server_spoke = false;
  cx.replies[cx.table.index_of(c)] = reply;
  cx.replies[cx.table.index_of(c)].keep_alive = false;
  if (Work* work = cx.extras.work_of(c)) {
    cancel_pause(cx, *work);
    cx.extras.end_request(*work);
  }
}

[[gnu::flatten]] void continue_refusal(Context& cx, Connection& c, Packet& packet) {
  if (earlier_responses_are_in(cx, c, packet)) {
    finish_refusal(cx, c, packet);
    return cx.drop(packet, Drop::refused);
  }
  if (after(packet.end(), c.client_read) && packet.end() != packet.seq) {
    c.server_spoke = packet.ack != cx.sent_to_client(c);
    cx.stats.drops[Drop::refused].add();
    net::truncate(packet, before(packet.seq, c.client_read) ? c.client_read - packet.seq : 0);
  }
  send_to_server(cx, c, packet);
}

void on_client_after_refusal(Context& cx, Connection& c, Packet& packet) {
  if (c.phase == Phase::reset) answer_with_reset(cx, packet, Side::outside);
  if (c.phase == Phase::replied && (packet.flags & (tcp::ack | tcp::rst)) == tcp::ack) {
    answer_replied(cx, c, packet);
  }
  cx.drop(packet, Drop::refused);
}

void on_server_after_refusal(Context& cx, Packet& packet) {
  answer_with_reset(cx, packet, Side::inside);
  cx.drop(packet, Drop::refused);
}

void answer_with_reset(Context& cx, const Packet& packet, Side from) {
  if (packet.has(tcp::rst)) return;
  net::Segment reset{.seq = packet.ack, .flags = tcp::rst};
  if (!packet.has(tcp::ack)) {
    reset = {.ack = packet.end() + (packet.has(tcp::syn) ? 1 : 0), .flags = tcp::rst | tcp::ack};
  }
  if (const auto stamps = net::timestamps(packet)) reset.timestamps = {stamps->echo, stamps->value};
  cx.forge(net::route_of(packet, from), from, reset);
}

}  // namespace headgate::engine
