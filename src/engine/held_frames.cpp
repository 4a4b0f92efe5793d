#include "held_frames.hpp"

#include "headgate/net/edit.hpp"

namespace headgate::engine {
namespace {

/// Several retransmission time-outs. Frames that wait for a decision have that one's deadline.
constexpr auto hold_limit = std::chrono::seconds(10);
/// More than the first flights of a large upload.
constexpr uint32_t max_queue = 128;

}  // namespace

HeldFrames::HeldFrames(Environment& env, Endpoints& endpoints)
    : env_(env),
      endpoints_(endpoints),
      records_(env.table),
      nodes_(Engine::held_frames(env.capacity), base::Paging::on_use) {}

HeldFrames::Record& HeldFrames::record_for(Connection& c, const Packet& packet, Side from) {
  if (Record* record = records_.find(c)) return *record;
  endpoints_.remember(c, packet, from);
  Record& made = records_.attach(c);
  made.client = env_.client_slot(c, from == Side::outside ? packet.source() : packet.destination());
  made.expiry = env_.now.mono + hold_limit;
  return made;
}

[[gnu::noinline]] bool HeldFrames::is_within_share(const Connection& c,
                                                   const Packet& packet) const {
  return by_client_[env_.client_slot(c, packet.source())] < nodes_.available();
}

bool HeldFrames::has_room(const Record& record, Side from) {
  // Half of the pool is kept for decisions, which a sender cannot simply repeat.
  const bool room = record.queue(from).size < max_queue &&
                    by_client_[record.client] + nodes_.capacity() / 2 < nodes_.available();
  if (!room) env_.count(Event::hold_full);
  return room;
}

[[gnu::noinline]] bool HeldFrames::take_awaited(Connection& c, const policy::Request& request,
                                                policy::Decision& decision) {
  Record& record = records_[c];
  const Pause ended = std::exchange(record.pause, Pause::none);
  if (ended == Pause::granted) {
    decision = record.decision;
    decision.verdict = policy::Verdict::allow;
  } else if (ended == Pause::answered) {
    decision = env_.decider.resume(request, record.decision.wait, env_.now);
  }
  return ended == Pause::granted || ended == Pause::answered;
}

/// False when watching, where every verdict lets the request through.
[[gnu::noinline]] bool HeldFrames::await(Connection& c, const Packet& packet,
                                         policy::Decision& decision) {
  const bool delays = decision.verdict == policy::Verdict::delay;
  decision.has_ticket = decision.has_ticket && delays;
  if (env_.watching) {
    decision.verdict = policy::Verdict::allow;
    return false;
  }
  Record& record = record_for(c, packet, Side::outside);
  record.decision = decision;
  record.pause = delays ? Pause::for_turn : Pause::for_redis;
  return true;
}

void HeldFrames::end_pause(const Connection& c) {
  Record& record = records_[c];
  record.pause = record.pause == Pause::for_turn ? Pause::granted : Pause::answered;
  record.expiry = env_.now.mono + hold_limit;
  env_.wake_by(c, record.expiry);
}

void HeldFrames::cancel_pause(const Connection& c) {
  Record* record = records_.find(c);
  if (record == nullptr) return;
  const Pause was = std::exchange(record->pause, Pause::none);
  if (was == Pause::for_redis || was == Pause::answered) {
    env_.decider.cancel(record->decision.wait);
  } else if ((was == Pause::for_turn || was == Pause::granted) && record->decision.has_ticket) {
    env_.decider.on_end(record->decision.ticket, env_.now);
  }
  env_.wake_by(c, record->expiry);
}

void HeldFrames::insert(const Connection& c, const Node& node, Side from, bool first) {
  Record& record = records_[c];
  flow::Index* place = &record.queue(from).front;
  while (!first && *place != flow::no_index && !after(nodes_[*place].packet.seq, node.packet.seq)) {
    place = &nodes_[*place].next;
  }
  const flow::Index added = nodes_.take();
  nodes_[added] = node;
  nodes_[added].next = std::exchange(*place, added);
  ++record.queue(from).size;
  ++by_client_[record.client];
  env_.wake_by(c, deadline(c));
}

Disposed HeldFrames::hold_first(Connection& c, OwnedPacket&& packet) {
  if (nodes_.available() == 0 || (!is_deciding(c) && !is_within_share(c, packet))) {
    cancel_pause(c);
    env_.count(Event::hold_full);
    return env_.outbox.drop(std::move(packet), Drop::out_of_order);
  }
  insert(c, {packet}, Side::outside, true);
  return Disposed(packet);
}

Disposed HeldFrames::hold(Connection& c, OwnedPacket&& packet, Side from) {
  if (covers(c, packet, from)) return env_.outbox.drop(std::move(packet), Drop::duplicate_of_held);
  if (!has_room(record_for(c, packet, from), from)) {
    return env_.outbox.drop(std::move(packet), Drop::out_of_order);
  }
  insert(c, {packet}, from, false);
  return Disposed(packet);
}

bool HeldFrames::hold_copy(Connection& c, const Packet& packet) {
  if (covers(c, packet, Side::inside)) return true;
  if (!has_room(record_for(c, packet, Side::inside), Side::inside)) return false;
  const auto frame = env_.outbox.blank(packet.frame.size);
  if (!frame) return false;
  const Packet copy = net::with_payload(packet, *frame, packet.text(), packet.flags);
  insert(c, {.packet = copy, .is_copy = true}, Side::inside, false);
  return true;
}

bool HeldFrames::covers(const Connection& c, const Packet& packet, Side from) const {
  if (!c.has(flow::held_frames)) return false;
  for (flow::Index at = records_[c].queue(from).front; at != flow::no_index; at = nodes_[at].next) {
    const Packet& held = nodes_[at].packet;
    if (!after(held.seq, packet.seq) && !before(held.end(), packet.end())) return true;
  }
  return false;
}

bool HeldFrames::has_copies(const Connection& c) const {
  flow::Index at = records_[c].queue(Side::inside).front;
  while (at != flow::no_index && !nodes_[at].is_copy) at = nodes_[at].next;
  return at != flow::no_index;
}

void HeldFrames::note_ack(const Connection& c, uint32_t ack) {
  std::optional<uint32_t>& newest = records_[c].newest_ack;
  newest = flow::later(newest.value_or(ack), ack);
}

OwnedPacket HeldFrames::pop(const Connection& c, Side from) {
  Record& record = records_[c];
  Queue& queue = record.queue(from);
  OwnedPacket packet(nodes_[queue.front].packet);
  nodes_.give_back(queue.front);
  queue = {nodes_[queue.front].next, queue.size - 1};
  --by_client_[record.client];
  if (from == Side::inside || packet.kind != Packet::Kind::tcp) return packet;

  const std::span<uint8_t> stamps = net::find_option(packet, net::TcpOption::timestamps);
  if (const auto newest = endpoints_.client_timestamp(c); newest && stamps.size() == 8) {
    net::patch(packet, stamps.data(), flow::later(base::load_be32(stamps.data()), *newest));
  }
  if (record.newest_ack) {
    net::patch_ack(packet, packet.ack = flow::later(packet.ack, *record.newest_ack));
  }
  return packet;
}

void HeldFrames::drop_all(const Connection& c, Side from, Drop reason) {
  while (front(c, from) != nullptr) {
    if (from == Side::outside || !front_is_copy(c)) env_.stats.drops[reason].add();
    done(env_.outbox.release(pop(c, from)));
  }
}

base::Instant HeldFrames::deadline(const Connection& c) const {
  if (!c.has(flow::held_frames) || pause(c) == Pause::for_redis) return base::never;
  return pause(c) == Pause::for_turn ? records_[c].decision.release_at : records_[c].expiry;
}

void HeldFrames::tidy(Connection& c) {
  if (front(c, Side::outside) == nullptr) cancel_pause(c);
  if (c.has(flow::held_frames) && !front(c, Side::outside) && !front(c, Side::inside)) {
    records_.detach(c);
  }
}

}  // namespace headgate::engine
