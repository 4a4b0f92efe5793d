#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "headgate/config/redis.hpp"
#include "headgate/policy/access_list.hpp"

namespace headgate::redis {

/// Shares what is not counts: global bans and exemptions, and this host's row of `headgatectl
/// fleet`. It has its own thread and connection, so a million bans do not queue before a count.
class FleetThread {
 public:
  explicit FleetThread(policy::AccessList& access) : access_(access) {}

  /// Ends the thread, if there is one, and starts another if there are settings. Ending waits up to
  /// `timeout` for new entries to reach Redis. Not for two threads at once.
  void restart(const std::optional<config::Redis>& settings, const std::string& host_id);

  /// To be written to Redis soon.
  void set_status(std::string status);
  /// Why entries are not being shared; empty if they are.
  [[nodiscard]] std::string error() const;

 private:
  void run(const std::stop_token& stop, const config::Redis& settings, const std::string& host_id);

  policy::AccessList& access_;
  mutable std::mutex mutex_;  // Guards the next two.
  std::string unsent_status_;
  std::string error_;
  std::jthread thread_;
};

}  // namespace headgate::redis
