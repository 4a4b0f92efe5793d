#include <gtest/gtest.h>
#include <spdlog/sinks/ringbuffer_sink.h>
#include <spdlog/spdlog.h>

#include "appliance.hpp"
#include "layout.hpp"
#include "relay.hpp"
#include "topologies.hpp"

namespace headgate::redis::lab {
namespace {

using namespace std::chrono_literals;
using base::OnFailure;

constexpr const char* both_scopes = R"(
rules:
- {name: global, match: {path: /}, key: 'header:X-Key', limit: 10/day}
- {name: exact, match: {path: /exact}, key: 'header:X-Key', limit: 10/day, scope: exact})";

config::Redis impatient(config::Redis settings) {
  settings.timeout = 750ms;  // Less than Relay::slow_delay.
  return settings;
}

config::Redis by_way_of(const Relay& relay) {
  return impatient({.addresses = {{"localhost", relay.port()}}});
}

/// One host for each `on_failure`, each a fleet of its own.
class Outage : public testing::Test {
 protected:
  static constexpr std::array modes{OnFailure::local, OnFailure::allow, OnFailure::refuse};

  void start(config::Redis settings) {
    for (const OnFailure mode : modes) {
      settings.on_failure = mode;
      settings.prefix += '+';
      hosts_.emplace_back(settings, both_scopes);
    }
  }

  void start_healthy(const config::Redis& settings) {
    start(settings);
    for (Appliance& host : hosts_) {
      ASSERT_TRUE(host.comes_up());
      EXPECT_EQ(host.admitted(4, "early") + host.admitted(4, "early", "/exact"), 8);
    }
    used_early_ = 4;
  }

  void expect_each_mode_applies(const std::string& cause) {
    constexpr std::array<unsigned, 3> of_fifteen{10, 15, 0};
    for (size_t mode = 0; mode < modes.size(); ++mode) {
      Appliance& host = hosts_[mode];
      ASSERT_TRUE(host.goes_down());
      const Health health = host.health();
      EXPECT_TRUE(!health.connected && health.errors > 0 && health.outages > 0);
      EXPECT_TRUE(eventually([&] {
        return host.health().last_error.find(cause) != std::string::npos;
      })) << health.last_error;
      for (const char* path : {"/", "/exact"}) {
        const Appliance::Request request("during", path);
        unsigned admitted = 0;  // At once: none is held.
        for (int i = 0; i < 15; ++i) admitted += host.begin(request) == policy::Verdict::allow;
        EXPECT_EQ(admitted + host.finish(), admitted);
        EXPECT_EQ(admitted, of_fifteen[mode]) << "mode " << mode << ", " << path;
      }
    }
  }

  void expect_mends() {
    for (Appliance& host : hosts_) {
      ASSERT_TRUE(host.comes_up()) << host.health().last_error;
      EXPECT_EQ(host.health().last_error, "");
      for (const char* path : {"/", "/exact"}) {
        EXPECT_EQ(host.admitted(15, "early", path), 10 - used_early_) << path;
        EXPECT_EQ(host.admitted(15, "late", path), 10) << path;
      }
    }
  }

  void through_a_relay_that_plays(Relay::Fault fault) {
    const Server redis;
    Relay relay(redis.port());
    start_healthy(by_way_of(relay));
    relay.set(fault);
    expect_each_mode_applies("no answer in time");
    relay.set(Relay::Fault::none);
    expect_mends();
    hosts_.clear();
  }

