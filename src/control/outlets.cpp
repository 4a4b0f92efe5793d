#include "headgate/control/outlets.hpp"

#include <fmt/core.h>

#include "decision_log.hpp"
#include "listener.hpp"

namespace headgate::control {

namespace {

std::vector<DecideSocket> open_decide_sockets(const config::Decide& settings) {
  std::vector<DecideSocket> sockets;
  const auto open = [&](decide::Protocol protocol, const auto& addresses) {
    const std::string setting =
        fmt::format("decide.{}", decide::protocol_names[static_cast<size_t>(protocol)]);
    for (const config::Decide::Address& address : addresses) {
      const auto listener =
          address.tcp ? std::make_shared<Listener>(*address.tcp, setting)
                      : std::make_shared<Listener>(address.unix_socket, setting, settings.group);
      const std::string place =
          address.tcp ? fmt::format("{} port {}", address.tcp->host, address.tcp->port)
                      : address.unix_socket;
      sockets.push_back(
          {{protocol, listener->get()}, fmt::format("{}: {}", setting, place), listener});
    }
  };
  open(decide::Protocol::http, settings.http);
  open(decide::Protocol::spoe, settings.spoe);
  open(decide::Protocol::module, settings.module);
  return sockets;
}

}  // namespace

Outlets open_outlets(const config::Config& config) {
  Outlets outlets = open_outlets(config, config, {});
  if (config.decide) outlets.decide = open_decide_sockets(*config.decide);
  return outlets;
}

Outlets open_outlets(const config::Config& config, const config::Config& before, Outlets open) {
  if (config.control_socket != before.control_socket) open.control_socket.reset();
  if (config.metrics != before.metrics) open.metrics.reset();
  if (config.decision_log != before.decision_log) open.decision_log.reset();

  if (!open.control_socket) open.control_socket = std::make_shared<Listener>(config.control_socket);
  if (!open.metrics && config.metrics)
    open.metrics = std::make_shared<Listener>(*config.metrics, "metrics");
  if (!open.decision_log && config.decision_log) {
    open.decision_log = std::make_shared<LogFile>(*config.decision_log);
  }
  return open;
}

}  // namespace headgate::control
