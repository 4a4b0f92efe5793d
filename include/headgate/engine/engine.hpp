#pragma once

#include <cstddef>
#include <memory>
#include <span>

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
  /// The most buffers that it keeps between calls, held or spare. Pools need this many more.
  static constexpr size_t max_kept_frames = 4096 + 64;

  struct Options {
    uint32_t connections = 0;  ///< This worker's share of `tables.connections`.
    base::Hasher hasher{0};
    /// For replay: checksums are not checked, nothing is forged or delayed, a connection is still
    /// read after a refusal, and gaps are stepped over.
    bool watch_only = false;
  };

  Engine(const Options& options, policy::Decider& decider, Io& io);
  ~Engine();

  /// Takes over the frames. Whatever is to be sent has gone to the Io when it returns.
  void process(net::Side from, std::span<const net::Frame> frames, base::Now now);

  /// Does what is due: held frames, time-outs, answers from Redis, a reload. Call it once in every
  /// turn of the poll loop; it is cheap when nothing is due.
  void advance(base::Now now);
  [[nodiscard]] base::Instant next_deadline() const;

  /// Before any frame may go round this engine: resets the shifted connections, whose ends would
  /// then misplace each other's bytes, and shifts no more.
  void end_splicing(base::Now now);

  /// For a clean stop: lets held requests go, resets the connections that cannot go on without
  /// this engine, and gives back every buffer. When watching, it first reads what lies past gaps.
  void stop(base::Now now);

  [[nodiscard]] const Stats& stats() const;

 private:
  class Pipeline;
  std::unique_ptr<Pipeline> pipeline_;
};

}  // namespace headgate::engine
