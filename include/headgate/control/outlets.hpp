#pragma once

#include <memory>
#include <string>
#include <vector>

#include "headgate/config/config.hpp"
#include "headgate/decide/service.hpp"

namespace headgate::control {

class Listener;
class LogFile;

struct DecideSocket {
  decide::Service::Listener listening;
  std::string description;
  std::shared_ptr<Listener> owner;
};

/// The sockets and the file that a configuration names. They are opened before anything is changed,
/// so that a start or reload which cannot have them leaves the traffic alone.
struct Outlets {
  std::shared_ptr<Listener> control_socket;
  std::shared_ptr<Listener> metrics;      ///< May be null.
  std::shared_ptr<LogFile> decision_log;  ///< May be null.
  std::vector<DecideSocket> decide;       ///< A reload cannot change them.
};

/// Starts no thread. Throws base::Failure.
Outlets open_outlets(const config::Config& config);
/// The same, but shares whatever is still as `before` had it.
Outlets open_outlets(const config::Config& config, const config::Config& before, Outlets open);

}  // namespace headgate::control
