#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <atomic>
#include <csignal>
#include <future>
#include <thread>

#include "commands.hpp"
#include "headgate/config/check.hpp"
#include "headgate/config/load.hpp"
#include "headgate/control/controller.hpp"
#include "headgate/limit/limiter.hpp"
#include "headgate/state/state_directory.hpp"
#include "service_manager.hpp"
#include "ways_in.hpp"

namespace headgate::cli {
namespace {

constexpr timespec tick_interval{.tv_nsec = 50'000'000};
/// The least time between early ticks, which a flood of refusals would otherwise repeat without
/// end.
constexpr base::Duration early_tick_gap = std::chrono::milliseconds(1);
constexpr int early_tick_signal = SIGURG;

/// Before any thread starts, so that all inherit the mask and only serve() takes these signals.
sigset_t block_signals() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);  // A log at its size limit is a failed write, like a full disk.
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGHUP, SIGINT, SIGTERM, early_tick_signal}) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

/// This sink flushes every line.
void log_to_stderr() {
  spdlog::set_default_logger(spdlog::stderr_logger_mt("headgate"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l %v", spdlog::pattern_time_type::utc);
}

/// Wakes the main loop for a tick, so that a ban starts before its client can connect again.
class EarlyTick {
 public:
  /// From any thread. One signal is under way at a time.
  void request() {
    if (!is_requested_.exchange(true)) pthread_kill(main_thread_, early_tick_signal);
  }

  void begin_tick() { is_requested_ = false; }

 private:
  const pthread_t main_thread_ = pthread_self();
  std::atomic<bool> is_requested_{false};
};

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
void serve(const sigset_t& signals, control::Controller& controller, main::WaysIn& ways_in,
           EarlyTick& early_tick) {
  main::ServiceManager service_manager;
  HangUps hang_ups(controller);
  for (;;) {
    const int number = sigtimedwait(&signals, nullptr, &tick_interval);
    if (number == SIGINT || number == SIGTERM) {
      spdlog::info("{}: stopping", number == SIGINT ? "SIGINT" : "SIGTERM");
      return;
    }
    hang_ups.tick(number == SIGHUP);
    early_tick.begin_tick();
    controller.tick();
    ways_in.tick();
    service_manager.feed_watchdog(std::chrono::steady_clock::now());
    if (number == early_tick_signal) std::this_thread::sleep_for(early_tick_gap);
  }
}

int run_appliance(const Arguments& arguments) {
  const sigset_t signals = block_signals();
  log_to_stderr();
  const config::Config config = config::load_file(arguments.get("--config"));
  const state::StateDirectory state_dir(config.state_dir);
  policy::Policy policy(
      config, {.workers = main::WaysIn::worker_count(config), .hasher = state_dir.hasher("keys")});
  // Before the ports, so that a second start with the same file leaves the first one's alone.
  control::Outlets outlets = control::open_outlets(config);

  EarlyTick early_tick;
  main::WaysIn ways_in(
      config, policy, state_dir, outlets,
      {.force = arguments.has("--force"), .on_strikes = [&] { early_tick.request(); }});
  state_dir.restore(policy);
  control::DenyFiles deny_files(policy);
  redis::Sync sync(config.redis, policy);
  sync.wait_until_settled();
  ways_in.start();
  policy.start_verifier();
  state::Saver saver(state_dir, policy);
  {
    control::Controller controller(std::move(outlets), policy, sync,
                                   {.report = [&] { return ways_in.report(); },
                                    .blocks_changed = [&] { ways_in.tick(); },
                                    .reload_begins = main::ServiceManager::reloading,
                                    .reload_ends = main::ServiceManager::ready,
                                    .deny_files = &deny_files});
    for (const std::string& warning : config::warnings(config)) spdlog::warn("{}", warning);
    spdlog::info("ready: {}, rules: {}, control socket: {}", ways_in.describe(),
                 config.rules.size(), config.control_socket);
    main::ServiceManager::ready();
    serve(signals, controller, ways_in, early_tick);
  }
  main::ServiceManager::stopping();
  ways_in.stop();
  policy.limiter().return_leases(base::read_clocks());
  sync.reload(std::nullopt);  // Reports the last use to Redis.
  saver.finish();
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
