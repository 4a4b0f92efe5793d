#pragma once

#include "context.hpp"

// The changes of state that any job may have to make.
namespace headgate::engine {

/// After any work on a connection with an anchor: gives back what it no longer needs, and sets its
/// deadline and standing.
void settle(Context& cx, Connection& c);

/// Both ends are done with it. It is still read, in case only the client says so.
void mark_closed(Context& cx, Connection& c);

/// Gives back its journal, held frames, tickets and anchor.
void strip(Context& cx, Connection& c);
void forget(Context& cx, Connection& c);

/// Resets both ends of a connection that has an anchor.
void abort(Context& cx, Connection& c);

/// Ends a pause without reading on, and the wait for Redis with it.
void cancel_pause(Context& cx, Work& work);
void drop_held(Context& cx, flow::HeldFrames::Queue& queue, Drop reason);

/// Frees the journal up to `seq`, short of an unfinished head.
inline void release_journal(Context& cx, Connection& c, uint32_t seq) {
  if (const Work* work = cx.extras.work_of(c); work != nullptr && work->request) {
    seq = flow::earlier(seq, work->request->start);
  }
  cx.journals.release_before(c.journal, seq);
}

/// Our place in the client's stream is unknown from `seq` on.
void lose_place(Context& cx, Connection& c, uint32_t seq);

/// The rest of the connection passes unread.
void stop_reading(Context& cx, Connection& c);

/// An unfinished head can be kept no longer. It must not pass unread.
void give_up_request(Context& cx, Connection& c, Event why);

void count_unread(Context& cx, Connection& c, Uninspected why);

}  // namespace headgate::engine
