#include "headgate/dpdk/dataplane.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "affinity.hpp"
#include "eal.hpp"
#include "headgate/base/error.hpp"
#include "headgate/dpdk/cpus.hpp"
#include "headgate/policy/policy.hpp"
#include "pool.hpp"
#include "port_pair.hpp"
#include "queue_plan.hpp"
#include "unmap_guard.hpp"
#include "worker.hpp"

namespace headgate::dpdk {
namespace {

using namespace std::chrono_literals;

/// How long a stop waits for handshakes: the round trip of a distant client.
constexpr auto handshake_patience = 300ms;

/// Memory comes from the NUMA node of the CPU that first touches it.
template <class Action>
auto on_cpu(unsigned cpu, Action action) {
  const KeepAffinity keep;
  run_on({cpu});
  return action();
}

bool asks_for_dpdk_logs(const config::Dpdk& dpdk) {
  return std::ranges::any_of(
      dpdk.eal_args, [](const std::string& word) { return word.starts_with("--log-level"); });
}

bool has_memif_port(const config::Ports& ports) {
  const auto is_memif = [](const config::Port& port) {
    return port.kind == config::Port::Kind::vdev && port.name.starts_with("net_memif");
  };
  return is_memif(ports.outside) || is_memif(ports.inside);
}

void log_steering(size_t workers, unsigned rss_entries) {
  if (workers == 1) {
    spdlog::info("steering: none, for there is one worker");
  } else if (rss_entries != 0) {
    spdlog::info("steering: symmetric RSS in the NICs, with tables of {} entries", rss_entries);
  } else {
    spdlog::info("steering: in software, so the workers hand frames to each other");
  }
}

}  // namespace

/// A worker as the other threads see it.
struct WorkerThread {
  std::unique_ptr<Worker> worker;
  std::thread thread;
  base::Duration busy_when_measured{};
  std::atomic<double> load{0};
};

struct Dataplane::Parts {
  explicit Parts(unsigned workers) : crew(workers), threads(workers) {}

  void assign_queues(Worker::Setup& setup);
  void wait_for_whole_turns() const;
  void while_workers_pause(const std::function<void()>& action);

