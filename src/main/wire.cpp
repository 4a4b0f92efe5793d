#include "wire.hpp"

#include <spdlog/spdlog.h>

#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "headgate/base/error.hpp"
#include "headgate/dpdk/cpus.hpp"
#include "kernel_hooks.hpp"

namespace headgate::main {
namespace {

constexpr auto watch_interval = std::chrono::milliseconds(100);
/// Counted in looks and not in time, so that a process that was frozen whole may go on.
constexpr unsigned fatal_looks = std::chrono::seconds(4) / watch_interval;

/// Throws for the first error, and logs the warnings if there is none.
const config::Ports& checked_ports(const config::Config& config, bool force) {
  const std::vector<base::Finding> findings = check_ports(config, force);
  for (const base::Finding& finding : findings) {
    if (finding.level != base::Finding::Level::error) continue;
    throw base::Failure(
        fmt::format("{}: {}: {}; {}", config.file, finding.topic, finding.text, finding.remedy));
  }
  for (const base::Finding& finding : findings) {
    if (finding.level != base::Finding::Level::warning) continue;
    spdlog::warn("{}: {}; {}", finding.topic, finding.text, finding.remedy);
  }
  return *config.ports;
}

}  // namespace

struct Wire::Parts {
  Parts(const config::Config& config, policy::Policy& rules, const state::StateDirectory& state,
        const Options& options)
      : policy(rules),
        state_dir(state),
        hooks(checked_ports(config, options.force)),
        dataplane(config, rules, hooks, state.hasher("connections")) {}

  void watch(const std::stop_token& stop);
  void renew_lease();
  void mirror_blocks();

  policy::Policy& policy;
  const state::StateDirectory& state_dir;
  KernelHooks hooks;
  dpdk::Dataplane dataplane;
  std::mutex lease_mutex;
  bool lease_given_up = false;
  std::jthread watchdog;
};

void Wire::Parts::watch(const std::stop_token& stop) {
  struct Pulse {
    base::Instant heartbeat;
    unsigned looks_without = 0;
  };
  std::vector<Pulse> pulses(dataplane.worker_count());
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any alarm;
  while (!alarm.wait_for(lock, stop, watch_interval, [&] { return stop.stop_requested(); })) {
    bool all_moved = true;
    for (size_t id = 0; id < pulses.size(); ++id) {
      const dpdk::WorkerReport worker = dataplane.worker(id);
      Pulse& pulse = pulses[id];
      pulse = {worker.heartbeat, worker.heartbeat == pulse.heartbeat ? pulse.looks_without + 1 : 0};
      all_moved &= pulse.looks_without == 0;
      if (pulse.looks_without < fatal_looks) continue;
      spdlog::critical("the worker on CPU {} has stalled; exiting", worker.cpu);
      spdlog::default_logger()->flush();
      std::_Exit(EXIT_FAILURE);  // An orderly exit would wait for that worker.
    }
    if (all_moved) renew_lease();
  }
}

void Wire::Parts::renew_lease() {
  const std::scoped_lock lock(lease_mutex);
  if (!lease_given_up) hooks.lease_until(base::read_clocks().mono + dpdk::bypass_after);
}

void Wire::Parts::mirror_blocks() {
  if (bpf::XdpFilter* filter = hooks.outside_filter())
    filter->apply(policy.access().take_changes());
}

Wire::Wire(const config::Config& config, policy::Policy& policy,
           const state::StateDirectory& state_dir, const Options& options) {
  dpdk::avoid_cpus(dpdk::worker_cpus(config));
  parts_ = std::make_unique<Parts>(config, policy, state_dir, options);
}

Wire::~Wire() { stop(); }

void Wire::start() {
  parts_->mirror_blocks();
  parts_->state_dir.restore_connections(
      parts_->dataplane.worker_count(),
      [&](size_t worker, auto saved) { return parts_->dataplane.restore(worker, saved); });
  parts_->dataplane.start();
  parts_->renew_lease();
  parts_->watchdog = std::jthread([this](const std::stop_token& stop) { parts_->watch(stop); });
}

void Wire::stop() {
  using AtStop = dpdk::Dataplane::AtStop;
  parts_->dataplane.prepare_to_stop(parts_->state_dir.keeps_state() ? AtStop::save : AtStop::reset);
  {
    const std::scoped_lock lock(parts_->lease_mutex);
    parts_->lease_given_up = true;
    parts_->hooks.lease_until({});
  }
  parts_->dataplane.stop();  // Still watched, in case a worker never ends.
  parts_->watchdog = {};
  parts_->state_dir.save_connections(parts_->dataplane.take_saved());
}

void Wire::tick() {
  parts_->mirror_blocks();
  parts_->dataplane.supervise(base::read_clocks().mono);
}

const dpdk::Dataplane& Wire::dataplane() const { return parts_->dataplane; }

bpf::Drops Wire::xdp_drops() const {
  const bpf::XdpFilter* filter = parts_->hooks.outside_filter();
  return filter != nullptr ? filter->drops() : bpf::Drops{};
}

}  // namespace headgate::main
