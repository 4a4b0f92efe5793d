#include "endpoints.hpp"

namespace headgate::engine {

void Endpoints::remember(Connection& c, const Packet& packet, Side from) {
  const bool is_new = !c.has(flow::endpoints);
  Record& record = records_.attach(c);
  if (c.protocol() == ClientProtocol::udp) return;  // Nothing is ever sent to it.
  if (packet.outer_at != 0 && record.envelope == flow::no_index) {
    envelopes_[record.envelope = envelopes_.take()] = envelope_of(packet);
  }
  if (!is_new) return;
  record.route = net::route_of(packet, from);
  if (const auto stamps = net::timestamps(packet)) {
    record.client_timestamp = from == Side::outside ? stamps->value : stamps->echo;
  }
}

void Endpoints::forget(Connection& c) {
  if (!c.has(flow::endpoints)) return;
  if (records_[c].envelope != flow::no_index) envelopes_.give_back(records_[c].envelope);
  records_.detach(c);
  env_.deadlines.set(env_.table.index_of(c), base::never);
}

void Endpoints::note_server(const Connection& c, const Packet& packet) {
  if (Record* record = records_.find(c)) record->route = net::route_of(packet, Side::inside);
}

void Endpoints::note_client(const Connection& c, const Packet& packet) {
  Record& record = records_[c];
  if (const auto stamps = net::timestamps(packet)) {
    record.client_timestamp =
        flow::later(record.client_timestamp.value_or(stamps->value), stamps->value);
  }
}

[[gnu::noinline]] void Endpoints::send(const Connection& c, Side to, const net::Segment& segment) {
  auto frame = env_.outbox.blank();
  if (!frame) return;
  const Record& record = records_[c];
  net::forge(record.route, to, segment, *frame);
  if (to == Side::inside && record.envelope != flow::no_index) {
    net::wrap(envelopes_[record.envelope], record.route.link_size, *frame);
  }
  env_.outbox.send_made(to, *frame);
}

void Endpoints::answer_with_reset(const Connection& c, const Packet& packet, Side from) {
  if (packet.has(tcp::rst)) return;
  net::Segment reset{.seq = packet.ack, .flags = tcp::rst};
  if (!packet.has(tcp::ack)) {
    reset = {.ack = packet.end() + (packet.has(tcp::syn) ? 1 : 0), .flags = tcp::rst | tcp::ack};
  }
  if (const auto stamps = net::timestamps(packet)) reset.timestamps = {stamps->echo, stamps->value};
  send(c, net::route_of(packet, from), from, reset);
}

void Endpoints::save(const Connection& c, SnapshotWriter& out) const {
  out.put(records_[c]);
  if (records_[c].envelope != flow::no_index) out.put(envelopes_[records_[c].envelope]);
}

void Endpoints::load(Connection& c, SnapshotReader& in) {
  auto record = in.take<Record>();
  SnapshotReader::require(record.route.link_size <= net::max_link_bytes);
  if (record.envelope != flow::no_index) {
    const auto envelope = in.take<net::Envelope>();
    SnapshotReader::require(envelope.size <= envelope.bytes.size() &&
                            envelope.outer_at + net::ipv4_bytes <= envelope.size);
    envelopes_[record.envelope = envelopes_.take()] = envelope;
  }
  records_.attach(c) = record;
}

}  // namespace headgate::engine
