#pragma once

#include "client_reader.hpp"
#include "lifecycle.hpp"

namespace headgate::engine {

/// The client's direction as TCP: which bytes are new, which may pass, and which must wait.
class ClientSide {
 public:
  ClientSide(Environment& env, Endpoints& endpoints, HeldFrames& held, Splicer& splicer,
             PickUp& pick_up, SourceCheck& sources, ResponseReader& responses, Refusals& refusals,
             ClientBytes& bytes, ClientReader& requests, Lifecycle& lifecycle)
      : env_(env),
        endpoints_(endpoints),
        held_(held),
        splicer_(splicer),
        pick_up_(pick_up),
        sources_(sources),
        responses_(responses),
        refusals_(refusals),
        bytes_(bytes),
        requests_(requests),
        lifecycle_(lifecycle) {}

  /// Any segment but a SYN.
  Disposed on_segment(Connection& c, OwnedPacket&& packet, Lookahead* ahead);
  /// The same, in fewer steps where the segment is the next one and exactly one head.
  Disposed on_request(Connection& c, OwnedPacket&& packet, Lookahead ahead);

  /// For a segment of an accepted source that has the byte at `client_read`, or ends there.
  Disposed read(Connection& c, OwnedPacket&& packet, Lookahead* ahead, bool was_held);

  /// Reads the held segments whose turn has come.
  void drain(Connection& c);
  /// What was held for bytes or responses that never came.
  void give_up_held(Connection& c);
  /// For a capture: goes on from the first held segment, whose predecessors are missing.
  void step_over_gap(Connection& c);

 private:
  Disposed take(Connection& c, OwnedPacket&& packet, Lookahead* ahead, bool was_held);
  Disposed take_unaccepted(Connection& c, OwnedPacket&& packet, SourceCheck::Result result);
  Disposed take_data(Connection& c, OwnedPacket&& packet, Lookahead* ahead, bool was_held);
  Disposed stop_short(Connection& c, OwnedPacket&& packet);
  Disposed continue_refusal(Connection& c, OwnedPacket&& packet);
  Disposed on_reset(Connection& c, OwnedPacket&& packet);

  void note_progress(Connection& c, const Packet& packet);
  void note_fin(Connection& c);
  void send_front(Connection& c, const Packet& packet);
  bool repeats_faithfully(Connection& c, const Packet& packet);
  [[nodiscard]] bool must_jump(const Connection& c, uint32_t seq) const;
  [[nodiscard]] bool is_past_hole(const Connection& c, uint32_t seq) const;

  Environment& env_;
  Endpoints& endpoints_;
  HeldFrames& held_;
  Splicer& splicer_;
  PickUp& pick_up_;
  SourceCheck& sources_;
  ResponseReader& responses_;
  Refusals& refusals_;
  ClientBytes& bytes_;
  ClientReader& requests_;
  Lifecycle& lifecycle_;
};

}  // namespace headgate::engine
