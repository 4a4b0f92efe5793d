#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "headgate/control/deny_files.hpp"
#include "headgate/control/outlets.hpp"
#include "headgate/control/wire_report.hpp"
#include "headgate/policy/policy.hpp"
#include "headgate/redis/sync.hpp"

namespace headgate::control {

/// What the controller asks of the process around it, from any of its threads.
struct ProcessCallbacks {
  std::function<WireReport()> report;
  std::function<void()> blocks_changed = [] {};  ///< After a ban, an unban or a reload.
  std::function<void()> reload_begins = [] {};
  std::function<void()> reload_ends = [] {};  ///< Whether it took effect or not.
  DenyFiles* deny_files = nullptr;
};

/// The operator's side of a running appliance: the control socket, metrics and the decision log,
/// each on a thread of its own, and reloads. It serves from construction to destruction.
class Controller {
 public:
  Controller(Outlets outlets, policy::Policy& policy, redis::Sync& sync, ProcessCallbacks process);
  ~Controller();

  /// Call every 10 to 100 ms, from one thread: starts the bans that were earned, and ends old ones.
  void tick();

  /// Reopens the decision log and reloads. The outcome goes to the log.
  void hang_up();

  /// What the control socket replies to these bytes from this user; none while more must come.
  std::optional<std::string> answer(std::string_view received, uid_t caller);

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace headgate::control
