#pragma once

#include <cstdint>

#include "headgate/flow/pool.hpp"
#include "headgate/net/packet.hpp"

namespace headgate::flow {

/// Frames that wait, in queues sorted by sequence number, from one pool.
class HeldFrames {
 public:
  struct Queue {
    Index front = none;
    uint32_t size = 0;
  };

  /// More than the first flights of a large upload, and a small share of the pool.
  static constexpr uint32_t max_queue = 128;

  explicit HeldFrames(uint32_t capacity) : nodes_(capacity, base::Paging::at_start) {}

  [[nodiscard]] uint32_t used() const { return nodes_.used(); }
  [[nodiscard]] uint32_t available() const { return nodes_.available(); }

  /// Whether one frame in the queue already has all that the packet has.
  [[nodiscard]] bool covers(const Queue& queue, const net::Packet& packet) const;

  // The pool must have a node available.
  void insert(Queue& queue, const net::Packet& packet);
  void push_front(Queue& queue, const net::Packet& packet) { link(queue, queue.front, packet); }

  [[nodiscard]] const net::Packet& front(const Queue& queue) const {
    return nodes_[queue.front].packet;
  }
  net::Packet pop_front(Queue& queue);

 private:
  struct Node {
    net::Packet packet;
    Index next;
  };

  void link(Queue& queue, Index& place, const net::Packet& packet);

  Pool<Node> nodes_;
};

}  // namespace headgate::flow
