#pragma once

#include "context.hpp"

namespace headgate::engine {

/// Holds the packet that a pause is about. It is the first to be read again.
void hold_first(Context& cx, Connection& c, Packet& packet);

/// Holds a segment that cannot be read yet, or drops it for its sender to repeat.
void hold_for_later(Context& cx, Connection& c, Packet& packet, Side from);

}  // namespace headgate::engine
