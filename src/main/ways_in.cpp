#include "ways_in.hpp"

#include <fmt/format.h>

#include "headgate/dpdk/cpus.hpp"
#include "kernel_hooks.hpp"

namespace headgate::main {
namespace {

unsigned wire_worker_count(const config::Config& config) {
  return config.ports ? dpdk::worker_cpus(config).size() : 0;
}

void add_wire(const Wire& wire, control::WireReport& report) {
  const dpdk::Dataplane& dataplane = wire.dataplane();
  report.outside = dataplane.port(net::Side::outside);
  report.inside = dataplane.port(net::Side::inside);
  report.buffers = dataplane.buffers();
  report.xdp_drops = wire.xdp_drops();
  for (size_t worker = 0; worker < dataplane.worker_count(); ++worker) {
    report.workers.push_back(dataplane.worker(worker));
    report.engines.push_back(&dataplane.engine_stats(worker));
  }
}

}  // namespace

unsigned WaysIn::worker_count(const config::Config& config) {
  require_way_in(config);
  // A guard alone decides nothing, but the policy needs a worker.
  return std::max(wire_worker_count(config) + (config.decide ? config.decide->threads : 0), 1U);
}

WaysIn::WaysIn(const config::Config& config, policy::Policy& policy,
               const state::StateDirectory& state_dir, const control::Outlets& outlets,
               const Options& options)
    : config_(config),
      policy_(policy),
      sockets_(outlets.decide),
      service_options_{.first_worker = wire_worker_count(config),
                       .threads = config.decide ? config.decide->threads : 0,
                       .on_strikes = options.on_strikes} {
  for (const control::DecideSocket& socket : sockets_) {
    service_options_.listeners.push_back(socket.listening);
  }
  if (config.ports) wire_.emplace(config, policy, state_dir, Wire::Options{.force = options.force});
  if (!config.guard.empty()) guard_.emplace(config, policy);
}

void WaysIn::start() {
  if (wire_) wire_->start();
  if (guard_) guard_->tick();
  if (config_.decide) service_.emplace(policy_, service_options_);
}

void WaysIn::stop() {
  service_.reset();
  sockets_.clear();
  guard_.reset();
  if (wire_) wire_->stop();
}

void WaysIn::tick() {
  const std::lock_guard lock(tick_mutex_);
  if (wire_) wire_->tick();
  if (guard_) guard_->tick();
}

control::WireReport WaysIn::report() const {
  control::WireReport report{.has_bridge = wire_.has_value()};
  if (wire_) add_wire(*wire_, report);
  if (guard_) report.xdp_drops = guard_->drops();
  if (service_) report.decide = service_->stats();
  return report;
}

std::string WaysIn::describe() const {
  std::vector<std::string> parts;
  if (wire_) {
    const control::WireReport wire = report();
    parts.push_back(fmt::format("{} ({}) <-> {} ({}), workers: {}", wire.outside.name,
                                wire.outside.driver, wire.inside.name, wire.inside.driver,
                                wire.workers.size()));
  }
  if (guard_) parts.push_back(fmt::format("guard: {}", fmt::join(config_.guard, " ")));
  for (const control::DecideSocket& socket : sockets_) parts.push_back(socket.description);
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace headgate::main
