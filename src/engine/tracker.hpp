#pragma once

#include "opening.hpp"

namespace headgate::engine {

/// All the connections of one engine. It owns the parts, each of which calls only those that are
/// listed before it, and settles a connection once after each frame or deadline.
class Tracker {
 public:
  explicit Tracker(Environment& env) : env_(env) {}

  /// A TCP segment or UDP datagram. `ahead` is for a segment from outside that begins with a head.
  template <Side From>
  Disposed on_packet(Opening::Flow& flow, OwnedPacket&& packet, Lookahead* ahead) {
    const Disposed disposed = dispatch<From>(flow, std::move(packet), ahead);
    if (flow.entry != nullptr && flow.entry->attached != 0) settle(*flow.entry);
    return disposed;
  }
  /// Ahead of on_packet(), for one that came in a balancer's tunnel.
  void note_tunnel(Connection& c, const Packet& packet) {
    if (packet.kind == Packet::Kind::tcp) endpoints_.remember(c, packet, Side::outside);
  }
  void on_quote(Connection& c, const net::Quote& quote, Side from) {
    if (c.offset != 0) splicer_.translate_quote(c, quote, from);
  }
  [[nodiscard]] bool has_used(uint16_t port) const { return opening_.has_used(port); }

  /// Ends the pauses whose time or answer has come, and does whatever else is overdue.
  void run_deadlines();
  [[nodiscard]] base::Instant next_expiry() const { return eviction_.next_expiry(); }
  /// Between bursts: evicts until every table has room for another.
  void make_room();
  [[nodiscard]] uint32_t held_frames() const { return held_.size(); }

  void stop_offering_offsets() { splicer_.stop_offering(); }
  void reset_changed();
  /// For a stop: lets go what is held.
  void release_held();
  /// Ends every ticket. Nothing of the engine may be used afterwards but a further stop.
  void end_all();

  std::vector<uint8_t> save();
  size_t restore(std::span<const uint8_t> saved);
  [[nodiscard]] std::string_view broken_invariant() const;

 private:
  template <Side From>
  Disposed dispatch(Opening::Flow& flow, OwnedPacket&& packet, Lookahead* ahead) {
    if (From == Side::outside && ahead != nullptr && flow.entry != nullptr && !packet.has(tcp::syn))
        [[likely]] {
      return client_.on_request(*flow.entry, std::move(packet), *ahead);
    }
    if (packet.kind == Packet::Kind::udp)
      return opening_.on_datagram(flow, std::move(packet), From);
    if (packet.has(tcp::syn)) {
      if (From == Side::outside) return opening_.on_syn(flow, std::move(packet));
      return packet.has(tcp::ack) ? opening_.on_syn_ack(flow, std::move(packet))
                                  : env_.outbox.send(Side::outside, std::move(packet));
    }
    if (flow.entry == nullptr) {
      return From == Side::outside ? opening_.on_unknown_client(flow, std::move(packet))
                                   : opening_.on_unknown_server(flow, std::move(packet));
    }
    return From == Side::outside ? client_.on_segment(*flow.entry, std::move(packet), nullptr)
                                 : server_.on_segment(*flow.entry, std::move(packet));
  }

  void settle(Connection& c) {
    // Nothing is left to do for the usual exchange on a changed connection.
    if (c.offset == 0 || c.refusal() != RefusalState::none ||
        !c.has_only(flow::endpoints | flow::pending_responses | flow::edits)) {
      settle_fully(c);
    }
  }
  void settle_fully(Connection& c);
  void resume(Connection& c);
  void on_wake(Connection& c);
  bool restore_one(SnapshotReader& in, uint32_t version);
  [[nodiscard]] std::string_view broken_invariant(const Connection& c) const;

  template <class Visit>
  void for_each_connection(Visit visit) const {
    for (flow::Index index = 1; index <= env_.table.high_water(); ++index) {
      if (Connection& c = env_.table[index]; c.id != 0) visit(c);
    }
  }

  Environment& env_;
  Endpoints endpoints_{env_};
  HeldFrames held_{env_, endpoints_};
  ClientBytes bytes_{env_, endpoints_};
  PickUp pick_up_{env_};
  Splicer splicer_{env_, endpoints_};
  SourceCheck sources_{env_, endpoints_};
  ResponseReader responses_{env_, endpoints_, splicer_};
  Refusals refusals_{env_, endpoints_, splicer_};
  ClientReader requests_{env_,     endpoints_, held_,     splicer_,
                         pick_up_, responses_, refusals_, bytes_};
  Lifecycle lifecycle_{env_, endpoints_, held_, splicer_, pick_up_, sources_, responses_, bytes_};
  Eviction eviction_{env_, endpoints_, held_, lifecycle_};
  ClientSide client_{env_,       endpoints_, held_,  splicer_,  pick_up_,  sources_,
                     responses_, refusals_,  bytes_, requests_, lifecycle_};
  ServerSide server_{env_,       endpoints_, held_,     splicer_,   pick_up_, sources_,
                     responses_, bytes_,     requests_, lifecycle_, client_};
  Opening opening_{env_,       endpoints_, held_,   splicer_, sources_,
                   lifecycle_, eviction_,  client_, server_};
};

}  // namespace headgate::engine
