#pragma once

#include "context.hpp"

// How a connection gets its entry. `known` is the entry that its id has now, if any.
namespace headgate::engine {

void on_syn(Context& cx, Connection* known, Packet& packet, uint64_t id, policy::PortUse use);
void on_syn_ack(Context& cx, Connection* known, Packet& packet, uint64_t id, policy::PortUse use);

/// A client's segment without a SYN or an entry.
void on_stranger(Context& cx, Packet& packet, uint64_t id, policy::PortUse use);

/// For rules that count connections, a UDP flow is one from its first datagram until it is silent.
void on_datagram(Context& cx, Connection* known, Packet& packet, uint64_t id, Side from);

/// Decides on a connection's first packet, anew if it was held.
void admit(Context& cx, Connection& c, Packet& packet);

/// What a connection's bytes are, after any PROXY header.
inline Phase phase_for(policy::PortUse use) {
  if (use.http) return Phase::http;
  return use.handshakes ? Phase::hello : Phase::opaque;
}

}  // namespace headgate::engine
