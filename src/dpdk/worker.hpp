#pragma once

#include <atomic>
#include <barrier>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "handoff.hpp"
#include "headgate/base/counter.hpp"
#include "headgate/dpdk/dataplane.hpp"
#include "headgate/engine/engine.hpp"
#include "pacing.hpp"
#include "steering.hpp"
#include "worker_io.hpp"

namespace headgate::dpdk {

/// What all the workers share.
struct Crew {
  explicit Crew(unsigned workers) : handoff(workers), stage(workers) {}

  Handoff handoff;
  std::optional<Steering> steering;  ///< None for a single worker.
  bool crowded = false;              ///< No CPU is left for anything else.
  bool has_bypass = false;
  std::atomic<bool> saves{false};  ///< The connections, at the stop. Set before `stops_soon`.
  std::atomic<bool> stops_soon{false};
  std::atomic<bool> paused{false};  ///< A port is being restarted, and must not be touched.
  std::atomic<bool> stopping{false};
  std::barrier<> stage;  ///< Keeps the workers in step while they stop.
};

/// The poll loop around one engine.
class alignas(64) Worker {
 public:
  struct Source {
    Queue queue;
    net::Side side;
  };
  struct Setup {
    unsigned id = 0;
    unsigned cpu = 0;
    rte_mempool* pool = nullptr;
    std::vector<Source> sources;
    std::array<WorkerIo::Exit, 2> exits;
    engine::Engine::Options engine;
  };

  Worker(Setup setup, Crew& crew, policy::Decider& decider);

  /// Before run().
  size_t restore(std::span<const uint8_t> saved) { return engine_.restore(saved, read_time()); }
  /// The body of its thread. Returns once the crew has stopped.
  void run();
  /// After run(): its connections, if the crew saves them.
  std::vector<uint8_t> take_saved() { return std::exchange(saved_, {}); }

  /// For any thread. The report's `load` is left to the caller.
  [[nodiscard]] WorkerReport report() const;
  [[nodiscard]] const WorkerIo& io() const { return io_; }
  [[nodiscard]] const engine::Stats& stats() const { return engine_.stats(); }

 private:
  using Burst = std::array<net::Frame, WorkerIo::max_burst>;
  struct Pile {
    Burst frames;
    size_t count = 0;

    /// Valid until the pile is filled again.
    std::span<const net::Frame> take() { return {frames.data(), std::exchange(count, 0)}; }
  };

  base::Now read_time();
  void poll();
  void finish();
  void stop_engine();
  bool read_ports(base::Now now);
  void discard_backlog(const Source& source, size_t count);
  bool read_handoffs(base::Now now);
  size_t hand_off_others(net::Side from, std::span<net::Frame> frames);

  unsigned id_;
  unsigned cpu_;
  Crew& crew_;
  std::vector<Source> sources_;
  CycleClock clock_;
  WorkerIo io_;
  engine::Engine engine_;
  base::Instant last_turn_;  ///< When the turn before this one began.
  Burst received_{};
  std::array<Pile, 2> to_process_{};  ///< By side, as is the next.
  std::array<Pile, 2> to_transmit_{};
  std::vector<uint8_t> saved_;

  base::Counter heartbeat_ns_;
  base::Counter busy_ns_;
  base::Counter handed_off_;
  base::Counter handoff_drops_;
};

}  // namespace headgate::dpdk
