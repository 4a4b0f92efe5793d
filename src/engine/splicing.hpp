#pragma once

#include "context.hpp"
#include "headgate/net/icmp.hpp"

// Connections whose two ends see different streams. Others pay one test of a bit for it.
namespace headgate::engine {

void send_shifted_to_server(Context& cx, Connection& c, Packet& packet);
void send_shifted_to_client(Context& cx, Connection& c, Packet& packet);

inline void send_to_server(Context& cx, Connection& c, Packet& packet) {
  if (c.shifted) return send_shifted_to_server(cx, c, packet);
  cx.outbox.send(Side::inside, packet.frame);
}

inline void send_to_client(Context& cx, Connection& c, Packet& packet) {
  if (c.shifted) return send_shifted_to_client(cx, c, packet);
  cx.outbox.send(Side::outside, packet.frame);
}

/// Gives an ICMP error about a shifted segment the number that its sender knows it by. Otherwise
/// the sender ignores it (RFC 5927 §4.1), and never learns of a narrow path.
void unshift_quote(Context& cx, const net::Quote& quote, Side from);

/// Resets every shifted connection. No other is shifted from then on.
void reset_shifted(Context& cx);

/// Takes in the timestamp and acknowledgment of a client whose connection has an anchor.
void note_client_progress(Context& cx, Connection& c, const Packet& packet);

/// Adds quota headers to a response's head, before the server's byte `at`.
void insert_quota(Context& cx, Connection& c, Work& work, const policy::Reply& quota,
                  std::string_view head, uint32_t at);

/// Adds the replies whose turn has come, if the server is between responses. They are sent after
/// the segment in hand.
void insert_due_replies(Context& cx, Connection& c, Work& work);

/// Sends the inserted replies that have not gone out yet.
void send_new_replies(Context& cx, Connection& c);

/// The retransmission timer of inserted replies has run out.
void resend_replies(Context& cx, Connection& c, Work& work);

}  // namespace headgate::engine
