#pragma once

#include "context.hpp"

// What becomes of a request whose head is whole.
namespace headgate::engine {

/// Pauses the connection if its next request cannot be read until more responses have come.
bool wait_for_responses(Context& cx, Connection& c, const Packet& packet);

/// Decides on the request whose head ends in this packet, and acts on that. True if reading goes on
/// past the head; false for a pause or a closing refusal.
bool judge(Context& cx, Connection& c, const Packet& packet, policy::Request& request,
           const policy::Prepared* prepared);

}  // namespace headgate::engine
