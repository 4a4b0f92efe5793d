#include "holding.hpp"

#include "headgate/net/edit.hpp"
#include "lifecycle.hpp"

namespace headgate::engine {
namespace {

/// Several retransmission time-outs. Frames that wait for a decision have that one's deadline.
constexpr auto hold_limit = std::chrono::seconds(10);

bool has_room(Context& cx, const flow::HeldFrames::Queue& queue) {
  // Half of the pool is kept for decisions, which a sender cannot simply repeat.
  const bool room = queue.size < flow::HeldFrames::max_queue &&
                    cx.held.available() > Context::max_held_frames / 2;
  if (!room) cx.count(Event::hold_full);
  return room;
}

void enqueue(Context& cx, Work& work, flow::HeldFrames::Queue& queue, const Packet& packet) {
  if (!work.holds_frames()) work.held_deadline = cx.now.mono + hold_limit;
  cx.held.insert(queue, packet);
}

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
  packet.is_copy = false;
  cx.held.push_front(work.from_client, packet);
}

void hold_for_later(Context& cx, Connection& c, Packet& packet, Side from) {
  Work& work = cx.work(c, packet, from);
  auto& queue = from == Side::outside ? work.from_client : work.from_server;
  if (cx.held.covers(queue, packet)) return cx.drop(packet, Drop::duplicate_of_held);
  if (!has_room(cx, queue)) return cx.drop(packet, Drop::out_of_order);
  packet.is_copy = false;
  enqueue(cx, work, queue, packet);
}

bool hold_copy(Context& cx, Connection& c, const Packet& packet) {
  Work& work = cx.work(c, packet, Side::inside);
  if (cx.held.covers(work.from_server, packet)) return true;
  const auto frame =
      has_room(cx, work.from_server) ? cx.outbox.blank(packet.frame.size) : std::nullopt;
  if (!frame) return false;
  Packet copy = net::with_payload(packet, *frame, packet.text(), packet.flags);
  copy.is_copy = true;
  enqueue(cx, work, work.from_server, copy);
  return true;
}

}  // namespace headgate::engine
