#include "headgate/redis/sync.hpp"

#include <algorithm>
#include <mutex>

#include "blocking_client.hpp"
#include "headgate/base/error.hpp"
#include "headgate/base/sha256.hpp"
#include "headgate/policy/policy.hpp"
#include "key_queries.hpp"
#include "scripts.hpp"
#include "spent_feed.hpp"
#include "sync_thread.hpp"

namespace headgate::redis {
namespace {

StoredPlan stored_plan_of(const ServerReply& reply) {
  StoredPlan stored;
  if (reply[0].kind == ServerReply::Kind::text) stored.plan = reply[0].text;
  if (reply[1].kind == ServerReply::Kind::integer)
    stored.lapses_in = std::chrono::milliseconds(reply[1].integer);
  if (reply[2].kind == ServerReply::Kind::text) stored.after = reply[2].text;
  return stored;
}

}  // namespace

struct Sync::State {
  explicit State(policy::Policy& served)
      : policy(served), thread(served.fleet(), served.plan_lookups(), served.access()) {}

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

void Sync::set_status(std::string status) { state_->thread.set_status(std::move(status)); }

std::vector<Member> Sync::members() {
  const auto settings = state_->current_settings();
  if (!settings) throw base::Failure("the configuration has no redis, so this host has no fleet");
  BlockingClient client(*settings);
  const Layout& layout = client.layout();
  const ServerReply time = client.run({{"TIME"}, layout.slot(Layout::feed_group)});
  const int64_t now_ms = time[0].number() * 1000 + time[1].number() / 1000;
  constexpr int64_t live_ms = 3000;  // As in heartbeat.lua.
  const ServerReply live = client.run(Command::on_key(
      {"ZRANGEBYSCORE", layout.hosts(Layout::feed_group), std::to_string(now_ms - live_ms),
       std::to_string(now_ms + live_ms), "WITHSCORES"}));

  std::vector<Member> members;
  Words get{"MGET"};
  for (size_t i = 0; i < live.items.size(); i += 2) {
    const std::chrono::milliseconds age(now_ms - live[i + 1].number());
    members.push_back({live[i].text, live[i].text == state_->thread.host_id(),
                       std::max<base::Duration>(age, {})});
    get.push_back(layout.status(live[i].text));
  }
  if (members.empty()) return members;
  const ServerReply statuses = client.run(Command::on_key(std::move(get)));
  for (size_t i = 0; i < members.size(); ++i) members[i].status = statuses[i].text;
  return members;
}

StoredPlan Sync::set_plan(std::string_view api_key, std::string_view plan,
                          std::optional<base::Duration> length) {
  BlockingClient client(state_->required_settings());
  const auto length_ms =
      std::chrono::ceil<std::chrono::milliseconds>(length.value_or(base::Duration{}));
  return stored_plan_of(
      client.run(plans_command(client.layout(), {"set", plan_field(api_key), std::string(plan),
                                                 std::to_string(length_ms.count())})));
}

StoredPlan Sync::get_plan(std::string_view api_key) {
  BlockingClient client(state_->required_settings());
  return stored_plan_of(client.run(plans_command(client.layout(), {"get", plan_field(api_key)})));
}

std::vector<std::optional<std::string>> Sync::get_plans(std::span<const std::string> api_keys) {
  BlockingClient client(state_->required_settings());
  return read_plans(client, api_keys);
}

std::vector<limit::Answer> Sync::get_counts(std::span<const limit::Call> questions) {
  BlockingClient client(state_->required_settings());
  return read_counts(client, questions);
}

bool Sync::unset_plan(std::string_view api_key) {
  BlockingClient client(state_->required_settings());
  return client.run(plans_command(client.layout(), {"unset", plan_field(api_key)})).integer > 0;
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
