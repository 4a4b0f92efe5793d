#pragma once

#include "client_bytes.hpp"
#include "held_frames.hpp"
#include "pick_up.hpp"
#include "response_reader.hpp"
#include "source_check.hpp"

namespace headgate::engine {

/// The ends of a connection's life, in which every part gives back what it keeps for it.
class Lifecycle {
 public:
  Lifecycle(Environment& env, Endpoints& endpoints, HeldFrames& held, Splicer& splicer,
            PickUp& pick_up, SourceCheck& sources, ResponseReader& responses, ClientBytes& bytes)
      : env_(env),
        endpoints_(endpoints),
        held_(held),
        splicer_(splicer),
        pick_up_(pick_up),
        sources_(sources),
        responses_(responses),
        bytes_(bytes),
        open_tickets_(env.table) {}

  /// The connection counts as open until it closes, or has been silent for too long.
  void keep_ticket(Connection& c, const policy::Ticket& ticket) {
    open_tickets_.attach(c) = ticket;
  }
  /// Its own, and those of requests whose responses will not be read.
  void end_tickets(Connection& c);

  /// Both ends are done with it. It is still read, in case only the client says so.
  void close(Connection& c) {
    if (c.retention() != Retention::closed) env_.table.move(c, Retention::closed);
    if (c.attached != 0) end_tickets(c);
  }
  /// Gives back all but its Endpoints.
  void strip(Connection& c) {
    if (c.attached != 0) strip_attached(c);
    bytes_.release_all(c);
  }
  void forget(Connection& c);
  /// Resets both ends of a connection that has Endpoints.
  void abort(Connection& c);
  /// Forgets it, and resets it if it could not go on. True if it did that.
  bool retire(Connection& c);

  /// After any work on it: carries out an abort, and gives back what it no longer needs.
  void tidy(Connection& c);

 private:
  void end_ticket(Connection& c);
  void strip_attached(Connection& c);

  Environment& env_;
  Endpoints& endpoints_;
  HeldFrames& held_;
  Splicer& splicer_;
  PickUp& pick_up_;
  SourceCheck& sources_;
  ResponseReader& responses_;
  ClientBytes& bytes_;
  flow::Attached<policy::Ticket, flow::open_ticket> open_tickets_;
};

}  // namespace headgate::engine
