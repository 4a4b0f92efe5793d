#include "headgate/control/outlets.hpp"

#include "decision_log.hpp"
#include "listener.hpp"

namespace headgate::control {

Outlets open_outlets(const config::Config& config) { return open_outlets(config, config, {}); }

Outlets open_outlets(const config::Config& config, const config::Config& before, Outlets open) {
  if (config.control_socket != before.control_socket) open.control_socket.reset();
  if (config.metrics != before.metrics) open.metrics.reset();
  if (config.decision_log != before.decision_log) open.decision_log.reset();

  if (!open.control_socket) open.control_socket = std::make_shared<Listener>(config.control_socket);
  if (!open.metrics && config.metrics) open.metrics = std::make_shared<Listener>(*config.metrics);
  if (!open.decision_log && config.decision_log) {
    open.decision_log = std::make_shared<LogFile>(*config.decision_log);
  }
  return open;
}

}  // namespace headgate::control
