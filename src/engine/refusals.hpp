#pragma once

#include "splicer.hpp"

namespace headgate::engine {

/// A refusal that ends its connection. It waits until the client has the earlier responses. Then
/// the backend is reset, and the engine answers the client in its place.
class Refusals {
 public:
  Refusals(Environment& env, Endpoints& endpoints, Splicer& splicer)
      : env_(env), endpoints_(endpoints), splicer_(splicer), replies_(env.table.capacity() + 1) {}

  /// No byte from `client_read` on will cross. False when watching.
  bool begin(Connection& c, config::Action action, const policy::Reply& reply);
  /// Whether a segment of a refusing client shows that it has all earlier responses.
  [[nodiscard]] bool is_due(const Connection& c, const Packet& packet) const;
  /// Until then, only its acknowledgment and earlier bytes cross.
  Disposed hold_back(Connection& c, OwnedPacket&& packet);
  /// Resets the backend and answers the client. The streams are no longer translated after this.
  void finish(Connection& c, const Packet& packet);

  /// For a client's segment once the backend is gone.
  void answer(Connection& c, const Packet& packet);

  void save(const Connection& c, SnapshotWriter& out) const {
    out.put(replies_[env_.table.index_of(c)]);
  }
  void load(const Connection& c, SnapshotReader& in) {
    replies_[env_.table.index_of(c)] = in.take<policy::Reply>();
  }

 private:
  struct Prompt;

  void reset_backend(const Connection& c, const Prompt& prompt);
  bool send_reply(const Connection& c, const Prompt& prompt);

  Environment& env_;
  Endpoints& endpoints_;
  Splicer& splicer_;
  base::TableMemory<policy::Reply> replies_;
};

}  // namespace headgate::engine
