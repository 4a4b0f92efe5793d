#include "holding.hpp"

#include "lifecycle.hpp"

namespace headgate::engine {
namespace {

/// Several retransmission time-outs. Frames that wait for a decision have that one's deadline.
constexpr auto hold_limit = std::chrono::seconds(10);

}  // namespace

void hold_first(Context& cx, Connection& c, Packet& packet) {
  Work& work = *cx.extras.work_of(c);
  if (cx.held.available() == 0) {
    cancel_pause(cx, work);
    cx.count(Event::hold_full);
    cx.drop(packet, Drop::out_of_order);
    return;
  }
  if (!work.holds_frames() || work.deciding()) work.held_deadline = cx.now.mono + hold_limit;
  cx.held.push_front(work.from_client, packet);
}

void hold_for_later(Context& cx, Connection& c, Packet& packet, Side from) {
  Work& work = cx.work(c, packet, from);
  auto& queue = from == Side::outside ? work.from_client : work.from_server;
  if (cx.held.covers(queue, packet)) {
    cx.drop(packet, Drop::duplicate_of_held);
  } else if (queue.size >= flow::HeldFrames::max_queue ||
             cx.held.available() <= Context::max_held_frames / 2) {
    // The other half is kept for decisions, which a sender cannot simply repeat.
    cx.count(Event::hold_full);
    cx.drop(packet, Drop::out_of_order);
  } else {
    if (!work.holds_frames()) work.held_deadline = cx.now.mono + hold_limit;
    cx.held.insert(queue, packet);
  }
}

}  // namespace headgate::engine
