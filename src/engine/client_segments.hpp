#pragma once

#include "client_stream.hpp"
#include "context.hpp"

// The client's direction as TCP: which bytes are new, which may pass, and which must wait.
namespace headgate::engine {

/// Any segment but a SYN.
void on_client_segment(Context& cx, Connection& c, Packet& packet, Lookahead* ahead);

/// The same, in fewer steps where the segment is the next one and exactly one head.
void on_request_segment(Context& cx, Connection& c, Packet& packet, Lookahead ahead);

/// The data and FIN of a segment whose acknowledgment has been taken in.
void take_client_data(Context& cx, Connection& c, Packet& packet, Lookahead* ahead = nullptr,
                      bool was_held = false);

/// Reads the held segments whose turn has come.
void drain_client(Context& cx, Connection& c);

/// Goes on from the first held segment, as if the bytes before it would never come.
void step_over_gap(Context& cx, Connection& c);

}  // namespace headgate::engine
