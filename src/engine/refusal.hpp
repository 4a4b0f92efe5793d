#pragma once

#include "context.hpp"

// A refusal that ends its connection.
namespace headgate::engine {

/// No byte from `client_read` on will cross.
void begin_refusal(Context& cx, Connection& c, config::Action action, const policy::Reply& reply);

/// For each segment of a refusing client. Once it has all earlier responses, the backend's end is
/// reset and the client is answered. Until then only its acknowledgments and earlier bytes cross.
void continue_refusal(Context& cx, Connection& c, Packet& packet);

void on_client_after_refusal(Context& cx, Connection& c, Packet& packet);
void on_server_after_refusal(Context& cx, Packet& packet);

/// Answers as a host without the connection would (RFC 9293 §3.10.7.1).
void answer_with_reset(Context& cx, const Packet& packet, Side from);

}  // namespace headgate::engine
