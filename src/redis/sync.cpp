#include "headgate/redis/sync.hpp"

#include <mutex>

#include "blocking_client.hpp"
#include "headgate/base/error.hpp"
#include "headgate/base/sha256.hpp"
#include "headgate/policy/policy.hpp"
#include "scripts.hpp"
#include "spent_feed.hpp"
#include "sync_thread.hpp"

namespace headgate::redis {

struct Sync::State {
  explicit State(policy::Policy& served)
      : policy(served), thread(served.fleet(), served.plan_lookups()) {}

  std::optional<config::Redis> current_settings() {
    const std::scoped_lock lock(mutex);
    return settings;
  }

  config::Redis required_settings() {
    if (auto current = current_settings()) return *std::move(current);
    throw base::Failure("the configuration has no redis; add it, or list the key in plans.keys");
  }

  policy::Policy& policy;
  SyncThread thread;
  std::mutex mutex;  // Guards the settings, and restarts of the thread.
  std::optional<config::Redis> settings;
};

Sync::Sync(const std::optional<config::Redis>& settings, policy::Policy& policy)
    : state_(std::make_unique<State>(policy)) {
  reload(settings);
}

Sync::~Sync() = default;

void Sync::reload(const std::optional<config::Redis>& settings) {
  const std::scoped_lock lock(state_->mutex);
  if (settings == state_->settings) return;
  state_->settings = settings;
  state_->thread.restart(settings);
}

bool Sync::wait_until_settled() {
  const auto settings = state_->current_settings();
  return settings && state_->thread.wait_until_settled(settings->timeout);
}

Health Sync::health() const { return state_->thread.health(); }

void Sync::set_plan(std::string_view api_key, std::string_view plan) {
  BlockingClient client(state_->required_settings());
  client.run(
      Command::on_key({"HSET", client.layout().plans(), plan_field(api_key), std::string(plan)}));
}

std::optional<std::string> Sync::get_plan(std::string_view api_key) {
  BlockingClient client(state_->required_settings());
  Reply plan = client.run(Command::on_key({"HGET", client.layout().plans(), plan_field(api_key)}));
  if (plan.kind == Reply::Kind::nil) return std::nullopt;
  return std::move(plan.text);
}

bool Sync::unset_plan(std::string_view api_key) {
  BlockingClient client(state_->required_settings());
  return client.run(Command::on_key({"HDEL", client.layout().plans(), plan_field(api_key)}))
             .integer > 0;
}

void Sync::clear(std::string_view rule, std::string_view key) {
  const std::vector<limit::Name> names = state_->policy.shared_names(rule, key);
  const auto settings = state_->current_settings();
  if (names.empty() || !settings) return;
  BlockingClient client(*settings);
  const std::string ttl_s = std::to_string(limit::cleared_ttl_us / 1'000'000);
  for (const limit::Name& name : names) {
    client.run(Command::on_key({"SETEX", client.layout().counter(name), ttl_s, empty_counter()}));
    client.run(Command::run(announce_script(), {client.layout().cleared()},
                            {"name", base::to_hex(name), state_->thread.process_id(), "600"}));
    client.run(SpentFeed::withdrawal(client.layout(), name));
  }
}

}  // namespace headgate::redis
