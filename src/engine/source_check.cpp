#include "source_check.hpp"

namespace headgate::engine {
namespace {

constexpr uint8_t max_probes = 8;
// Linux answers at most one such segment in 500 ms, so a server that has been heard gets a second
// in all. One that never has may use direct return, and its first clients wait for the verdict.
constexpr auto gap_if_heard = std::chrono::milliseconds(125);
constexpr auto gap_if_never_heard = std::chrono::milliseconds(30);

net::Segment probe_at(uint32_t seq, const Packet& packet) {
  return {.seq = seq - 1,
          .ack = packet.ack,
          .flags = tcp::ack,
          .window = packet.window(),
          .timestamps = net::timestamps(packet)};
}

}  // namespace

SourceCheck::Result SourceCheck::check_handshake(Connection& c, const Packet& packet) {
  // A copy of the SYN-ACK that went round us gave the client the server's own numbers.
  if (packet.ack - c.server_read < 1U << 30 && packet.seq - c.client_read < 1U << 20) c.offset = 0;
  // SYN cookies can offer two numbers, and the client takes either.
  const uint32_t ack = packet.ack - c.offset;
  if (!c.server_spoke && ack == c.server_sent) c.server_read = ack;
  if (finish_handshake(c, packet)) return Result::accepted;
  if (!env_.watching && !(c.server_spoke && flow::within(ack, c.server_read, c.server_sent))) {
    return Result::wrong;
  }
  if (!c.server_spoke) c.server_sent = c.server_read;
  prove(c);
  return Result::accepted;
}

[[gnu::noinline]] SourceCheck::Result SourceCheck::check_unsure(Connection& c,
                                                                const Packet& packet) {
  if (c.retention() == Retention::half_open) {
    if (c.server_seen()) return check_handshake(c, packet);
    c.server_read = c.server_sent = packet.ack;
    env_.table.move(c, Retention::unproven);
  }
  if (c.server_seen() && !env_.watching && Splicer::shows_lost_offset(c, packet.ack)) {
    return Result::offset_lost;
  }
  if (c.source() != SourceProof::unchecked) return Result::accepted;

  if (c.server_seen()) {
    // A server that has sent data has finished its handshake. Otherwise the client must show that
    // it knows the server's number.
    if (!c.server_spoke && c.server_sent + 1 - packet.ack > 0xffff && !env_.watching) {
      return Result::unknown;
    }
    prove(c);
    return Result::accepted;
  }
  const uint32_t server = name_of(packet, Side::outside);
  if (c.is_read() && !env_.watching && unseen_[server % slots].server != server) {
    return Result::unknown;
  }
  c.believe_source();
  clear(c);
  return Result::accepted;
}

void SourceCheck::send_probe(const Connection& c, Probe& probe) {
  endpoints_.send(c, Side::inside, probe.segment);
  // One inside the server's window draws no answer, and no window holds both of these numbers.
  probe.segment.seq += 1U << 31;
  ++probe.sent;
  probe.next_at = env_.now.mono + (was_heard(probe.server) ? gap_if_heard : gap_if_never_heard);
  env_.wake_by(c, probe.next_at);
}

void SourceCheck::ask(Connection& c, const Packet& packet) {
  if (c.has(flow::probe)) return;
  env_.count(Event::server_probed);
  endpoints_.remember(c, packet, Side::outside);
  Probe& probe = probes_.attach(c);
  probe.segment = probe_at(packet.seq, packet);
  probe.server = name_of(packet, Side::outside);
  send_probe(c, probe);
}

void SourceCheck::probe_once(const Connection& c, const Packet& packet) {
  endpoints_.send(c, net::route_of(packet, Side::outside), Side::inside,
                  probe_at(c.client_acked, packet));
}

SourceCheck::Silence SourceCheck::on_wake(Connection& c) {
  Probe* probe = probes_.find(c);
  if (probe == nullptr || !env_.is_due(c, probe->next_at)) return Silence::nothing;
  if (probe->sent < max_probes) {
    send_probe(c, *probe);
    return Silence::nothing;
  }
  const uint32_t server = probe->server;
  probes_.detach(c);
  if (c.server_seen()) return Silence::forget;
  // A firewall may ignore segments of no connection, but it does not ignore a SYN.
  if (was_heard(server) && c.place() != StreamPlace::known) return Silence::pass_unread;
  unseen_[server % slots] = {server, was_heard(server)};
  c.believe_source();
  return Silence::nothing;
}

}  // namespace headgate::engine
