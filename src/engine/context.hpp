#pragma once

#include <algorithm>
#include <cstdint>

#include "extras.hpp"
#include "headgate/engine/engine.hpp"
#include "headgate/flow/connection_table.hpp"
#include "headgate/flow/journal.hpp"
#include "headgate/flow/sequence.hpp"
#include "outbox.hpp"
#include "reply_text.hpp"

namespace headgate::engine {

using flow::after;
using flow::before;
using flow::Connection;
using flow::Phase;
using flow::Standing;
using net::Packet;
using net::Side;
namespace tcp = net::tcp;

/// All that one engine owns. Its jobs are functions over this, a file to each.
///
/// A function that takes a Packet by plain reference takes over its frame: it sends, holds or
/// releases it. No connection is evicted while a burst is worked on.
struct Context {
  static constexpr uint32_t max_held_frames = 4096;
  /// Holds a whole head, or a segment with all the insertions that can fall in it.
  static constexpr size_t scratch_bytes = 512 << 10;
  static_assert(scratch_bytes >= config::Inspect::max_head_limit &&
                scratch_bytes >= 0x10000 + flow::Edits::capacity * policy::max_reply_bytes);

  Context(const Engine::Options& options, policy::Decider& worker_decider, Io& io)
      : capacity(std::max(options.connections, 1U)),
        reserve(std::max(capacity / 32, 8U)),
        watching(options.watch_only),
        hasher(options.hasher),
        decider(worker_decider),
        table(capacity + reserve + Engine::burst_size),
        journals(std::max(capacity / 4, 16384U)),
        held(max_held_frames),
        extras(capacity + reserve + Engine::burst_size, max_held_frames),
        replies(capacity + reserve + Engine::burst_size + 1),
        outbox(io) {}

  const uint32_t capacity;
  /// Entries past the capacity, where a new connection stays until it has shown that it is real.
  const uint32_t reserve;
  const bool watching;
  const base::Hasher hasher;

  policy::Decider& decider;
  const config::Config* config = nullptr;
  base::Now now;
  uint32_t now_ms = 0;
  bool may_shift = true;

  flow::ConnectionTable table;
  flow::Journals journals;
  flow::HeldFrames held;
  Extras extras;
  base::TableMemory<policy::Reply> replies;  ///< What each refused connection is told.
  base::TableMemory<char> scratch{scratch_bytes, base::Paging::on_use};
  Stats stats;
  Outbox outbox;
  ReplyText reply_text;

  void count(Event event) { stats.events[event].add(); }

  void drop(const Packet& packet, Drop reason) {
    stats.drops[reason].add();
    outbox.release(packet.frame);
  }

  void forge(const net::Route& route, Side to, const net::Segment& segment) {
    if (watching) return;
    if (auto frame = outbox.blank()) {
      net::forge(route, to, segment, *frame);
      outbox.send(to, *frame);
    } else {
      stats.drops[Drop::no_buffer].add();
    }
  }

  [[nodiscard]] bool intact(const Packet& packet) const {
    return watching || net::checksums_hold(packet);
  }

  Work& work(Connection& c, const Packet& packet, Side from) {
    extras.anchor(c, packet, from);
    return extras.work(c, table.index_of(c));
  }

  flow::Splice splice(const Connection& c) {
    if (!c.shifted) return {{}, {}, {}};
    const flow::Shift shift = extras.anchor_of(c).shift;
    const Work* open = extras.work_of(c);
    if (open == nullptr) return {shift, {}, {}};
    return {shift, open->insertions.all(), open->cuts.all()};
  }

  /// Past all that the client has been sent, as it numbers it.
  uint32_t sent_to_client(const Connection& c) {
    return c.shifted ? splice(c).seq_to_client(c.server_sent) : c.server_sent;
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

}  // namespace headgate::engine
