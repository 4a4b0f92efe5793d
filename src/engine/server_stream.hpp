#pragma once

#include "context.hpp"

// The server's bytes, in order, as responses.
namespace headgate::engine {

/// Follows the responses to the segment's end. Any gap before it must lie within a body's data.
void read_server_bytes(Context& cx, Connection& c, const Packet& packet);

/// Our place in the responses is unknown, until a client that has them all asks again.
void lose_responses(Context& cx, Connection& c);

}  // namespace headgate::engine
