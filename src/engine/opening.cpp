#include "opening.hpp"

#include "headgate/http/proxy_protocol.hpp"

namespace headgate::engine {
namespace {

/// A SYN this close behind a stream's position is a late copy of the one that began it.
constexpr uint32_t duplicate_syn_distance = 1 << 20;

ClientProtocol first_protocol(policy::PortUse use) {
  const ClientProtocol protocol = protocol_for(use);
  return use.proxy && protocol != ClientProtocol::opaque ? ClientProtocol::proxy_header : protocol;
}

policy::Request connection_request(const Packet& packet) {
  return {.peer = packet.source(),
          .port = packet.destination_port,
          .kind = policy::Request::Kind::connection};
}

/// Whether a SYN is for the connection that has the entry, and not for a new one in its place.
bool repeats_opening(const Connection& c, const Packet& syn) {
  if (c.retention() == Retention::half_open) return syn.seq + 1 == c.client_acked;
  return c.retention() != Retention::closed && !c.backend_gone() &&
         c.client_read - (syn.seq + 1) < duplicate_syn_distance;
}

/// Whether a segment from the middle of a connection gives anything to read it by.
bool is_worth_picking_up(const Packet& packet, policy::PortUse use) {
  http::ProxyHeader header;
  return use.http ||
         (use.handshakes &&
          (ClientReader::looks_like_hello(packet.text()) ||
           (use.proxy && http::scan_proxy_header(packet.text(), header) == http::Scan::complete)));
}

}  // namespace

Connection& Opening::enter(Flow& flow, const Packet& packet, Side from, Retention retention,
                           StreamPlace place) {
  Connection& c = *(flow.entry = &env_.table.insert(flow.id, retention));
  const bool is_udp = packet.kind == Packet::Kind::udp;
  c.open(is_udp ? ClientProtocol::udp : first_protocol(flow.use), place);
  c.seen_at_ms = env_.now_ms;
  if (is_udp) {
    c.believe_source();
    return c;
  }
  c.client_read = c.client_acked =
      from == Side::outside ? packet.seq + packet.has(tcp::syn) : packet.ack;
  set_mss(c, net::default_mss(packet.v6));
  ports_[from == Side::outside ? packet.destination_port : packet.source_port] |= c.is_read();
  if (packet.outer_at != 0) endpoints_.remember(c, packet, from);
  return c;
}

bool Opening::lacks_room() {
  return env_.config->tables.on_full == config::Tables::OnFull::drop && !env_.watching &&
         eviction_.is_crowded();
}

/// Data in a SYN comes from a source that nothing has proven, so it must not be charged, nor pass
/// unread. Without it the client sends the same bytes after the handshake (RFC 7413 §4.2.2).
Disposed Opening::pass_syn(Connection& c, OwnedPacket&& packet) {
  if (packet.payload_size > 0 && c.is_read()) [[unlikely]] {
    if (env_.watching && c.retention() == Retention::half_open) {  // It did reach the server.
      ++packet.seq;
      return client_.read(c, std::move(packet), nullptr, false);
    }
    net::truncate(packet, 0);
  }
  return env_.outbox.send(Side::inside, std::move(packet));
}

/// Only the server's SYN-ACK can end a connection that it is known to have (RFC 5961 §4.2).
[[gnu::noinline]] Disposed Opening::on_syn_over_live(Flow& flow, OwnedPacket&& packet) {
  if (flow.use.connections) {
    policy::Request request = connection_request(packet);
    request.may_hold = false;
    const policy::Decision decision = env_.decider.decide(request, env_.now);
    if (decision.verdict == policy::Verdict::refuse) {
      return env_.outbox.drop(std::move(packet), Drop::connection_limit);
    }
    if (decision.has_ticket) env_.decider.on_end(decision.ticket, env_.now);
  }
  return pass_syn(*flow.entry, std::move(packet));
}

[[gnu::noinline, gnu::flatten]] Disposed Opening::on_syn(Flow& flow, OwnedPacket&& packet) {
  if (!env_.intact(packet)) return env_.outbox.drop(std::move(packet), Drop::bad_checksum);
  if (packet.has(tcp::ack | tcp::rst)) {
    // It opens nothing here, but may answer a connection that a host inside is opening.
    if (packet.payload_size > 0 && first_protocol(flow.use) != ClientProtocol::opaque) {
      return env_.outbox.drop(std::move(packet), Drop::bad_header);
    }
    return env_.outbox.send(Side::inside, std::move(packet));
  }
  // Requests that are spread over several subflows could not be read.
  if (flow.use.http && packet.option_bytes() > 0)
    net::remove_option(packet, net::TcpOption::multipath);
  if (Connection* known = flow.entry) {
    if (repeats_opening(*known, packet)) {
      known->seen_at_ms = env_.now_ms;
      if (held_.is_opening(*known))
        return env_.outbox.drop(std::move(packet), Drop::duplicate_of_held);
      if (known->backend_gone()) return env_.outbox.drop(std::move(packet), Drop::connection_limit);
      return pass_syn(*known, std::move(packet));
    }
    const bool server_has_it =
        known->retention() == Retention::half_open
            ? known->server_seen()
            : known->retention() != Retention::closed && known->source() == SourceProof::proven;
    if (server_has_it && !known->backend_gone() && !env_.watching) {
      return on_syn_over_live(flow, std::move(packet));
    }
    lifecycle_.forget(*known);
  }
  if (lacks_room()) return env_.outbox.drop(std::move(packet), Drop::table_full);

  Connection& c = enter(flow, packet, Side::outside, Retention::half_open, StreamPlace::known);
  const net::SynOptions options = net::syn_options(packet);
  set_mss(c, options.mss);
  c.client_scale = options.window_scale;
  return flow.use.connections ? admit(c, std::move(packet)) : pass_syn(c, std::move(packet));
}

[[gnu::noinline]] Disposed Opening::admit(Connection& c, OwnedPacket&& packet) {
  policy::Request request = connection_request(packet);
  policy::Decision decision;
  if (!held_.decide(c, packet, request, nullptr, decision)) {
    return held_.hold_first(c, std::move(packet));
  }
  const bool is_udp = c.protocol() == ClientProtocol::udp;
  if (decision.verdict == policy::Verdict::allow) {
    if (decision.has_ticket) lifecycle_.keep_ticket(c, decision.ticket);
    return is_udp ? env_.outbox.send(Side::inside, std::move(packet))
                  : pass_syn(c, std::move(packet));
  }
  if (!is_udp && decision.action == config::Action::drop) {
    c.refuse(RefusalState::dropped);
  } else {
    if (!is_udp) endpoints_.answer_with_reset(c, packet, Side::outside);
    lifecycle_.forget(c);
  }
  return env_.outbox.drop(std::move(packet), Drop::connection_limit);
}

void Opening::adopt_server(Flow& flow, const Packet& syn_ack, bool may_offset) {
  Connection& c = *flow.entry;
  c.meet_server();
  c.server_read = c.server_sent = syn_ack.seq + 1;
  if (c.is_read()) c.follow_responses();
  c.server_scale = net::syn_options(syn_ack).window_scale;
  if (const auto stamps = net::timestamps(syn_ack)) c.server_timestamp = stamps->value;
  if (c.attached != 0) endpoints_.note_server(c, syn_ack);
  // A handshake with an offset could not be finished once a flood had pushed it out of the table.
  if (changes_streams() && may_offset && flow.use.http && !eviction_.is_flooded()) {
    splicer_.offer_offset(c, syn_ack);
  }
}

[[gnu::noinline, gnu::flatten]] Disposed Opening::on_syn_ack(Flow& flow, OwnedPacket&& packet) {
  Connection* known = flow.entry;
  if (known != nullptr && known->backend_gone())
    return server_.on_any_segment(*known, std::move(packet));
  const bool answers_syn = known != nullptr && known->place() == StreamPlace::known &&
                           flow::within(packet.ack, known->client_acked, known->client_read);
  sources_.note_server(packet, answers_syn && known->source() == SourceProof::believed);
  if (answers_syn && !known->server_seen()) [[likely]] {
    const bool is_half_open = known->retention() == Retention::half_open;
    // What the client has sent before it could know this number must be checked against it.
    if (!is_half_open && known->source() == SourceProof::unchecked) {
      sources_.clear(*known);
      env_.table.move(*known, Retention::half_open);
    }
    adopt_server(flow, packet, is_half_open);
  } else if (answers_syn && known->retention() == Retention::half_open) {
    known->seen_at_ms = env_.now_ms;
    if (!known->server_spoke) known->server_sent = packet.seq + 1;  // Another SYN cookie, perhaps.
  } else if (known == nullptr || known->client_read - packet.ack >= duplicate_syn_distance ||
             known->server_sent - (packet.seq + 1) >= duplicate_syn_distance) {
    if (known != nullptr) lifecycle_.forget(*known);
    if (first_protocol(flow.use) == ClientProtocol::opaque) {
      return env_.outbox.send(Side::outside, std::move(packet));
    }
    enter(flow, packet, Side::inside, Retention::half_open, StreamPlace::known);
    adopt_server(flow, packet, known != nullptr);
  }
  // The client's PAWS test starts from whichever copy it got.
  note_server_timestamp(*flow.entry, packet);
  if (flow.entry->offset != 0) net::patch_seq(packet, packet.seq + flow.entry->offset);
  return env_.outbox.send(Side::outside, std::move(packet));
}

[[gnu::noinline]] Disposed Opening::on_unknown_client(Flow& flow, OwnedPacket&& packet) {
  // A server would ignore the FIN of a connection whose offset is lost.
  const bool matters = packet.payload_size > 0 || (packet.has(tcp::fin) && changes_streams());
  if (!matters || packet.has(tcp::rst) || !is_worth_picking_up(packet, flow.use)) {
    return env_.outbox.send(Side::inside, std::move(packet));
  }
  if (!env_.intact(packet)) return env_.outbox.drop(std::move(packet), Drop::bad_checksum);
  if (!packet.has(tcp::ack)) return env_.outbox.drop(std::move(packet), Drop::bad_header);
  if (lacks_room()) return env_.outbox.drop(std::move(packet), Drop::table_full);
  Connection& c = enter(flow, packet, Side::outside, Retention::unproven, StreamPlace::lost);
  c.server_read = c.server_sent = packet.ack;
  return client_.on_segment(c, std::move(packet), nullptr);
}

[[gnu::noinline]] Disposed Opening::on_unknown_server(Flow& flow, OwnedPacket&& packet) {
  sources_.note_server(packet);
  // With an entry, the client's acknowledgment of this segment shows whether an offset was lost.
  if (packet.end() == packet.seq || (packet.flags & (tcp::ack | tcp::rst)) != tcp::ack ||
      !flow.use.http || env_.table.size() >= env_.capacity || env_.watching) {
    return env_.outbox.send(Side::outside, std::move(packet));
  }
  return server_.on_any_segment(
      enter(flow, packet, Side::inside, Retention::unproven, StreamPlace::lost), std::move(packet));
}

[[gnu::noinline]] Disposed Opening::on_datagram(Flow& flow, OwnedPacket&& packet, Side from) {
  if (flow.entry == nullptr) {
    if (from == Side::outside && lacks_room()) {
      return env_.outbox.drop(std::move(packet), Drop::table_full);
    }
    Connection& c = enter(flow, packet, from, Retention::unproven, StreamPlace::known);
    // A flow that a host inside began is not a client's, and its answers are not counted.
    if (from == Side::outside) return admit(c, std::move(packet));
  } else if (from == Side::outside && held_.is_opening(*flow.entry)) {
    return env_.outbox.drop(std::move(packet), Drop::duplicate_of_held);
  }
  flow.entry->seen_at_ms = env_.now_ms;
  return env_.outbox.send(net::opposite(from), std::move(packet));
}

}  // namespace headgate::engine
