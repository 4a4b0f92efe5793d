#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <csignal>
#include <future>
#include <mutex>

#include "commands.hpp"
#include "headgate/config/check.hpp"
#include "headgate/config/load.hpp"
#include "headgate/control/controller.hpp"
#include "headgate/dpdk/cpus.hpp"
#include "kernel_hooks.hpp"
#include "service_manager.hpp"
#include "wire.hpp"

namespace headgate::cli {
namespace {

constexpr timespec tick_interval{.tv_nsec = 50'000'000};

/// Before any thread starts, so that all inherit the mask and only serve() takes these signals.
sigset_t block_signals() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);  // A log at its size limit is a failed write, like a full disk.
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGHUP, SIGINT, SIGTERM}) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

/// This sink flushes every line.
void log_to_stderr() {
  spdlog::set_default_logger(spdlog::stderr_logger_mt("headgate"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l %v", spdlog::pattern_time_type::utc);
}

control::WireReport report_on(const main::Wire& wire) {
  const dpdk::Dataplane& dataplane = wire.dataplane();
  control::WireReport report{.outside = dataplane.port(net::Side::outside),
                             .inside = dataplane.port(net::Side::inside),
                             .buffers = dataplane.buffers(),
                             .xdp_drops = wire.xdp_drops()};
  for (size_t worker = 0; worker < dataplane.worker_count(); ++worker) {
    report.workers.push_back(dataplane.worker(worker));
    report.engines.push_back(&dataplane.engine_stats(worker));
  }
  return report;
}

void log_ready(const config::Config& config, const control::WireReport& wire) {
  spdlog::info("ready: {} ({}) <-> {} ({}), workers: {}, rules: {}, control socket: {}",
               wire.outside.name, wire.outside.driver, wire.inside.name, wire.inside.driver,
               wire.workers.size(), config.rules.size(), config.control_socket);
}

/// Reloads beside the main loop, because thousands of regular expressions take longer to compile
/// than systemd's watchdog waits. Signals that come meanwhile lead to one more reload.
class HangUps {
 public:
  explicit HangUps(control::Controller& controller) : controller_(controller) {}

  void tick(bool signalled) {
    wanted_ |= signalled;
    if (!wanted_ || is_reloading()) return;
    wanted_ = false;
    reload_ = std::async(std::launch::async, [this] { controller_.hang_up(); });
  }

 private:
  [[nodiscard]] bool is_reloading() const {
    return reload_.valid() && reload_.wait_for(base::Duration{}) != std::future_status::ready;
  }

  control::Controller& controller_;
  bool wanted_ = false;
  std::future<void> reload_;  // Its destructor waits.
};

/// Returns when told to stop.
void serve(const sigset_t& signals, control::Controller& controller,
           const std::function<void()>& tick_wire) {
  main::ServiceManager service_manager;
  HangUps hang_ups(controller);
  for (;;) {
    const int number = sigtimedwait(&signals, nullptr, &tick_interval);
    if (number == SIGINT || number == SIGTERM) {
      spdlog::info("{}: stopping", number == SIGINT ? "SIGINT" : "SIGTERM");
      return;
    }
    hang_ups.tick(number == SIGHUP);
    controller.tick();
    tick_wire();
    service_manager.feed_watchdog(std::chrono::steady_clock::now());
  }
}

int run_appliance(const Arguments& arguments) {
  const sigset_t signals = block_signals();
  log_to_stderr();
  const config::Config config = config::load_file(arguments.get("--config"));
  main::ports_of(config);  // A file without them is refused before anything is opened.
  policy::Policy policy(config, {.workers = static_cast<unsigned>(dpdk::worker_cpus(config).size()),
                                 .hasher = base::Hasher::with_random_secret()});
  // Before the ports, so that a second start with the same file leaves the first one's alone.
  control::Outlets outlets = control::open_outlets(config);

  main::Wire wire(config, policy, {.force = arguments.has("--force")});
  std::mutex wire_mutex;
  const auto tick_wire = [&] {
    const std::lock_guard lock(wire_mutex);
    wire.tick();
  };
  redis::Sync sync(config.redis, policy);
  sync.wait_until_settled();
  wire.start();
  {
    control::Controller controller(std::move(outlets), policy, sync,
                                   {.report = [&] { return report_on(wire); },
                                    .blocks_changed = tick_wire,
                                    .reload_begins = main::ServiceManager::reloading,
                                    .reload_ends = main::ServiceManager::ready});
    for (const std::string& warning : config::warnings(config)) spdlog::warn("{}", warning);
    log_ready(config, report_on(wire));
    main::ServiceManager::ready();
    serve(signals, controller, tick_wire);
  }
  main::ServiceManager::stopping();
  wire.stop();  // Before `sync` ends, which reports the last use to Redis.
  return 0;
}

}  // namespace

Command run_command() {
  return {
      .name = "run",
      .summary = "Run the appliance in the foreground. SIGHUP reloads, SIGTERM stops",
      .examples = {"headgate run -c /etc/headgate/headgate.yaml"},
      .options = {config_option(),
                  {"--force", Option::Kind::flag, "",
                   "Take an interface even if it carries this host's own addresses"}},
      .run = run_appliance,
  };
}

}  // namespace headgate::cli
