#pragma once

#include "context.hpp"

// The server's bytes, in order, as responses.
namespace headgate::engine {

/// Reads the next segment of an ordinary connection, if it holds no more than a final head and data
/// of that response. Otherwise changes nothing.
bool read_simple_response(Connection& c, const Packet& packet);

/// Follows the responses to the segment's end. Any gap before it must lie within a body's data.
void read_server_bytes(Context& cx, Connection& c, const Packet& packet);

/// Our place in the responses is unknown, until a client that has them all asks again.
void lose_responses(Context& cx, Connection& c);

/// The hole that the server's held frames wait for will not be filled.
void give_up_responses(Context& cx, Connection& c, Work& work);

}  // namespace headgate::engine
