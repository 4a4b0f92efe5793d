#include "lifecycle.hpp"

namespace headgate::engine {

void Lifecycle::end_ticket(Connection& c) {
  if (!c.has(flow::open_ticket)) return;
  env_.decider.on_end(open_tickets_[c], env_.now);
  open_tickets_.detach(c);
}

[[gnu::noinline]] void Lifecycle::end_tickets(Connection& c) {
  end_ticket(c);
  if (c.responses() != Responses::followed) responses_.clear(c);
}

[[gnu::noinline]] void Lifecycle::strip_attached(Connection& c) {
  const Drop reason = c.has(flow::probe) ? Drop::unknown_connection : Drop::refused;
  held_.drop_all(c, Side::outside, reason);
  held_.drop_all(c, Side::inside, reason);
  held_.tidy(c);
  bytes_.finish(c);
  responses_.clear(c);
  splicer_.clear(c);
  pick_up_.clear(c);
  sources_.clear(c);
  end_ticket(c);
}

void Lifecycle::forget(Connection& c) {
  strip(c);
  if (c.attached != 0) endpoints_.forget(c);
  env_.table.erase(c);
}

void Lifecycle::abort(Connection& c) {
  net::Segment to_server{.seq = splicer_.splice(c).seq_to_server(c.client_read) + c.client_fin,
                         .flags = tcp::rst};
  net::Segment to_client{.seq = splicer_.sent_to_client(c), .flags = tcp::rst};
  if (const auto stamp = endpoints_.client_timestamp(c)) {
    to_server.timestamps = {*stamp, c.server_timestamp};
    to_client.timestamps = {c.server_timestamp, *stamp};
  }
  // Only the exact next sequence number resets; any other draws a challenge ACK (RFC 5961 §3.2).
  // From now on that is answered with another reset.
  endpoints_.send(c, Side::inside, to_server);
  if (c.source() != SourceProof::unchecked) endpoints_.send(c, Side::outside, to_client);
  strip(c);
  c.refuse(RefusalState::reset);
  close(c);
}

bool Lifecycle::retire(Connection& c) {
  bool resets = false;
  if (c.attached != 0 && !env_.watching) [[unlikely]] {
    const bool is_open = c.retention() != Retention::closed && c.source() != SourceProof::unchecked;
    resets = c.refusal() == RefusalState::aborting ||
             (c.has(flow::unfinished_head) && c.place() != StreamPlace::guessed) ||
             (is_open && !c.backend_gone() && (c.offset != 0 || endpoints_.proxied(c) != nullptr));
    if (resets) abort(c);
  }
  forget(c);
  return resets;
}

void Lifecycle::tidy(Connection& c) {
  if (c.refusal() == RefusalState::aborting) abort(c);
  if (c.is_refusing() || !c.is_read()) bytes_.finish(c);
  held_.tidy(c);
  const bool is_irreplaceable = c.has(flow::open_ticket) || endpoints_.proxied(c) != nullptr;
  if (is_irreplaceable && c.retention() == Retention::established) {
    env_.table.move(c, Retention::pinned);
  }
  if (c.has_only(flow::endpoints | flow::open_ticket) && c.offset == 0 &&
      !endpoints_.are_irreplaceable(c)) {
    endpoints_.forget(c);
  }
}

}  // namespace headgate::engine