  std::optional<BufferPool> pool;
  std::optional<PortPair> ports;
  Crew crew;
  std::vector<WorkerThread> threads;
  base::Instant measured_at;
  std::atomic<bool> polling{false};
  std::optional<UnmapGuard> unmap_guard;
};

/// Until every worker has begun and ended a turn of its loop, or they have stopped.
void Dataplane::Parts::wait_for_whole_turns() const {
  for (const WorkerThread& each : threads) {
    for (int beats = 0; beats < 2 && polling; ++beats) {
      const base::Instant last = each.worker->report().heartbeat;
      while (polling && each.worker->report().heartbeat == last) std::this_thread::sleep_for(1ms);
    }
  }
}

void Dataplane::Parts::while_workers_pause(const std::function<void()>& action) {
  crew.paused = true;
  wait_for_whole_turns();
  action();
  crew.paused = false;
}

void Dataplane::Parts::assign_queues(Worker::Setup& setup) {
  const QueuePlan plan{crew.handoff.workers(), ports->rss_entries() != 0};
  for (const net::Side side : {net::Side::outside, net::Side::inside}) {
    const Port& port = (*ports)[side];
    for (size_t queue = 0; queue < port.receive_queues().size(); ++queue) {
      if (plan.reader(side, queue) != setup.id) continue;
      setup.sources.push_back({port.receive_queues()[queue], side});
    }
    const auto [queue, writer] = plan.exit(side, port.transmit_queues().size(), setup.id);
    setup.exits[static_cast<size_t>(side)] = {
        port.transmit_queues()[queue],
        writer == setup.id ? nullptr : &crew.handoff.ring(setup.id, writer)};
  }
}

Dataplane::Dataplane(const config::Config& config, policy::Policy& policy, XdpHooks& hooks,
                     const base::Hasher& hasher) {
  const std::vector<unsigned> cpus = worker_cpus(config);
  const auto workers = static_cast<unsigned>(cpus.size());
  parts_ = std::make_unique<Parts>(workers);
  parts_->crew.crowded = fill_every_cpu(cpus);
  parts_->crew.has_bypass = config.ports->outside.kind == config::Port::Kind::af_xdp;
  const MemoryPlan memory = plan_memory(config, workers);
  const CapturedOutput captured(asks_for_dpdk_logs(config.dpdk));
  start_eal(config, memory);

  on_cpu(cpus.front(), [&] { parts_->pool.emplace(memory); });
  parts_->ports.emplace(config, workers, parts_->pool->get(), hooks,
                        [this](const auto& action) { parts_->while_workers_pause(action); });
  if (has_memif_port(*config.ports)) {
    parts_->unmap_guard.emplace([this] { parts_->wait_for_whole_turns(); });
  }
  if (workers > 1) parts_->crew.steering.emplace(workers, parts_->ports->rss_entries(), hasher);
  for (unsigned id = 0; id < workers; ++id) {
    Worker::Setup setup{.id = id, .cpu = cpus[id], .pool = parts_->pool->get()};
    setup.engine.connections =
        config.tables.connections / workers + (config.tables.connections % workers != 0 ? 1 : 0);
    setup.engine.hasher = hasher;
    parts_->assign_queues(setup);
    on_cpu(cpus[id], [&] {
      parts_->threads[id].worker =
          std::make_unique<Worker>(std::move(setup), parts_->crew, policy.decider(id));
    });
  }
}

Dataplane::~Dataplane() { stop(); }

size_t Dataplane::restore(size_t worker, std::span<const uint8_t> saved) {
  Worker& owner = *parts_->threads[worker].worker;
  return on_cpu(owner.report().cpu, [&] { return owner.restore(saved); });
}

void Dataplane::start() {
  try {
    for (WorkerThread& each : parts_->threads)
      each.thread = std::thread(&Worker::run, each.worker.get());
  } catch (const std::system_error& error) {
    for (const WorkerThread& each : parts_->threads) {
      if (!each.thread.joinable()) parts_->crew.stage.arrive_and_drop();
    }
    throw base::Failure(std::string("cannot start a worker: ") + error.what() +
                        "; raise the limit on threads");
  }
  parts_->polling = true;
  for (const WorkerThread& each : parts_->threads) {
    while (each.worker->report().heartbeat == base::Instant{}) std::this_thread::sleep_for(1ms);
  }
  // A memif client connects in the background. A real link takes seconds, and is not waited for.
  const auto linked = [&] {
    return port(net::Side::outside).link_up && port(net::Side::inside).link_up;
  };
  for (auto waited = 0ms; waited < 200ms && !linked(); waited += 5ms) {
    std::this_thread::sleep_for(5ms);
  }
  parts_->measured_at = base::read_clocks().mono;
  parts_->ports->log_modes();
  log_steering(worker_count(), parts_->ports->rss_entries());
}

void Dataplane::prepare_to_stop(AtStop connections) {
  if (!parts_->polling) return;
  parts_->crew.saves = connections == AtStop::save;
  parts_->crew.stops_soon = true;
  parts_->wait_for_whole_turns();
  if (connections == AtStop::reset) return;
  // A server resets a handshake whose last ACK comes to it untranslated (RFC 9293 §3.10.7.4).
  const base::Instant deadline = base::read_clocks().mono + handshake_patience;
  for (const WorkerThread& each : parts_->threads) {
    while (each.worker->stats().half_open.get() > 0 && base::read_clocks().mono < deadline) {
      std::this_thread::sleep_for(1ms);
    }
  }
}

void Dataplane::stop() {
  parts_->crew.stopping = true;
  for (WorkerThread& each : parts_->threads) {
    if (each.thread.joinable()) each.thread.join();
  }
  parts_->polling = false;
  parts_->ports->release_link();
}

std::vector<std::vector<uint8_t>> Dataplane::take_saved() {
  std::vector<std::vector<uint8_t>> by_worker;
  for (WorkerThread& each : parts_->threads) {
    if (by_worker.emplace_back(each.worker->take_saved()).empty()) return {};
  }
  return by_worker;
}

void Dataplane::supervise(base::Instant now) {
  if (parts_->crew.stopping) return;
  parts_->ports->watch_links(now);
  const std::chrono::duration<double> elapsed = now - parts_->measured_at;
  if (elapsed < 1s) return;
  parts_->measured_at = now;
  for (WorkerThread& each : parts_->threads) {
    const base::Duration busy = each.worker->report().busy;
    each.load = std::min((busy - each.busy_when_measured) / elapsed, 1.0);
    each.busy_when_measured = busy;
  }
}

size_t Dataplane::worker_count() const { return parts_->threads.size(); }

const engine::Stats& Dataplane::engine_stats(size_t worker) const {
  return parts_->threads[worker].worker->stats();
}

WorkerReport Dataplane::worker(size_t worker) const {
  WorkerReport report = parts_->threads[worker].worker->report();
  report.load = parts_->threads[worker].load;
  return report;
}

PortReport Dataplane::port(net::Side side) const {
  PortReport report = parts_->ports->report(side);
  for (const WorkerThread& each : parts_->threads) {
    const PortCounters& counters = each.worker->io().counters(side);
    report.rx_packets += counters.rx_packets.get();
    report.rx_bytes += counters.rx_bytes.get();
    report.rx_missed += counters.rx_discarded.get();
    report.rx_oversized += counters.rx_oversized.get();
    report.tx_packets += counters.tx_packets.get();
    report.tx_bytes += counters.tx_bytes.get();
    report.tx_dropped += counters.tx_dropped.get();
  }
  return report;
}

BufferReport Dataplane::buffers() const {
  const rte_mempool* pool = parts_->pool->get();
  return {.total = pool->size, .free = rte_mempool_avail_count(pool)};
}

}  // namespace headgate::dpdk
