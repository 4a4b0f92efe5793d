#pragma once

#include "context.hpp"

namespace headgate::engine {

/// The server's direction as TCP. Any segment but a SYN.
void on_server_segment(Context& cx, Connection& c, Packet& packet);

inline void note_server_timestamp(Connection& c, const Packet& packet) {
  if (const auto stamps = net::timestamps(packet)) {
    c.server_timestamp = flow::later(c.server_timestamp, stamps->value);
  }
}

}  // namespace headgate::engine
