#pragma once

#include "context.hpp"

namespace headgate::engine {

/// Between bursts: evicts until every table has room for one more.
void make_room(Context& cx);

/// Whether a new connection could only take the place of a busy one.
bool is_crowded(Context& cx);

/// Forgets a connection, and resets it if it could not be picked up again. True if it did that.
bool retire(Context& cx, Connection& c);

}  // namespace headgate::engine
