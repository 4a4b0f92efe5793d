#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "fleet_thread.hpp"
#include "headgate/base/descriptor.hpp"
#include "headgate/limit/fleet.hpp"
#include "headgate/policy/plan_lookups.hpp"
#include "headgate/redis/sync.hpp"

namespace headgate::redis {

/// Runs one session at a time, and shows its health to other threads.
class SyncThread {
 public:
  SyncThread(limit::Fleet& fleet, policy::PlanLookups& lookups, policy::AccessList& access);
  ~SyncThread();
  SyncThread(const SyncThread&) = delete;
  SyncThread& operator=(const SyncThread&) = delete;

  /// Ends the session, if there is one, and starts another if there are settings. Not for two
  /// threads at once.
  void restart(const std::optional<config::Redis>& settings);

  bool wait_until_settled(base::Duration at_most);
  [[nodiscard]] Health health() const;
  [[nodiscard]] const std::string& process_id() const { return process_id_; }
  [[nodiscard]] std::string host_id() const;
  void set_status(std::string status) { fleet_thread_.set_status(std::move(status)); }

 private:
  void run(const config::Redis& settings);
  /// Returns when told to stop, or when the server turns out to be a cluster.
  void run_session(const config::Redis& settings, bool found_cluster);

  limit::Fleet& fleet_;
  policy::PlanLookups& lookups_;
  const std::string process_id_;
  std::shared_ptr<base::Descriptor> doorbell_;  // Shared with workers that are about to ring it.
  std::atomic<bool> stopping_{false};
  FleetThread fleet_thread_;
  std::thread thread_;

  mutable std::mutex mutex_;  // Guards what follows.
  std::condition_variable settling_;
  Health health_;
  std::string host_id_;
  std::optional<base::Instant> synced_at_;
  bool settled_ = false;
};

}  // namespace headgate::redis
