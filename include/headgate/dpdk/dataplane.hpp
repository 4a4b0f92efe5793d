#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "headgate/base/hash.hpp"
#include "headgate/base/time.hpp"
#include "headgate/config/config.hpp"
#include "headgate/engine/stats.hpp"
#include "headgate/net/frame.hpp"

namespace headgate::policy {
class Policy;
}

namespace headgate::dpdk {

class XdpHooks;

/// Once a worker, or the whole process, has stood still for this long, the bypass has the frames.
constexpr std::chrono::milliseconds bypass_after{2000};

struct PortReport {
  std::string name;    ///< As in the file.
  std::string driver;  ///< af_xdp, af_packet, pci or vdev.
  bool link_up = false;
  bool promiscuous = true;  ///< Otherwise it drops the frames that are addressed to others.
  uint64_t rx_packets = 0;
  uint64_t rx_bytes = 0;
  uint64_t tx_packets = 0;
  uint64_t tx_bytes = 0;
  uint64_t rx_missed = 0;         ///< Lost before a worker saw them: a full queue, or no buffer.
  uint64_t rx_oversized = 0;      ///< Longer than the MTU allows.
  uint64_t tx_dropped = 0;        ///< The port would not take them.
  uint64_t buffer_shortages = 0;  ///< Times that a frame stayed in its queue for want of a buffer.
};

struct WorkerReport {
  unsigned cpu = 0;
  double load = 0;                ///< The share of the last second spent on frames, from 0 to 1.
  base::Duration busy{};          ///< The time spent on frames since the start.
  base::Instant heartbeat;        ///< When it last went round its loop.
  uint64_t handed_off = 0;        ///< Frames that it received for another worker.
  uint64_t handoff_drops = 0;     ///< Those for which the other worker had no room.
  uint64_t buffer_shortages = 0;  ///< Times that its engine asked for buffers and got too few.
};

struct BufferReport {
  uint64_t total = 0;
  uint64_t free = 0;  ///< Those posted to a receive queue do not count as free.
};

/// The two ports and the workers between them. DPDK allows one in the life of a process.
/// The const functions may be called from any thread.
class Dataplane {
 public:
  /// Opens the ports. `policy` needs one decider for each of worker_cpus(), and `hooks` is called
  /// for AF_XDP ports only. `hasher` names connections and gives them to workers, so saved ones
  /// need the same again. Throws base::Failure or base::BadInput.
  Dataplane(const config::Config& config, policy::Policy& policy, XdpHooks& hooks,
            const base::Hasher& hasher);
  ~Dataplane();

  /// Before start(). As Engine::restore().
  size_t restore(size_t worker, std::span<const uint8_t> saved);

  /// Returns once every worker polls.
  void start();
  /// What a stop does with the connections whose streams are changed.
  enum class AtStop : uint8_t { reset, save };
  /// Returns when frames may go round the workers.
  void prepare_to_stop(AtStop connections);
  /// Lets the workers finish what they hold, and waits for them. The reports stay valid.
  void stop();
  /// After a stop that saves: each worker's connections. Empty otherwise, and the second time.
  std::vector<std::vector<uint8_t>> take_saved();

  /// Call about every 100 ms, from one thread: passes link loss on and measures the load.
  void supervise(base::Instant now);

  [[nodiscard]] size_t worker_count() const;
  [[nodiscard]] const engine::Stats& engine_stats(size_t worker) const;
  [[nodiscard]] WorkerReport worker(size_t worker) const;
  [[nodiscard]] PortReport port(net::Side side) const;
  [[nodiscard]] BufferReport buffers() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace headgate::dpdk
