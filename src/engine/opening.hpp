#pragma once

#include "eviction.hpp"
#include "server_side.hpp"

namespace headgate::engine {

/// How a connection gets its entry. Each function is given the entry that the packet's id has, if
/// any, and leaves in its place the one that it has afterwards.
class Opening {
 public:
  Opening(Environment& env, Endpoints& endpoints, HeldFrames& held, Splicer& splicer,
          SourceCheck& sources, Lifecycle& lifecycle, Eviction& eviction, ClientSide& client,
          ServerSide& server)
      : env_(env),
        endpoints_(endpoints),
        held_(held),
        splicer_(splicer),
        sources_(sources),
        lifecycle_(lifecycle),
        eviction_(eviction),
        client_(client),
        server_(server) {}

  struct Flow {
    Connection* entry;
    uint64_t id;
    policy::PortUse use;
  };

  Disposed on_syn(Flow& flow, OwnedPacket&& packet);
  Disposed on_syn_ack(Flow& flow, OwnedPacket&& packet);
  /// Any other segment, of a connection without an entry.
  Disposed on_unknown_client(Flow& flow, OwnedPacket&& packet);
  Disposed on_unknown_server(Flow& flow, OwnedPacket&& packet);
  /// For rules that count connections, a UDP flow is one from its first datagram until it is
  /// silent.
  Disposed on_datagram(Flow& flow, OwnedPacket&& packet, Side from);

  /// Decides on a connection's first packet, anew if it was held.
  Disposed admit(Connection& c, OwnedPacket&& packet);

  /// Whether connections to this port may be in the table, whatever the configuration now says.
  [[nodiscard]] bool has_used(uint16_t port) const { return ports_[port]; }
  std::array<bool, 1 << 16>& ports() { return ports_; }

 private:
  Connection& enter(Flow& flow, const Packet& packet, Side from, Retention retention,
                    StreamPlace place);
  bool lacks_room();
  Disposed pass_syn(Connection& c, OwnedPacket&& packet);
  Disposed on_syn_over_live(Flow& flow, OwnedPacket&& packet);
  void adopt_server(Flow& flow, const Packet& syn_ack, bool may_offset);
  [[nodiscard]] bool changes_streams() const {
    return env_.config->response.on_allowed || env_.config->response.keep_alive;
  }

  Environment& env_;
  Endpoints& endpoints_;
  HeldFrames& held_;
  Splicer& splicer_;
  SourceCheck& sources_;
  Lifecycle& lifecycle_;
  Eviction& eviction_;
  ClientSide& client_;
  ServerSide& server_;
  std::array<bool, 1 << 16> ports_{};
};

}  // namespace headgate::engine
