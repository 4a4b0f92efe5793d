#pragma once

#include "client_side.hpp"

namespace headgate::engine {

/// The server's direction as TCP.
class ServerSide {
 public:
  ServerSide(Environment& env, Endpoints& endpoints, HeldFrames& held, Splicer& splicer,
             PickUp& pick_up, SourceCheck& sources, ResponseReader& responses, ClientBytes& bytes,
             ClientReader& requests, Lifecycle& lifecycle, ClientSide& client)
      : env_(env),
        endpoints_(endpoints),
        held_(held),
        splicer_(splicer),
        pick_up_(pick_up),
        sources_(sources),
        responses_(responses),
        bytes_(bytes),
        requests_(requests),
        lifecycle_(lifecycle),
        client_(client) {}

  /// Any segment but a SYN, unless the backend is gone.
  Disposed on_any_segment(Connection& c, OwnedPacket&& packet);
  /// The same, in fewer steps where it is the next one.
  Disposed on_segment(Connection& c, OwnedPacket&& packet);
  /// Reads the held segments whose turn has come.
  void drain(Connection& c);

 private:
  Disposed on_reset(Connection& c, OwnedPacket&& packet);
  Disposed take_data(Connection& c, OwnedPacket&& packet);
  void meet(Connection& c, const Packet& packet);
  void note_ack(Connection& c, const Packet& packet);
  void on_stray_ack(Connection& c, uint32_t ack);
  void note_new_bytes(Connection& c, const Packet& packet);
  void end_responses_at_fin(Connection& c);

  Environment& env_;
  Endpoints& endpoints_;
  HeldFrames& held_;
  Splicer& splicer_;
  PickUp& pick_up_;
  SourceCheck& sources_;
  ResponseReader& responses_;
  ClientBytes& bytes_;
  ClientReader& requests_;
  Lifecycle& lifecycle_;
  ClientSide& client_;
};

}  // namespace headgate::engine