  std::deque<Appliance> hosts_;
  unsigned used_early_ = 0;
};

TEST_F(Outage, DownAtStart) {
  Server redis;
  redis.kill();
  start(redis.settings());
  EXPECT_EQ(hosts_[0].health().last_sync_age, std::nullopt);
  expect_each_mode_applies("Connection refused");
  redis.start();
  expect_mends();
}

TEST_F(Outage, Frozen) {
  const Server redis;
  start_healthy(impatient(redis.settings()));
  redis.freeze();
  // Before the freeze is noticed, a global rule holds nothing and an exact one follows its mode.
  const Appliance::Request global("unnoticed");
  for (Appliance& host : hosts_) EXPECT_NE(host.begin(global), policy::Verdict::wait);
  EXPECT_EQ(hosts_[2].admitted(1, "unnoticed", "/exact"), 0);
  expect_each_mode_applies("no answer in time");
  redis.thaw();
  expect_mends();
}

TEST_F(Outage, Slow) { through_a_relay_that_plays(Relay::Fault::slow); }

TEST_F(Outage, Partitioned) { through_a_relay_that_plays(Relay::Fault::partition); }

TEST_F(Outage, OutOfMemory) {
  const Server redis;
  start_healthy(redis.settings());
  redis({"CONFIG", "SET", "maxmemory", "1"});
  expect_each_mode_applies("OOM");
  redis({"CONFIG", "SET", "maxmemory", "0"});
  expect_mends();
}

TEST_F(Outage, RestartedEmpty) {
  Server redis;
  start_healthy(redis.settings());
  redis.kill();
  expect_each_mode_applies("Connection refused");
  redis.start();
  expect_mends();
}

TEST_F(Outage, FailedOverBySentinel) {
  Watched redis;
  start_healthy(redis.settings());
  ASSERT_TRUE(eventually(
      [&] { return redis.sentinel({"SENTINEL", "REPLICAS", "main"}).items.size() == 1; }));
  redis.primary.kill();
  expect_each_mode_applies("Connection refused");
  redis.fail_over();
  expect_mends();
}

TEST(Recovery, ASentinelsWordIsTakenWhileTheOldPrimaryStillTakesWrites) {
  Watched redis;
  Appliance host(redis.settings(), both_scopes);
  EXPECT_EQ(host.admitted(4, "k"), 4);
  redis.fail_over();
  EXPECT_TRUE(eventually([&] { return !redis.replica.info("cmdstat_eval").empty(); }));
  ASSERT_TRUE(host.comes_up());
  EXPECT_EQ(host.admitted(10, "k"), 6);
  EXPECT_TRUE(eventually([&] { return tokens_used(redis.replica) >= 10; }));

  Appliance other(redis.settings(), both_scopes);
  ASSERT_TRUE(eventually([&] { return other.health().notices_heard == 1; }));
  EXPECT_EQ(admitted_in_turn({&host, &other}, "shared", "01"), 10);
}

TEST(Recovery, ADemotedPrimaryIsLeftForTheNewOne) {
  const Server old_primary;
  const Server new_primary;
  Relay service_address(old_primary.port());
  Appliance host(by_way_of(service_address), both_scopes);
  host.admitted(4, "k");
  old_primary({"REPLICAOF", "127.0.0.1", std::to_string(new_primary.port())});
  ASSERT_TRUE(
      eventually([&] { return host.health().last_error.find("READONLY") != std::string::npos; }));
  service_address.point_at(new_primary.port());
  EXPECT_TRUE(eventually([&] { return tokens_used(new_primary) == 4; }));
}

TEST(Recovery, SevenAppliedWithALostReplyCountSeven) {
  const Server redis;
  Relay relay(redis.port());
  Appliance host(by_way_of(relay), both_scopes);
  ASSERT_TRUE(host.comes_up());
  host.admitted(1, "warm");  // So that Redis knows the script.
  ASSERT_TRUE(eventually([&] { return host.health().keys == 1; }));
  relay.set(Relay::Fault::lose_replies);
  EXPECT_EQ(host.admitted(7, "k"), 7);
  ASSERT_TRUE(host.goes_down());
  EXPECT_GT(tokens_used(redis), 1);
  relay.set(Relay::Fault::none);
  ASSERT_TRUE(host.comes_up());
  host.reload(std::nullopt);  // Which reports all use first.
  EXPECT_EQ(tokens_used(redis), 1 + 7);
}

TEST(Recovery, ARedisThatLostItsDataIsSeededWithoutTraffic) {
  Server redis;
  Appliance host(redis.settings(), both_scopes);
  for (int key = 0; key < 1000; ++key) host.admitted(2, std::to_string(key));
  const auto seeded = [&] {
    return eventually([&] { return counters(redis).size() == 1000; }) &&
           eventually([&] { return tokens_used(redis) == 2000; });
  };
  ASSERT_TRUE(seeded());
  redis.kill();
  redis.start();
  EXPECT_TRUE(seeded());
  redis({"FLUSHALL"});  // No connection breaks to give it away.
  EXPECT_TRUE(seeded());
}

TEST(Recovery, NoticesFlowAgainAfterARestart) {
  Server redis;
  Appliance first(redis.settings(), both_scopes);
  Appliance second(redis.settings(), both_scopes);
  EXPECT_EQ(admitted_in_turn({&first, &second}, "before", "01"), 10);
  redis.kill();
  ASSERT_TRUE(first.goes_down() && second.goes_down());
  redis.start();
  ASSERT_TRUE(first.comes_up() && second.comes_up());
  EXPECT_EQ(first.admitted(10, "after"), 10);
  ASSERT_TRUE(eventually([&] { return second.health().notices_heard == 1; }));
  EXPECT_EQ(second.admitted(1, "after"), 0);
}

TEST(Recovery, AnOutageIsLoggedOnceAndKeepsTheHostCount) {
  const auto log = std::make_shared<spdlog::sinks::ringbuffer_sink_mt>(100);
  const auto lines_with = [&](const char* text) {
    return std::ranges::count_if(log->last_formatted(), [&](const std::string& line) {
      return line.find(text) != std::string::npos;
    });
  };
  const auto usual_logger = spdlog::default_logger();
  spdlog::set_default_logger(std::make_shared<spdlog::logger>("test", log));
  {
    Server redis;
    const Appliance other(redis.settings(), both_scopes);
    const Appliance host(redis.settings(), both_scopes);
    redis.kill();
    EXPECT_TRUE(host.goes_down() && other.goes_down());
    const uint64_t errors = host.health().errors;
    EXPECT_TRUE(eventually([&] { return host.health().errors >= errors + 4; }));
    EXPECT_EQ(host.health().hosts, 2);
    redis.start();
    EXPECT_TRUE(eventually([&] { return lines_with("redis: back after") == 2; }));
    EXPECT_EQ(lines_with("[warning]"), 2);
    EXPECT_EQ(host.health().outages, 1);
  }
  spdlog::set_default_logger(usual_logger);
}

TEST(Cluster, ShardsShareTheKeysSurviveAMoveAndFailAlone) {
  Cluster cluster(3);
  config::Redis settings = cluster.settings();
  settings.on_failure = OnFailure::refuse;
  {
    Appliance first(settings, both_scopes);
    Appliance second(settings, both_scopes);
    ASSERT_TRUE(first.comes_up() && second.comes_up());
    for (const char* key : {"a", "}b", "{c}"}) {
      EXPECT_EQ(first.admitted(6, key, "/exact") + second.admitted(6, key, "/exact"), 10) << key;
    }
    first.sync.set_plan("a", "any");
    EXPECT_EQ(second.sync.get_plan("a").plan, "any");

    // Half of the keys are new while a shard's slots are on the move, so batches straddle nodes.
    std::deque<Appliance::Request> requests;
    const auto send_round = [&](int keys) {
      for (int key = 0; key < keys; ++key) {
        first.admitted(1, std::to_string(key));
        first.begin(requests.emplace_back(std::to_string(key), "/exact"));
      }
      EXPECT_EQ(first.finish(), keys);
    };
    const Layout layout(settings.prefix);
    send_round(300);
    for (unsigned group = 0; group < 8; ++group) cluster.begin_move(layout.slot(group), 0, 1);
    send_round(600);
    for (unsigned group = 0; group < 8; ++group) cluster.finish_move(layout.slot(group), 0, 1);
    EXPECT_TRUE(eventually([&] {
      return tokens_used(cluster[0]) + tokens_used(cluster[1]) + tokens_used(cluster[2]) ==
             30 + 2 * 900;
    }));
    // The stream of notices is in one of the slots that moved.
    EXPECT_EQ(admitted_in_turn({&first, &second}, "shared", "01"), 10);
    EXPECT_EQ(first.health().outages, 0);
    for (size_t node = 0; node < 3; ++node) EXPECT_GT(counters(cluster[node]).size(), 150);
  }

  Appliance host(impatient(settings), both_scopes);
  ASSERT_TRUE(host.comes_up());
  cluster[2].freeze();
  ASSERT_TRUE(host.goes_down());
  EXPECT_TRUE(host.health().shards == 3 && host.health().shards_down == 1);
  const long used_before = tokens_used(cluster[0]) + tokens_used(cluster[1]);
  long admitted = 0;
  for (int key = 1000; key < 1150; ++key) {
    admitted +=
        host.admitted(1, std::to_string(key)) + host.admitted(1, std::to_string(key), "/exact");
  }
  EXPECT_TRUE(admitted > 160 && admitted < 240) << admitted;  // Two thirds of 300.
  EXPECT_TRUE(eventually(
      [&] { return tokens_used(cluster[0]) + tokens_used(cluster[1]) == used_before + admitted; }));
  cluster[2].thaw();
  EXPECT_TRUE(host.comes_up());
}

TEST(Cluster, AReplicaThatTakesOverIsFoundThroughAnotherNode) {
  Cluster cluster(2);
  const Server& replica = cluster.add_replica_of(0);
  Appliance host(cluster.settings(), both_scopes);  // Which names only node 0.
  ASSERT_TRUE(host.comes_up());
  for (int key = 0; key < 100; ++key) host.admitted(2, std::to_string(key));
  cluster[0].kill();
  ASSERT_TRUE(host.goes_down());
  replica({"CLUSTER", "FAILOVER", "TAKEOVER"});
  ASSERT_TRUE(host.comes_up());
  host.reload(std::nullopt);  // Which reports all use first.
  EXPECT_EQ(tokens_used(replica) + tokens_used(cluster[1]), 200);
}

}  // namespace
}  // namespace headgate::redis::lab
