#pragma once

#include "context.hpp"

// The client's bytes, in order, as PROXY header, hello, heads and bodies.
namespace headgate::engine {

/// The request that a segment seems to begin with, found before its connection is looked at. The
/// segment's checksums hold, and the head is not too large.
struct Lookahead {
  policy::Request& request;
  const policy::Prepared& prepared;
};

/// Reads from `client_read` on, and moves it past the bytes that may cross. It stops short of the
/// segment's end for a refusal, a pause or want of memory.
void read_client_bytes(Context& cx, Connection& c, const Packet& packet, Lookahead* ahead);

/// Moves past bytes of a body, which need not have been seen.
void skip_request_body(Context& cx, Connection& c, uint32_t size);

}  // namespace headgate::engine
