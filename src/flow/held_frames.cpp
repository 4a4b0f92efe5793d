#include "headgate/flow/held_frames.hpp"

#include "headgate/flow/sequence.hpp"

namespace headgate::flow {

bool HeldFrames::covers(const Queue& queue, const net::Packet& packet) const {
  for (Index at = queue.front; at != none; at = nodes_[at].next) {
    const net::Packet& held = nodes_[at].packet;
    if (!after(held.seq, packet.seq) && !before(held.end(), packet.end())) return true;
  }
  return false;
}

void HeldFrames::insert(Queue& queue, const net::Packet& packet) {
  Index* place = &queue.front;
  while (*place != none && !after(nodes_[*place].packet.seq, packet.seq)) {
    place = &nodes_[*place].next;
  }
  link(queue, *place, packet);
}

net::Packet HeldFrames::pop_front(Queue& queue) {
  const Node& node = nodes_[queue.front];
  nodes_.give_back(queue.front);
  queue = {node.next, queue.size - 1};
  return node.packet;
}

void HeldFrames::link(Queue& queue, Index& place, const net::Packet& packet) {
  const Index added = nodes_.take();
  nodes_[added] = {packet, place};
  place = added;
  ++queue.size;
}

}  // namespace headgate::flow
