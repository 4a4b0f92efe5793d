#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "headgate/base/hash.hpp"
#include "headgate/base/time.hpp"
#include "headgate/engine/io.hpp"
#include "headgate/engine/stats.hpp"
#include "headgate/policy/policy.hpp"

namespace headgate::engine {

/// One worker's bridge: frames and the time in, frames out. It has no clock, port or thread, and
/// allocates nothing once it is made.
class Engine {
 public:
  /// The size of a burst that it works in stages. A longer one is taken in parts.
  static constexpr size_t burst_size = 32;
  /// How many frames may wait in an engine that has this many connections.
  static constexpr uint32_t held_frames(uint32_t connections) {
    return std::max(connections / 256, 4096U);
  }
  /// The most buffers that it keeps between calls, held or spare. Pools need this many more.
  static constexpr size_t kept_frames(uint32_t connections) {
    return held_frames(connections) + 64;
  }

  struct Options {
    uint32_t connections = 0;  ///< This worker's share of `tables.connections`.
    base::Hasher hasher{0};
    /// For replay: checksums are not checked, nothing is forged or delayed, a connection is still
    /// read after a refusal, and gaps are stepped over.
    bool watch_only = false;
    bool takes_shortcuts = true;  ///< False for the tests that show that they change nothing.
  };

  Engine(const Options& options, policy::Decider& decider, Io& io);
  ~Engine();

  /// Takes over the frames. Whatever is to be sent has gone to the Io when it returns.
  void process(net::Side from, std::span<const net::Frame> frames, base::Now now);

  /// Does what is due: held frames, time-outs, answers from Redis, a reload. Call it once in every
  /// turn of the poll loop; it is cheap when nothing is due.
  void advance(base::Now now);
  [[nodiscard]] base::Instant next_deadline() const;

  /// Ahead of a stop that saves nothing: resets the changed connections, which would hang without
  /// this engine, and changes no more.
  void end_splicing(base::Now now);

  /// Ahead of stop_and_save(): leaves new connections unchanged, since a changed one cannot finish
  /// its handshake without an engine.
  void prepare_to_save();

  /// For a clean stop: lets held requests go, resets the connections that cannot go on without
  /// this engine, and gives back every buffer. When watching, it first reads what lies past gaps.
  void stop(base::Now now);

  /// In place of stop(): resets nothing, and returns the connections as versioned bytes.
  [[nodiscard]] std::vector<uint8_t> stop_and_save(base::Now now);
  /// Before the first frame: takes up as many saved connections as fit, and returns how many. Does
  /// not use the Io. Throws base::BadInput, and keeps none, if the bytes are damaged or are from
  /// another version or hash secret. No bytes may be restored twice: stale ones corrupt streams.
  size_t restore(std::span<const uint8_t> saved, base::Now now);

  [[nodiscard]] const Stats& stats() const;
  /// For tests, between calls: a rule that some connection's state breaks, or nothing.
  [[nodiscard]] std::string_view broken_invariant() const;

 private:
  class Pipeline;
  std::unique_ptr<Pipeline> pipeline_;
};

}  // namespace headgate::engine
