#include "sides.hpp"

#include <tuple>

namespace headgate::replay {
namespace {

constexpr size_t reversed_connections_kept = 1 << 18;

base::Address destination_of(const net::Packet& packet) {
  return packet.v6 ? base::Address::v6(packet.ip() + 24)
                   : base::Address::v4(base::load_be32(packet.ip() + 16));
}

}  // namespace

Sides::Sides(const config::Config& config) : reversed_(reversed_connections_kept) {
  for (const uint16_t port : config.inspect.http) named_ports_.set(port);
  for (const uint16_t port : config.inspect.tls) named_ports_.set(port);
  for (const config::Rule& rule : config.rules) {
    for (const uint16_t port : rule.match.port) named_ports_.set(port);
  }
}

net::Side Sides::of(const net::Packet& packet) {
  if (!packet.has_ports()) return net::Side::outside;
  const base::Address source = packet.source();
  const base::Address destination = destination_of(packet);
  const auto rank_as_client = [&](base::Address address, uint16_t port) {
    return std::tuple(!named_ports_[port], port, address);
  };
  bool from_client = rank_as_client(source, packet.source_port) >
                     rank_as_client(destination, packet.destination_port);

  if (packet.kind != net::Packet::Kind::udp) {
    const uint64_t connection =
        hasher_.words(source.high, source.low, packet.source_port) +
        hasher_.words(destination.high, destination.low, packet.destination_port);
    uint64_t& slot = reversed_[base::reduce(connection, reversed_.size())];
    if (packet.kind == net::Packet::Kind::tcp && packet.has(net::tcp::syn)) {
      if (from_client == packet.has(net::tcp::ack)) {
        slot = connection;
      } else if (slot == connection) {
        slot = 0;
      }
    }
    if (slot == connection) from_client = !from_client;
  }
  return from_client ? net::Side::outside : net::Side::inside;
}

}  // namespace headgate::replay
