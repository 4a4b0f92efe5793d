#pragma once

#include "context.hpp"

namespace headgate::engine {

/// The server's direction as TCP. Any segment but a SYN.
void on_server_segment(Context& cx, Connection& c, Packet& packet);

}  // namespace headgate::engine
