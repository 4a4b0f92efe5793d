#include "opening.hpp"

#include "asking.hpp"
#include "client_segments.hpp"
#include "eviction.hpp"
#include "headgate/http/proxy_protocol.hpp"
#include "headgate/net/edit.hpp"
#include "holding.hpp"
#include "lifecycle.hpp"
#include "refusal.hpp"
#include "server_segments.hpp"

namespace headgate::engine {
namespace {

/// A SYN this close behind a stream's position is a late copy of the one that began it.
constexpr uint32_t duplicate_syn_distance = 1 << 20;

Phase first_phase(policy::PortUse use) {
  const Phase phase = phase_for(use);
  return use.proxy && phase != Phase::opaque ? Phase::proxy_header : phase;
}

/// An entry for a connection whose client sends `next` next.
Connection& enter(Context& cx, uint64_t id, Standing standing, Phase phase, uint32_t next) {
  Connection& c = cx.table.insert(id, standing);
  c.phase = phase;
  c.responses_lost = phase == Phase::opaque;
  c.client_read = c.client_acked = next;
  c.seen_at_ms = cx.now_ms;
  return c;
}

bool refuse_for_room(Context& cx, const Packet& packet) {
  if (cx.config->tables.on_full == config::Tables::OnFull::pass || cx.watching || !is_crowded(cx)) {
    return false;
  }
  cx.drop(packet, Drop::table_full);
  return true;
}

/// Data in a SYN comes from a source that nothing has proven, so it must not be charged, nor pass
/// unread. Without it the client sends the same bytes after the handshake (RFC 7413 §4.2.2).
void pass_syn(Context& cx, Connection& c, Packet& packet) {
  if (packet.payload_size > 0 && c.phase != Phase::opaque) {
    if (cx.watching && c.standing == Standing::half_open) {
      ++packet.seq;
      take_client_data(cx, c, packet);
      settle(cx, c);
      return;
    }
    if (!cx.watching) net::truncate(packet, 0);
  }
  cx.outbox.send(Side::inside, packet.frame);
}

policy::Request connection_request(const Packet& packet) {
  return {.peer = packet.source(),
          .port = packet.destination_port,
          .kind = policy::Request::Kind::connection};
}

/// Whether a SYN is for the connection that has the entry, and not for a new one in its place.
bool repeats_opening(const Connection& c, const Packet& syn) {
  const uint32_t behind = c.client_read - (syn.seq + 1);
  if (c.standing == Standing::half_open) return syn.seq + 1 == c.client_acked;
  return c.standing != Standing::closed && !c.backend_gone() && behind < duplicate_syn_distance;
}

/// Only the server's SYN-ACK can end a connection that it is known to have (RFC 5961 §4.2).
void on_syn_over_live(Context& cx, Connection& c, Packet& packet, policy::PortUse use) {
  if (use.connections) {
    policy::Request request = connection_request(packet);
    request.may_hold = false;
    const policy::Decision decision = cx.decider.decide(request, cx.now);
    if (decision.verdict == policy::Verdict::refuse) {
      cx.drop(packet, Drop::connection_limit);
      return;
    }
    if (decision.has_ticket) cx.decider.on_end(decision.ticket, cx.now);
  }
  pass_syn(cx, c, packet);
}

void adopt_server(Connection& c, const Packet& syn_ack) {
  c.server_seen = true;
  c.server_read = c.server_sent = syn_ack.seq + 1;
  c.server_scale = net::syn_options(syn_ack).window_scale;
  if (const auto stamps = net::timestamps(syn_ack)) c.server_timestamp = stamps->value;
}

/// What to read a connection as, when its beginning was missed.
Phase phase_midstream(const Context& cx, const Packet& packet, policy::PortUse use) {
  const std::string_view bytes = packet.text();
  if (use.proxy) {
    http::ProxyHeader header;
    if (http::scan_proxy_header(bytes, header) == http::Scan::complete) return first_phase(use);
    // Its client is unknown, and counting it as the proxy would put everyone in one bucket.
    if (cx.decider.is_trusted_proxy(packet.source())) return Phase::opaque;
  }
  if (use.http) return Phase::searching;
  const bool is_hello = bytes.size() > 5 && bytes.starts_with("\x16\x03") && bytes[5] == 1;
  return use.handshakes && is_hello ? Phase::hello : Phase::opaque;
}

}  // namespace

void on_syn(Context& cx, Connection* known, Packet& packet, uint64_t id, policy::PortUse use) {
  if (!cx.intact(packet)) return cx.drop(packet, Drop::bad_checksum);
  if (packet.has(tcp::ack | tcp::rst)) {
    // It opens nothing here, but may answer a connection that a host inside is opening.
    if (packet.payload_size > 0 && first_phase(use) != Phase::opaque) {
      return cx.drop(packet, Drop::bad_header);
    }
    return cx.outbox.send(Side::inside, packet.frame);
  }
  // Requests that are spread over several subflows could not be read.
  if (use.http && !cx.watching) net::remove_option(packet, net::Option::multipath);
  if (known != nullptr) {
    if (repeats_opening(*known, packet)) {
      known->seen_at_ms = cx.now_ms;
      if (known->phase == Phase::admitting) return cx.drop(packet, Drop::duplicate_of_held);
      if (known->phase == Phase::dropped) return cx.drop(packet, Drop::connection_limit);
      return pass_syn(cx, *known, packet);
    }
    const bool server_has_it = known->standing >= Standing::established ||
                               (known->standing == Standing::half_open && known->server_seen);
    if (server_has_it && !known->backend_gone() && !cx.watching) {
      return on_syn_over_live(cx, *known, packet, use);
    }
    forget(cx, *known);
  }
  if (refuse_for_room(cx, packet)) return;

  Connection& c = enter(cx, id, Standing::half_open, first_phase(use), packet.seq + 1);
  const net::SynOptions options = net::syn_options(packet);
  set_mss(c, options.mss);
  c.client_scale = options.window_scale;
  if (use.connections) return admit(cx, c, packet);
  pass_syn(cx, c, packet);
}

[[gnu::noinline]] void admit(Context& cx, Connection& c, Packet& packet) {
  policy::Request request = connection_request(packet);
  policy::Decision decision;
  if (!ask(cx, c, packet, request, nullptr, decision)) {
    c.phase = Phase::admitting;
    hold_first(cx, c, packet);
    return settle(cx, c);
  }
  if (decision.verdict == policy::Verdict::refuse) {
    if (!c.udp && decision.action == config::Action::drop) {
      strip(cx, c);
      c.phase = Phase::dropped;
    } else {
      if (!c.udp) answer_with_reset(cx, packet, Side::outside);
      forget(cx, c);
    }
    return cx.drop(packet, Drop::connection_limit);
  }
  c.phase = c.udp ? Phase::opaque : first_phase(cx.decider.port_use(packet.destination_port));
  if (decision.has_ticket) cx.extras.anchor(c, packet, Side::outside).open_ticket = decision.ticket;
  settle(cx, c);
  if (c.udp) return cx.outbox.send(Side::inside, packet.frame);
  pass_syn(cx, c, packet);
}

void on_syn_ack(Context& cx, Connection* known, Packet& packet, uint64_t id, policy::PortUse use) {
  if (known != nullptr && known->backend_gone()) return on_server_after_refusal(cx, packet);
  const bool answers_syn = known != nullptr && !known->picked_up &&
                           flow::within(packet.ack, known->client_acked, known->client_read);
  if (answers_syn && !known->server_seen) {
    adopt_server(*known, packet);
  } else if (answers_syn && known->standing == Standing::half_open) {
    // SYN cookies can offer two sequence numbers. The client's choice is learned from its ACK.
    known->server_seen = packet.seq + 1 == known->server_read;
  } else if (known == nullptr || known->client_read - packet.ack >= duplicate_syn_distance ||
             known->server_sent - (packet.seq + 1) >= duplicate_syn_distance) {
    if (known != nullptr) forget(cx, *known);
    if (first_phase(use) != Phase::opaque) {
      Connection& c = enter(cx, id, Standing::half_open, first_phase(use), packet.ack);
      set_mss(c, net::default_mss(packet.v6));
      adopt_server(c, packet);
    }
    known = nullptr;
  }
  // The client's PAWS test starts from whichever copy it got.
  if (known != nullptr) note_server_timestamp(*known, packet);
  cx.outbox.send(Side::outside, packet.frame);
}

void on_stranger(Context& cx, Packet& packet, uint64_t id, policy::PortUse use) {
  if (packet.payload_size == 0 || packet.has(tcp::rst)) {
    return cx.outbox.send(Side::inside, packet.frame);
  }
  const Phase phase = phase_midstream(cx, packet, use);
  if (phase == Phase::opaque && !use.http) return cx.outbox.send(Side::inside, packet.frame);
  if (!cx.intact(packet)) return cx.drop(packet, Drop::bad_checksum);
  if (!packet.has(tcp::ack)) return cx.drop(packet, Drop::bad_header);
  if (refuse_for_room(cx, packet)) return;

  Connection& c = enter(cx, id, Standing::unproven, phase, packet.seq);
  c.picked_up = true;
  c.server_read = c.server_sent = packet.ack;
  c.server_scale = net::max_window_scale;
  set_mss(c, net::default_mss(packet.v6));
  if (phase == Phase::opaque) count_unread(cx, c, Uninspected::midstream);
  on_client_segment(cx, c, packet, nullptr);
}

void on_datagram(Context& cx, Connection* known, Packet& packet, uint64_t id, Side from) {
  if (known == nullptr) {
    if (from == Side::outside && refuse_for_room(cx, packet)) return;
    Connection& c = enter(cx, id, Standing::unproven, Phase::opaque, 0);
    c.udp = true;
    // A flow that a host inside began is not a client's, and its answers are not counted.
    if (from == Side::outside) return admit(cx, c, packet);
  } else if (known->phase == Phase::admitting && from == Side::outside) {
    return cx.drop(packet, Drop::duplicate_of_held);
  } else {
    known->seen_at_ms = cx.now_ms;
  }
  cx.outbox.send(net::opposite(from), packet.frame);
}

}  // namespace headgate::engine
