#pragma once

#include <algorithm>
#include <cstdint>

#include "headgate/engine/engine.hpp"
#include "headgate/flow/attached.hpp"
#include "headgate/flow/deadlines.hpp"
#include "headgate/flow/sequence.hpp"
#include "headgate/flow/snapshot.hpp"
#include "outbox.hpp"
#include "reply_text.hpp"

namespace headgate::engine {

using flow::after, flow::before, flow::Connection, flow::StreamPlace, flow::ClientProtocol,
    flow::RefusalState, flow::Responses, flow::Retention, flow::SnapshotReader,
    flow::SnapshotWriter, flow::SourceProof;
using net::Packet, net::Side;
namespace tcp = net::tcp;

/// What every part of one engine works with: the settings, the time, the table and the way out.
/// No connection is evicted while a burst is worked on.
struct Environment {
  /// Holds a whole head, or a segment with all the insertions that can fall in it.
  static constexpr size_t scratch_bytes = 512 << 10;
  static constexpr size_t client_slots = 1 << 16;

  Environment(const Engine::Options& options, policy::Decider& worker_decider, Io& io)
      : capacity(std::max(options.connections, 1U)),
        reserve(std::max(capacity / 32, 8U)),
        watching(options.watch_only),
        takes_shortcuts(options.takes_shortcuts),
        hasher(options.hasher),
        decider(worker_decider),
        table(capacity + reserve + Engine::burst_size),
        deadlines(table.capacity()),
        outbox(io, stats, watching) {}

  const uint32_t capacity;
  /// Entries past the capacity, where a new connection stays until it has shown that it is real.
  const uint32_t reserve;
  const bool watching;
  const bool takes_shortcuts;
  const base::Hasher hasher;
  policy::Decider& decider;
  const config::Config* config = nullptr;
  base::Now now;
  uint32_t now_ms = 0;

  flow::ConnectionTable table;
  flow::Deadlines deadlines;
  base::TableMemory<char> scratch{scratch_bytes, base::Paging::on_use};
  Stats stats;
  Outbox outbox;
  ReplyText reply_text;

  void count(Event event) { stats.events[event].add(); }
  void count_unread(Connection& c, Uninspected why) {
    if (!c.counted_unread) stats.uninspected[why].add();
    c.counted_unread = true;
  }

  [[nodiscard]] bool intact(const Packet& packet) const {
    return watching || net::checksums_hold(packet);
  }

  /// False when watching, which ends no connection.
  bool refuse(Connection& c, RefusalState how) const {
    if (!watching) c.refuse(how);
    return !watching;
  }

  /// Has the connection's parts look at their deadlines at that time or sooner. It must have
  /// Endpoints.
  void wake_by(const Connection& c, base::Instant when) {
    deadlines.advance(table.index_of(c), when);
  }
  /// Otherwise asks to be woken then.
  bool is_due(const Connection& c, base::Instant deadline) {
    if (deadline > now.mono) wake_by(c, deadline);
    return deadline <= now.mono;
  }

  /// By which a client's use of a pool is counted. A proxy speaks for many clients, so each of its
  /// connections counts as one.
  [[nodiscard]] uint16_t client_slot(const Connection& c, base::Address peer) const {
    const base::Address client = peer.network();
    return decider.is_trusted_proxy(peer) ? c.id >> 16 : hasher.words(client.high, client.low);
  }
};

inline void set_mss(Connection& c, uint32_t mss) {
  constexpr uint32_t min_mss = 64;  // Leaves room for data beside the largest options.
  c.mss_eighths = std::clamp(mss, min_mss, net::max_forged_mss) / 8;
}

/// The payload of a segment that the engine makes for the client, at most.
inline uint32_t payload_limit(const Connection& c, uint32_t option_bytes) {
  return c.mss_eighths * 8 - option_bytes;
}

inline void note_server_timestamp(Connection& c, const Packet& packet) {
  if (const auto stamps = net::timestamps(packet)) {
    c.server_timestamp = flow::later(c.server_timestamp, stamps->value);
  }
}

/// What a connection's bytes are, after any PROXY header.
inline ClientProtocol protocol_for(policy::PortUse use) {
  if (use.http) return ClientProtocol::http;
  return use.handshakes ? ClientProtocol::hello : ClientProtocol::opaque;
}

}  // namespace headgate::engine
