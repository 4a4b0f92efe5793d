#include "client_side.hpp"

namespace headgate::engine {

Disposed ClientSide::on_request(Connection& c, OwnedPacket&& packet, Lookahead ahead) {
  const bool is_next = packet.only_acknowledges() && packet.seq == c.client_read;
  if (is_next && c.retention() == Retention::half_open) sources_.finish_handshake(c, packet);
  if (is_next && c.has(flow::edits)) splicer_.on_client_ack(c, packet.ack);
  const bool as_predicted =
      is_next && c.is_ordinary() && c.has_only(flow::endpoints | flow::open_ticket) &&
      c.request_body.done() && c.awaited == 0 && ahead.request.head->size == packet.payload_size &&
      bytes_.has_room(packet.payload_size);
  if (!as_predicted) [[unlikely]]
    return on_segment(c, std::move(packet), &ahead);
  c.seen_at_ms = env_.now_ms;
  if (!requests_.judge(c, packet, ahead.request, &ahead.prepared)) {
    return stop_short(c, std::move(packet));
  }
  if (c.has(flow::edits)) [[unlikely]]
    endpoints_.note_client(c, packet);
  requests_.consume(c, packet.text());
  return splicer_.to_server(c, std::move(packet));
}

[[gnu::noinline]] Disposed ClientSide::on_segment(Connection& c, OwnedPacket&& packet,
                                                  Lookahead* ahead) {
  // Summing bulk data that nothing reads would be wasted.
  const bool only_passes = !c.is_read() && c.copied == flow::no_index && !c.has(flow::edits) &&
                           c.source() != SourceProof::unchecked && !packet.has(tcp::fin | tcp::rst);
  if (ahead == nullptr && !only_passes && !env_.intact(packet)) {
    return env_.outbox.drop(std::move(packet), Drop::bad_checksum);
  }
  if (c.backend_gone() || held_.is_opening(c)) [[unlikely]] {
    c.seen_at_ms = env_.now_ms;
    refusals_.answer(c, packet);
    return env_.outbox.drop(std::move(packet), Drop::refused);
  }
  if ((packet.flags & (tcp::ack | tcp::rst | tcp::urg)) != tcp::ack) [[unlikely]] {
    if (packet.has(tcp::rst)) return on_reset(c, std::move(packet));
    if (!packet.has(tcp::ack)) return env_.outbox.drop(std::move(packet), Drop::bad_header);
    // A server takes the urgent byte out of the stream, and would read other bytes than we do.
    if (c.is_read()) return env_.outbox.drop(std::move(packet), Drop::urgent_data);
  }
  return take(c, std::move(packet), ahead, false);
}

Disposed ClientSide::on_reset(Connection& c, OwnedPacket&& packet) {
  // The server ignores a reset with any other number (RFC 5961 §3.2).
  if (packet.seq != c.client_read + c.client_fin && packet.seq != c.client_acked) {
    return splicer_.to_server(c, std::move(packet));
  }
  if (c.source() == SourceProof::unchecked) {
    lifecycle_.forget(c);
    return env_.outbox.send(Side::inside, std::move(packet));
  }
  if (!c.is_read() || !env_.refuse(c, RefusalState::reset)) {
    responses_.clear(c);
    lifecycle_.close(c);
    return splicer_.to_server(c, std::move(packet));
  }
  // A client could make its reset one that the server never acts on, and go on uncounted.
  endpoints_.send(c, net::route_of(packet, Side::outside), Side::inside,
                  {.seq = splicer_.splice(c).seq_to_server(packet.seq),
                   .flags = tcp::rst,
                   .timestamps = net::timestamps(packet)});
  lifecycle_.strip(c);
  lifecycle_.close(c);
  return env_.outbox.release(std::move(packet));
}

Disposed ClientSide::take(Connection& c, OwnedPacket&& packet, Lookahead* ahead, bool was_held) {
  if (const auto result = sources_.check(c, packet); result != SourceCheck::Result::accepted) {
    return take_unaccepted(c, std::move(packet), result);
  }
  c.seen_at_ms = env_.now_ms;
  if (c.attached != 0 || !c.server_seen()) note_progress(c, packet);
  if (packet.end() != packet.seq) return take_data(c, std::move(packet), ahead, was_held);
  if (c.is_refusing()) return continue_refusal(c, std::move(packet));
  return splicer_.to_server(c, std::move(packet));
}

[[gnu::noinline]] Disposed ClientSide::take_unaccepted(Connection& c, OwnedPacket&& packet,
                                                       SourceCheck::Result result) {
  if (result == SourceCheck::Result::offset_lost) {
    endpoints_.answer_with_reset(c, packet, Side::outside);
    // A forged segment must not reset the server. Otherwise its next segment draws the client's.
    const uint32_t slack = c.source() == SourceProof::unchecked ? 0x8000 : 0;
    if (packet.seq - c.client_acked + slack <= 2 * slack) {
      env_.count(Event::changed_stream_lost);
      endpoints_.remember(c, packet, Side::outside);
      c.refuse(RefusalState::aborting);
    }
    return env_.outbox.drop(std::move(packet), Drop::refused);
  }
  if (packet.end() == packet.seq) return env_.outbox.send(Side::inside, std::move(packet));
  if (result == SourceCheck::Result::wrong) {
    sources_.probe_once(c, packet);  // The handshake may have been finished by another path.
    return env_.outbox.drop(std::move(packet), Drop::out_of_window);
  }
  sources_.ask(c, packet);
  return held_.hold(c, std::move(packet), Side::outside);
}

void ClientSide::note_progress(Connection& c, const Packet& packet) {
  if (c.has(flow::endpoints)) endpoints_.note_client(c, packet);
  if (!c.server_seen() && after(packet.ack, c.server_sent)) {
    // With the server out of sight, the client's acknowledgment is all that tells of a response.
    constexpr uint32_t longest_memory = 1 << 30;
    c.server_read = c.server_sent = packet.ack;
    c.awaited = c.awaited_head = 0;
    c.client_acked = flow::later(c.client_acked, c.client_read - longest_memory);
    bytes_.release(c, c.client_read);
    responses_.clear(c);
  }
  if (c.offset != 0) {
    const uint32_t sent = splicer_.sent_to_client(c);
    if (c.has(flow::held_frames) && !after(packet.ack, sent)) held_.note_ack(c, packet.ack);
    if (c.has(flow::edits)) splicer_.on_client_ack(c, packet.ack);
    // Until the last byte is acknowledged, a retransmission could still need translating.
    if (c.server_fin && (c.client_fin || packet.has(tcp::fin)) && packet.ack == sent) {
      lifecycle_.close(c);
    }
  } else if (const Packet* early = held_.front(c, Side::inside);
             early != nullptr && !before(packet.ack, early->seq) && !env_.watching) {
    // The client has the responses' missing bytes, so they went another way.
    held_.drop_all(c, Side::inside, Drop::out_of_order);
    responses_.lose_and_charge(c);
  }
}

void ClientSide::note_fin(Connection& c) {
  c.client_fin = true;
  if (!c.server_seen() || (c.server_fin && c.offset == 0)) lifecycle_.close(c);
}

/// Where nothing vouches for our place in the stream, it follows the client's segments.
bool ClientSide::must_jump(const Connection& c, uint32_t seq) const {
  if (!c.is_read() || c.is_refusing() || c.offset != 0 || pick_up_.screens(c)) return false;
  if (before(seq, c.client_read)) {
    if (c.place() == StreamPlace::lost) return !c.server_seen();
    return c.source() != SourceProof::proven && before(seq, c.client_acked);
  }
  return (c.place() == StreamPlace::lost || c.place() == StreamPlace::guessed) &&
         seq - c.client_read > c.request_body.data_left();
}

bool ClientSide::is_past_hole(const Connection& c, uint32_t seq) const {
  return c.is_read() && !c.is_refusing() && after(seq, c.client_read) && !must_jump(c, seq) &&
         (seq - c.client_read > c.request_body.data_left() || pick_up_.screens(c));
}

/// Whether the bytes that come again are the ones that were read.
bool ClientSide::repeats_faithfully(Connection& c, const Packet& packet) {
  if (packet.payload_size == 0 || env_.watching) return true;
  if (c.copies() != flow::Copies::lost || !after(packet.data_end(), c.client_acked)) {
    return bytes_.agree_with(c, packet);
  }
  env_.count(Event::evicted_and_reset);
  endpoints_.remember(c, packet, Side::outside);
  c.refuse(RefusalState::aborting);
  return false;
}

/// Sends the bytes of a segment that lie before `client_read`.
void ClientSide::send_front(Connection& c, const Packet& packet) {
  if (!before(packet.seq, c.client_read)) return;
  const std::string_view front = packet.text().substr(0, c.client_read - packet.seq);
  if (const auto frame = env_.outbox.blank(packet.payload_at + front.size())) {
    done(splicer_.to_server(
        c, OwnedPacket(net::with_payload(packet, *frame, front, packet.flags & ~tcp::fin))));
  }
}

Disposed ClientSide::take_data(Connection& c, OwnedPacket&& packet, Lookahead* ahead,
                               bool was_held) {
  const bool paused = held_.is_paused(c);
  if (packet.seq == c.client_read && !paused && !c.is_refusing()) [[likely]] {
    return read(c, std::move(packet), ahead, was_held);
  }
  if (!paused && must_jump(c, packet.seq)) requests_.jump_to(c, packet.seq);
  if (before(packet.seq, c.client_read) && !repeats_faithfully(c, packet)) {
    return env_.outbox.drop(std::move(packet), Drop::altered_retransmission);
  }
  if (c.is_refusing()) return continue_refusal(c, std::move(packet));
  if (c.restored && c.offset == 0 && c.server_seen() && before(packet.seq, c.client_acked)) {
    sources_.probe_once(c, packet);  // To a newer connection on these ports, the bytes are new.
    return env_.outbox.drop(std::move(packet), Drop::out_of_window);
  }
  if (!after(packet.end(), c.client_read)) return splicer_.to_server(c, std::move(packet));
  if (!c.is_read()) c.client_read = packet.data_end();

  if (!after(packet.seq, c.client_read)) {
    if (!paused) return read(c, std::move(packet), ahead, was_held);
    send_front(c, packet);  // The server may have lost it, and the pause may wait for its answer.
    return env_.outbox.drop(std::move(packet), Drop::duplicate_of_held);
  }
  // The bytes of a hole may have reached the server by another path, unless the stream is changed.
  const bool asks_server = c.server_seen() && c.offset == 0;
  if (c.server_seen() && packet.seq - c.client_acked > 0xffffU << c.server_scale &&
      !splicer_.is_cutting(c) && !env_.watching) {
    if (asks_server) sources_.probe_once(c, packet);
    return env_.outbox.drop(std::move(packet), Drop::out_of_window);
  }
  if (!paused && requests_.skip_body(c, packet.seq - c.client_read)) {
    return read(c, std::move(packet), ahead, was_held);
  }
  if (asks_server && !paused && (c.restored || held_.covers(c, packet, Side::outside))) {
    sources_.probe_once(c, packet);
  }
  return held_.hold(c, std::move(packet), Side::outside);
}

[[gnu::noinline]] Disposed ClientSide::read(Connection& c, OwnedPacket&& packet, Lookahead* ahead,
                                            bool was_held) {
  const uint32_t read_from = c.client_read;
  requests_.read(c, packet, ahead);
  if (c.client_read != packet.data_end() || c.refusal() != RefusalState::none) {
    if (c.client_read != read_from || !was_held) send_front(c, packet);
    return stop_short(c, std::move(packet));
  }
  if (packet.has(tcp::fin)) note_fin(c);
  return splicer_.to_server(c, std::move(packet));
}

/// From `client_read` on, the segment's bytes may not pass, or not yet.
[[gnu::noinline]] Disposed ClientSide::stop_short(Connection& c, OwnedPacket&& packet) {
  if (c.is_refusing()) return continue_refusal(c, std::move(packet));
  if (c.backend_gone()) return env_.outbox.drop(std::move(packet), Drop::refused);
  if (held_.is_paused(c)) return held_.hold_first(c, std::move(packet));
  return env_.outbox.drop(std::move(packet), Drop::no_buffer);
}

[[gnu::noinline, gnu::flatten]] Disposed ClientSide::continue_refusal(Connection& c,
                                                                      OwnedPacket&& packet) {
  if (after(packet.ack, c.server_sent) && c.server_seen() && c.offset == 0) [[unlikely]] {
    // The client has more than we saw, so responses have taken another way.
    responses_.lose_and_charge(c);
    c.lose_responses();
    c.server_sent = packet.ack;
    c.server_spoke = true;
  }
  if (!refusals_.is_due(c, packet)) {
    if (pick_up_.awaits_in_vain(c)) {
      responses_.lose_and_charge(c);
      c.server_spoke = true;  // The silence that a reply then waits for starts now.
    }
    // The refused request may have gone that way too, which only the server can tell.
    if (c.responses() == Responses::lost && c.offset == 0 && after(packet.seq, c.client_read)) {
      sources_.probe_once(c, packet);
    }
    return refusals_.hold_back(c, std::move(packet));
  }
  refusals_.finish(c, packet);
  lifecycle_.strip(c);
  if (c.refusal() != RefusalState::dropped) {
    lifecycle_.close(c);
  } else {
    env_.table.move(c, c.source() == SourceProof::proven ? Retention::pinned : Retention::unproven);
  }
  return env_.outbox.drop(std::move(packet), Drop::refused);
}

void ClientSide::drain(Connection& c) {
  if (held_.pause(c) == Pause::for_server) held_.cancel_pause(c);
  while (const Packet* first = held_.front(c, Side::outside)) {
    if (held_.is_paused(c) || c.backend_gone()) break;
    const SourceCheck::Result source = sources_.check(c, *first);
    if (source == SourceCheck::Result::unknown ||
        (source == SourceCheck::Result::accepted && is_past_hole(c, first->seq))) {
      break;
    }
    done(take(c, held_.pop(c, Side::outside), nullptr, true));
    // A decision is for the bytes that were held, and must not go to others in their place.
    if (!held_.is_paused(c)) held_.cancel_pause(c);
  }
}

void ClientSide::step_over_gap(Connection& c) {
  if (const uint32_t seq = held_.front(c, Side::outside)->seq; after(seq, c.client_read)) {
    env_.count_unread(c, Uninspected::midstream);
    requests_.jump_to(c, seq);
  }
  drain(c);
}

void ClientSide::give_up_held(Connection& c) {
  if (held_.front(c, Side::inside) != nullptr) {
    // Frames that were held are sent again, but those that were copied may never be.
    held_.drop_all(c, Side::inside, Drop::out_of_order);
    responses_.lose(c);
  }
  while (const Packet* first = held_.front(c, Side::outside)) {
    const bool waits = held_.pause(c) == Pause::for_server && c.follows_responses();
    if (env_.watching) {
      if (waits) responses_.lose(c);
      step_over_gap(c);
    } else if (waits &&
               (after(first->ack, splicer_.sent_to_client(c)) || c.place() != StreamPlace::known)) {
      // The client gets them by another way, or they are awaited for text in an upload.
      return responses_.lose_and_charge(c);
    } else {
      held_.drop_all(c, Side::outside, Drop::out_of_order);
    }
  }
}

}  // namespace headgate::engine
