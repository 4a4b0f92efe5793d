#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "headgate/base/time.hpp"
#include "headgate/config/config.hpp"
#include "headgate/limit/store.hpp"

namespace headgate::policy {
class Policy;
}

namespace headgate::redis {

/// The totals run from the start of the process, across reloads.
struct Health {
  bool configured = false;  ///< The configuration has `redis`.
  bool connected = false;   ///< Every shard answers and takes writes.
  /// Since the last good reply, which a heartbeat brings at least each second. None: never yet.
  std::optional<base::Duration> last_sync_age;
  uint32_t hosts = 1;        ///< With a live heartbeat, as last known.
  uint32_t shards = 0;       ///< One, unless it is a cluster.
  uint32_t shards_down = 0;  ///< Their keys follow `on_failure`.
  uint64_t calls = 0;        ///< Commands sent, of every kind.
  uint64_t keys = 0;         ///< Reconciled for `global` rules.
  uint64_t exact_calls = 0;  ///< Requests decided for `exact` rules.
  uint64_t plan_lookups = 0;
  uint64_t notices_sent = 0;     ///< Of keys that this host spent, to the other hosts.
  uint64_t notices_dropped = 0;  ///< Over the budget, or lost.
  uint64_t notices_heard = 0;
  uint64_t errors = 0;  ///< Failed connections, time-outs and error replies.
  uint64_t outages = 0;
  std::string last_error;     ///< One printable line without secrets. Empty while connected.
  std::string sharing_error;  ///< Why global bans and exemptions are not exchanged, or empty.
};

/// A host with a live heartbeat.
struct Member {
  std::string id;
  bool is_this_host = false;
  base::Duration heartbeat_age{};
  std::string status;  ///< What it last gave set_status(). Release 0.1.0 gives none.
};

/// What Redis holds for an API key. A plan is any text that a billing system wrote.
struct StoredPlan {
  std::optional<std::string> plan;
  std::optional<base::Duration> lapses_in;
  std::optional<std::string> after;  ///< The plan that it then goes back to.
};

/// The thread that serves a policy's shared rules and plan look-ups from Redis. It runs from
/// construction to destruction, never makes a worker wait, logs each outage once and reconnects by
/// itself. The policy must outlive it. Any thread may call any method.
class Sync {
 public:
  /// Does not wait for Redis, which may be down. Without settings there is no thread.
  Sync(const std::optional<config::Redis>& settings, policy::Policy& policy);
  /// Reports the last use to Redis, for which it waits at most `timeout`.
  ~Sync();
  Sync(const Sync&) = delete;
  Sync& operator=(const Sync&) = delete;

  /// To be called after each successful Policy::reload(). Equal settings change nothing. Others
  /// take effect at once on new connections; a Redis that lacks this host's counts is seeded.
  void reload(const std::optional<config::Redis>& settings);

  /// Waits until Redis has first answered or failed, at most `timeout`. True if connected.
  bool wait_until_settled();

  [[nodiscard]] Health health() const;

  /// This host's row of members(). It lasts ten seconds.
  void set_status(std::string status);

  // These block for at most twice `timeout` plus a second. They throw base::Failure if there is no
  // `redis` or it does not answer. The caller checks that the plan exists.

  std::vector<Member> members();

  /// Every host follows within `plans.cache`. After `length`, the key goes back to the last other
  /// plan that it had for good, or to none.
  StoredPlan set_plan(std::string_view api_key, std::string_view plan,
                      std::optional<base::Duration> length = {});
  StoredPlan get_plan(std::string_view api_key);
  std::vector<std::optional<std::string>> get_plans(std::span<const std::string> api_keys);
  /// Answers limit::Limiter::question_about().
  std::vector<limit::Answer> get_counts(std::span<const limit::Call> questions);
  /// False if the key had no plan in Redis.
  bool unset_plan(std::string_view api_key);

  /// Forgets a key's counts in Redis, and within about a second on every host. The caller then
  /// clears this host's own through the policy. `key` is written as for the policy's clear. Does
  /// nothing for a local rule; throws base::BadInput for an unknown rule or a malformed key.
  void clear(std::string_view rule, std::string_view key);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace headgate::redis
