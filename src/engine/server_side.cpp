#include "server_side.hpp"

namespace headgate::engine {
namespace {

/// Whether a hole in the responses' framing lies before it.
bool is_early(const Connection& c, uint32_t seq) {
  return c.responses() == Responses::followed && after(seq, c.server_read) &&
         seq - c.server_read > c.response_body.data_left();
}

/// Whether it is too far behind to be the saved connection's. Then that one has ended while frames
/// went round, and another has its ports.
bool is_of_successor(const Connection& c, const Packet& packet) {
  return c.restored && c.offset == 0 && c.server_seen() &&
         (before(packet.ack, c.client_acked) ||
          before(packet.seq, c.server_sent - 1 - (0xffffU << c.client_scale)));
}

/// For a segment that follows the SYN-ACK before the client's acknowledgment has been seen.
void note_missed_handshake(Connection& c, const Packet& packet) {
  if (!c.server_spoke) {  // Of two SYN cookies, the client took the one that this goes on from.
    const bool took_second = packet.seq - c.server_sent < packet.seq - c.server_read;
    c.server_read = c.server_sent = took_second ? c.server_sent : c.server_read;
  }
  // If it has finished the handshake without us, the client knows its own numbers.
  if (packet.end() != c.server_read || packet.ack != c.client_acked) c.offset = 0;
}

}  // namespace

Disposed ServerSide::on_segment(Connection& c, OwnedPacket&& packet) {
  // Header prediction: most are the next in order, and acknowledge all that the client has sent.
  const bool as_predicted =
      env_.takes_shortcuts && c.is_ordinary() &&
      c.has_only(flow::endpoints | flow::open_ticket | flow::pending_responses) &&
      packet.only_acknowledges() && packet.seq == c.server_sent && packet.seq == c.server_read &&
      packet.ack == c.client_read;
  const bool is_simple = !c.has(flow::pending_responses);
  if (!as_predicted || !(is_simple ? ResponseReader::read_simple(c, packet) : env_.intact(packet)))
      [[unlikely]] {
    return on_any_segment(c, std::move(packet));
  }
  c.seen_at_ms = env_.now_ms;
  c.restored = false;
  c.client_acked = packet.ack;
  bytes_.release_all(c);
  note_server_timestamp(c, packet);
  c.server_sent = packet.data_end();
  if (!is_simple) {
    responses_.read(c, packet);
    if (c.backend_gone()) return env_.outbox.drop(std::move(packet), Drop::refused);
  }
  return splicer_.to_client(c, std::move(packet));
}

[[gnu::noinline]] Disposed ServerSide::on_any_segment(Connection& c, OwnedPacket&& packet) {
  c.seen_at_ms = env_.now_ms;
  if (c.backend_gone() || held_.is_opening(c)) [[unlikely]] {
    endpoints_.answer_with_reset(c, packet, Side::inside);
    return env_.outbox.drop(std::move(packet), Drop::refused);
  }
  // Servers are trusted, and summing all that they send would cost more than the rest together.
  // But where segments are cut anew, a fresh checksum must not cover up damage.
  if (!c.has_only(flow::endpoints | flow::open_ticket | flow::pick_up) && !env_.intact(packet)) {
    return env_.outbox.drop(std::move(packet), Drop::bad_checksum);
  }
  if (packet.has(tcp::rst)) return on_reset(c, std::move(packet));
  if (!packet.has(tcp::ack)) return splicer_.to_client(c, std::move(packet));

  if (is_of_successor(c, packet)) [[unlikely]] {
    lifecycle_.forget(c);
    return env_.outbox.send(Side::outside, std::move(packet));
  }
  if (!c.server_seen()) meet(c, packet);
  if (c.retention() == Retention::half_open) note_missed_handshake(c, packet);
  note_ack(c, packet);
  note_server_timestamp(c, packet);
  if (after(packet.end(), c.server_sent)) note_new_bytes(c, packet);
  c.restored = false;
  if (packet.end() != packet.seq || c.backend_gone()) return take_data(c, std::move(packet));
  return splicer_.to_client(c, std::move(packet));
}

Disposed ServerSide::on_reset(Connection& c, OwnedPacket&& packet) {
  if (c.source() == SourceProof::unchecked) {
    sources_.note_server(packet);
    // Its answer to a probe already has the client's numbers.
    if (packet.seq == c.server_read) net::patch_seq(packet, packet.seq + c.offset);
    lifecycle_.forget(c);
    return env_.outbox.send(Side::outside, std::move(packet));
  }
  // A reset may answer a client's stray segment, and then has that one's number.
  if (c.source() != SourceProof::proven || c.responses() != Responses::followed ||
      flow::within(packet.seq, c.server_read, c.server_sent)) {
    responses_.clear(c);
    lifecycle_.close(c);
  }
  return splicer_.to_client(c, std::move(packet));
}

/// The first sight of a server whose SYN-ACK was missed.
void ServerSide::meet(Connection& c, const Packet& packet) {
  sources_.note_server(packet);
  endpoints_.note_server(c, packet);
  c.meet_server();
  c.server_sent = packet.seq;
  c.server_scale = net::max_window_scale;
  if (const auto stamps = net::timestamps(packet)) c.server_timestamp = stamps->value;
  if (c.source() == SourceProof::believed && packet.seq == c.server_read && c.is_read()) {
    c.follow_responses();
  }
  if (c.retention() == Retention::half_open) env_.table.move(c, Retention::unproven);
}

void ServerSide::note_ack(Connection& c, const Packet& packet) {
  const uint32_t ack = splicer_.splice(c).ack_to_client(packet.ack);
  if (ack == c.client_acked) return;
  if (!flow::within(ack, c.client_acked, c.client_read + c.client_fin)) return on_stray_ack(c, ack);
  c.client_acked = flow::earlier(ack, c.client_read);
  bytes_.release(c, ack);
  if (c.client_acked == c.client_read) c.set_copies(flow::Copies::kept);
  if (c.source() == SourceProof::believed) sources_.prove(c);
}

/// The server acknowledges bytes that we never read, or far fewer than we thought it had.
[[gnu::noinline]] void ServerSide::on_stray_ack(Connection& c, uint32_t ack) {
  if (before(ack, c.client_read) && (c.is_refusing() || c.source() == SourceProof::proven)) return;
  if (c.is_refusing()) {
    if (c.offset != 0) return;
    // The refused request has reached it another way, and a reply would answer the next one.
    responses_.lose(c);
    c.refuse(RefusalState::none);
  }
  if (c.offset != 0) return c.refuse(RefusalState::aborting);
  const bool had_place = c.is_read() && c.place() != StreamPlace::lost;
  if (had_place && after(ack, c.client_read) && env_.watching) {
    // A capture can have an acknowledgment before its data, so only later data proves a gap.
    const Packet* later = held_.front(c, Side::outside);
    if (later != nullptr && !before(ack, later->seq)) client_.step_over_gap(c);
  } else if (after(ack, c.client_read) && requests_.skip_body(c, ack - c.client_read)) {
    c.client_acked = ack;
  } else {
    if (had_place) env_.count_unread(c, Uninspected::midstream);
    if (!env_.watching) responses_.lose(c);
    requests_.jump_to(c, ack);
    if (c.has(flow::pick_up)) pick_up_.on_bytes_missed(c);
  }
}

void ServerSide::note_new_bytes(Connection& c, const Packet& packet) {
  if (c.restored && c.offset == 0 && after(packet.seq, c.server_sent)) {
    responses_.lose(c);
    if (!c.request_body.done()) c.lose_place();  // It has answered, so the body may be over.
  }
  if (c.has(flow::pick_up)) pick_up_.on_server_data(c);
  c.server_sent = packet.end();
  c.server_spoke = true;
  if (c.responses() == Responses::lost) {
    c.lose_responses();
    responses_.clear(c);
  }
}

void ServerSide::end_responses_at_fin(Connection& c) {
  if (c.server_fin && (c.server_sent - c.server_read <= 1 || c.responses() == Responses::lost)) {
    responses_.clear(c);
  }
}

Disposed ServerSide::take_data(Connection& c, OwnedPacket&& packet) {
  if (!is_early(c, packet.seq)) {
    responses_.read(c, packet);
  } else if (responses_.will_insert(c)) {
    return held_.hold(c, std::move(packet), Side::inside);
  } else if (!held_.hold_copy(c, packet)) {
    // It crosses if it can, so that the client reports the hole at once, and is read later.
    const bool place_matters = c.awaited > 1 || c.is_refusing() || c.has(flow::pending_responses);
    if (place_matters && !env_.watching) {
      return env_.outbox.drop(std::move(packet), Drop::out_of_order);
    }
    responses_.lose(c);
  }
  if (c.backend_gone()) return env_.outbox.drop(std::move(packet), Drop::refused);
  if (packet.has(tcp::fin)) {
    c.server_fin = true;
    if (c.client_fin && c.offset == 0) lifecycle_.close(c);
  }
  end_responses_at_fin(c);
  return splicer_.to_client(c, std::move(packet));
}

void ServerSide::drain(Connection& c) {
  while (const Packet* first = held_.front(c, Side::inside)) {
    if (is_early(c, first->seq) || c.backend_gone()) break;
    if (!held_.front_is_copy(c)) {
      done(take_data(c, held_.pop(c, Side::inside)));
      continue;
    }
    responses_.read(c, *first);
    done(env_.outbox.release(held_.pop(c, Side::inside)));
    end_responses_at_fin(c);
    splicer_.send_new_replies(c);
  }
}

}  // namespace headgate::engine
