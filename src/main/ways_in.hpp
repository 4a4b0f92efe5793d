#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "guard.hpp"
#include "headgate/control/outlets.hpp"
#include "headgate/control/wire_report.hpp"
#include "headgate/decide/service.hpp"
#include "wire.hpp"

namespace headgate::main {

/// Whatever the file names of a bridge, a guard and the service that terminators ask.
class WaysIn {
 public:
  struct Options {
    bool force = false;
    std::function<void()> on_strikes;  ///< As in decide::Service.
  };

  /// How many workers the policy needs. Throws base::BadInput if no traffic could reach it.
  static unsigned worker_count(const config::Config& config);

  /// Takes the ports. Block signals first. Throws base::Failure or base::BadInput.
  WaysIn(const config::Config& config, policy::Policy& policy,
         const state::StateDirectory& state_dir, const control::Outlets& outlets,
         const Options& options);

  void start();
  /// No worker uses the policy afterwards.
  void stop();

  // Between start() and stop(), from any thread.
  /// Mirrors the bans into XDP, and passes link loss on.
  void tick();
  [[nodiscard]] control::WireReport report() const;
  /// For the log.
  [[nodiscard]] std::string describe() const;

 private:
  const config::Config& config_;
  policy::Policy& policy_;
  std::vector<control::DecideSocket> sockets_;
  decide::Service::Options service_options_;
  std::mutex tick_mutex_;
  std::optional<Wire> wire_;
  std::optional<Guard> guard_;
  std::optional<decide::Service> service_;
};

}  // namespace headgate::main
