#include "refusals.hpp"

namespace headgate::engine {
namespace {

/// A body that is still arriving is discarded for this long, because a reset could erase the unread
/// reply (RFC 9112 §9.6).
constexpr uint32_t linger_ms = 30'000;
/// In answer to one segment. A longer reply goes on when the client repeats itself.
constexpr unsigned max_reply_segments = 16;
/// Without framing, the only sign that a response has ended is a server that stays silent.
constexpr uint32_t silence_ms = 1000;
constexpr uint16_t open_window = 0xffff;

}  // namespace

/// The client's segment, with what both forged answers to it need. Its timestamps are not a
/// std::optional, a copy of which would wait for the stores that have just made it.
struct Refusals::Prompt {
  explicit Prompt(const Packet& from_client)
      : packet(from_client), route(net::route_of(from_client, Side::outside)) {
    if (const auto sent = net::timestamps(from_client)) {
      has_stamps = true;
      stamps = *sent;
    }
  }

  /// With timestamps that pass the client's PAWS test (RFC 7323 §5.3).
  [[nodiscard]] net::Segment answer(const Connection& c, uint32_t seq, uint32_t ack) const {
    net::Segment segment{seq, ack, tcp::ack, open_window};
    if (!has_stamps) return segment;
    segment.timestamps.emplace(net::Timestamps{
        c.server_seen() ? flow::later(c.server_timestamp, stamps.echo) : stamps.echo,
        stamps.value});
    return segment;
  }

  const Packet& packet;
  net::Route route;
  bool has_stamps = false;
  net::Timestamps stamps{};
};

bool Refusals::begin(Connection& c, config::Action action, const policy::Reply& reply) {
  c.server_spoke = true;
  (replies_[env_.table.index_of(c)] = reply).keep_alive = false;
  if (action == config::Action::reply) return env_.refuse(c, RefusalState::will_reply);
  return env_.refuse(
      c, action == config::Action::drop ? RefusalState::will_drop : RefusalState::will_reset);
}

bool Refusals::is_due(const Connection& c, const Packet& packet) const {
  if (!c.server_seen()) return true;
  if (packet.ack != splicer_.sent_to_client(c)) return false;
  if (c.server_fin) return true;
  if (c.awaited > 0) return false;
  if (c.follows_responses()) return c.response_body.done() && !c.has(flow::pending_responses);
  return c.refusal() != RefusalState::will_reply ||
         (!c.server_spoke && env_.now_ms - c.since_ms >= silence_ms);
}

[[gnu::noinline]] Disposed Refusals::hold_back(Connection& c, OwnedPacket&& packet) {
  if (c.responses() == Responses::lost &&
      (c.server_spoke || packet.ack != splicer_.sent_to_client(c))) {
    c.server_spoke = false;
    c.since_ms = env_.now_ms;
  }
  if (after(packet.end(), c.client_read) && packet.end() != packet.seq) {
    env_.stats.drops[Drop::refused].add();
    net::truncate(packet, before(packet.seq, c.client_read) ? c.client_read - packet.seq : 0);
  }
  return splicer_.to_server(c, std::move(packet));
}

void Refusals::reset_backend(const Connection& c, const Prompt& prompt) {
  net::Segment reset{.seq = c.client_acked, .flags = tcp::rst};
  if (prompt.has_stamps) reset.timestamps = prompt.stamps;
  endpoints_.send(c, prompt.route, Side::inside, reset);
}

/// Sends what the client lacks of the reply. Returns false if it has it all, and the FIN.
bool Refusals::send_reply(const Connection& c, const Prompt& prompt) {
  if (c.server_fin) return false;
  const Packet& packet = prompt.packet;
  std::string_view text = env_.reply_text.render(env_.decider, replies_[env_.table.index_of(c)]);
  const uint32_t acked = after(packet.ack, c.server_sent) ? packet.ack - c.server_sent : 0;
  if (acked > text.size()) return false;
  text.remove_prefix(acked);

  // No timer guards the reply: the client's own retransmissions ask for it again. So the request is
  // acknowledged only by a segment that brings the whole reply with it.
  const uint32_t limit = payload_limit(c, prompt.has_stamps ? net::timestamps_bytes : 0);
  const uint32_t window = uint32_t{packet.window()} << c.client_scale;
  net::Segment segment =
      prompt.answer(c, c.server_sent + acked,
                    text.size() <= std::min(limit, window) ? packet.end() : c.client_read);
  for (unsigned sent = 0; sent < max_reply_segments; ++sent) {
    segment.payload = text.substr(0, limit);
    segment.payload_sum = env_.reply_text.sum(segment.payload);
    text.remove_prefix(segment.payload.size());
    segment.flags = text.empty() ? tcp::ack | tcp::psh | tcp::fin : tcp::ack;
    endpoints_.send(c, prompt.route, Side::outside, segment);
    if (text.empty()) break;
    segment.seq += limit;
  }
  return true;
}

void Refusals::finish(Connection& c, const Packet& packet) {
  // Unseen responses to earlier requests may still be on their way, and a reply would cut in.
  const bool may_cut_in = c.responses() == Responses::unseen_pipelined ||
                          (c.responses() == Responses::unseen && c.awaited > 0);
  c.client_acked = splicer_.splice(c).seq_to_server(c.client_read);
  c.server_sent = packet.ack;
  c.since_ms = env_.now_ms;
  const Prompt prompt(packet);
  reset_backend(c, prompt);
  if (c.refusal() == RefusalState::will_drop) {
    c.refuse(RefusalState::dropped);
  } else if (c.refusal() == RefusalState::will_reset || may_cut_in) {
    c.refuse(RefusalState::reset);
    endpoints_.answer_with_reset(c, packet, Side::outside);
  } else {
    c.refuse(RefusalState::replied);
    send_reply(c, prompt);
  }
}

void Refusals::answer(Connection& c, const Packet& packet) {
  const bool asks = c.refusal() == RefusalState::replied && packet.end() != packet.seq &&
                    (packet.flags & (tcp::ack | tcp::rst)) == tcp::ack;
  if (asks && env_.now_ms - c.since_ms > linger_ms) c.refuse(RefusalState::reset);
  if (c.refusal() == RefusalState::reset)
    return endpoints_.answer_with_reset(c, packet, Side::outside);
  if (!asks) return;
  const Prompt prompt(packet);
  if (!send_reply(c, prompt)) {
    endpoints_.send(c, prompt.route, Side::outside, prompt.answer(c, packet.ack, packet.end()));
  } else if (!after(packet.seq, c.client_read)) {
    env_.count(Event::reply_resent);
    reset_backend(c, prompt);
  }
}

}  // namespace headgate::engine
