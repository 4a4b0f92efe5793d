#pragma once

#include "endpoints.hpp"

namespace headgate::engine {

/// Why the client's next bytes are held.
enum class Pause : uint8_t {
  none,
  for_turn,  ///< A leaky bucket's.
  for_redis,
  for_server,  ///< What they mean, or the room to track them, depends on its responses.
  // The wait is over, and the first held frame is about to be read again.
  granted,
  answered,
};

/// Frames that wait, in a queue for each direction of a connection, and the decisions that they
/// wait for. A client may hold another frame only while it holds fewer than are free, so one alone
/// gets half of the pool.
class HeldFrames {
 public:
  HeldFrames(Environment& env, Endpoints& endpoints);

  /// Gets the policy's decision: `allow` or `refuse`. False means that the connection is now
  /// paused, and the caller must hold_first() the packet. It asks again when the pause ends.
  bool decide(Connection& c, const Packet& packet, policy::Request& request,
              const policy::Prepared* prepared, policy::Decision& decision) {
    request.cookie = env_.table.index_of(c);
    request.proven = c.source() == SourceProof::proven;
    request.may_hold = nodes_.used() < nodes_.available() || is_within_share(c, packet);
    if (!c.has(flow::held_frames) || !take_awaited(c, request, decision)) [[likely]] {
      if (prepared != nullptr) {
        env_.decider.decide(request, *prepared, env_.now, decision);
      } else {
        decision = env_.decider.decide(request, env_.now);
      }
    }
    if (decision.verdict == policy::Verdict::allow) return true;
    if (decision.verdict == policy::Verdict::refuse && !env_.watching) return true;
    return !await(c, packet, decision);
  }

  void pause_for_server(Connection& c, const Packet& packet) {
    record_for(c, packet, Side::outside).pause = Pause::for_server;
  }
  [[nodiscard]] Pause pause(const Connection& c) const {
    return c.has(flow::held_frames) ? records_[c].pause : Pause::none;
  }
  [[nodiscard]] bool is_deciding(const Connection& c) const {
    return pause(c) == Pause::for_turn || pause(c) == Pause::for_redis;
  }
  [[nodiscard]] bool is_paused(const Connection& c) const {
    return is_deciding(c) || pause(c) == Pause::for_server;
  }
  /// Whether the first packet of the connection is held for a decision.
  [[nodiscard]] bool is_opening(const Connection& c) const {
    const Packet* first = front(c, Side::outside);
    return first != nullptr && (c.protocol() == ClientProtocol::udp || first->has(tcp::syn));
  }
  /// The turn or the answer has come.
  void end_pause(const Connection& c);
  /// Gives up the decision, if there is one.
  void cancel_pause(const Connection& c);

  /// Holds the packet that a pause is about. It is the first to be read again.
  Disposed hold_first(Connection& c, OwnedPacket&& packet);
  /// Holds a segment that cannot be read yet, or drops it for its sender to repeat.
  Disposed hold(Connection& c, OwnedPacket&& packet, Side from);
  /// Holds a copy of a server's segment that crosses now, to be read later. False if it cannot.
  bool hold_copy(Connection& c, const Packet& packet);

  /// Whether one held frame already has all that the packet has.
  [[nodiscard]] bool covers(const Connection& c, const Packet& packet, Side from) const;
  [[nodiscard]] const Packet* front(const Connection& c, Side from) const {
    const flow::Index first =
        c.has(flow::held_frames) ? records_[c].queue(from).front : flow::no_index;
    return first == flow::no_index ? nullptr : &nodes_[first].packet;
  }
  [[nodiscard]] bool front_is_copy(const Connection& c) const {
    return nodes_[records_[c].queue(Side::inside).front].is_copy;
  }
  [[nodiscard]] bool has_copies(const Connection& c) const;
  OwnedPacket pop(const Connection& c, Side from);
  void drop_all(const Connection& c, Side from, Drop reason);

  /// Whatever passes while a segment is held could make it fail the server's PAWS test, or its
  /// test of old acknowledgments (RFC 5961 §5.2). So it leaves with the client's newest.
  void note_ack(const Connection& c, uint32_t ack);

  /// When the turn comes, or what is held has waited too long.
  [[nodiscard]] base::Instant deadline(const Connection& c) const;
  /// Gives the record back if nothing is held.
  void tidy(Connection& c);
  [[nodiscard]] uint32_t size() const { return nodes_.used(); }

 private:
  struct Node {
    Packet packet;
    flow::Index next;
    bool is_copy;  ///< The frame itself has crossed.
  };
  /// Sorted by sequence number.
  struct Queue {
    flow::Index front = flow::no_index;
    uint32_t size = 0;
  };
  struct Record {
    std::array<Queue, 2> queues;
    Pause pause = Pause::none;
    uint16_t client;
    std::optional<uint32_t> newest_ack;
    base::Instant expiry;
    policy::Decision decision;

    Queue& queue(Side from) { return queues[static_cast<size_t>(from)]; }
    [[nodiscard]] const Queue& queue(Side from) const { return queues[static_cast<size_t>(from)]; }
  };

  Record& record_for(Connection& c, const Packet& packet, Side from);
  [[nodiscard]] bool is_within_share(const Connection& c, const Packet& packet) const;
  bool has_room(const Record& record, Side from);
  bool take_awaited(Connection& c, const policy::Request& request, policy::Decision& decision);
  bool await(Connection& c, const Packet& packet, policy::Decision& decision);
  void insert(const Connection& c, const Node& node, Side from, bool first);

  Environment& env_;
  Endpoints& endpoints_;
  flow::Attached<Record, flow::held_frames> records_;
  flow::RecordPool<Node> nodes_;
  base::TableMemory<uint32_t> by_client_{Environment::client_slots, base::Paging::on_use};
};

}  // namespace headgate::engine
