#pragma once

#include "context.hpp"

namespace headgate::engine {

/// Holds the packet that a pause is about. It is the first to be read again.
void hold_first(Context& cx, Connection& c, Packet& packet);

/// Holds a segment that cannot be read yet, or drops it for its sender to repeat.
void hold_for_later(Context& cx, Connection& c, Packet& packet, Side from);

/// Holds a copy of a server's segment that crosses now, to be read in its turn. False if it cannot.
bool hold_copy(Context& cx, Connection& c, const Packet& packet);

}  // namespace headgate::engine
