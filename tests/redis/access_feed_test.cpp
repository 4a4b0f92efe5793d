#include <gtest/gtest.h>

#include <cmath>

#include "appliance.hpp"
#include "headgate/base/bytes.hpp"
#include "layout.hpp"
#include "topologies.hpp"

namespace headgate::redis::lab {
namespace {

using namespace std::chrono_literals;

class GlobalBans : public testing::Test {
 protected:
  static constexpr const char* rules = "rules: [{name: r, limit: 1/day}]";

  static base::Prefix nth(uint32_t n) { return {base::Address::v4(0x0a00'0000 + n)}; }

  static void ban(Appliance& host, uint32_t n, std::optional<base::Duration> length = {}) {
    host.policy.access().ban(nth(n), length, base::read_clocks(), policy::Reach::everywhere);
  }
  static void unban(Appliance& host, uint32_t n) {
    host.policy.access().unban(nth(n), base::read_clocks());
  }
  static bool is_banned(const Appliance& host, uint32_t n) {
    return host.policy.access().block(nth(n).address, base::read_clocks().mono).block ==
           policy::Block::banned;
  }
  static bool comes_to_hold(const Appliance& host, uint64_t count) {
    return eventually([&] { return host.policy.access().stats().bans == count; });
  }
  [[nodiscard]] bool log_comes_to(int64_t count) const {
    return eventually([&] { return redis({"XLEN", log}).integer == count; });
  }

  Server redis;
  const std::string log = Layout("headgate").access_log();
};

TEST_F(GlobalBans, ALateHostCatchesUpOnManyAndAnEmptyRedisIsFilledAgain) {
  Appliance first(redis.settings(), rules);
  for (uint32_t n = 0; n < 1500; ++n) ban(first, n, 1h);
  Appliance second(redis.settings(), rules);
  ASSERT_TRUE(comes_to_hold(second, 1500));
  first.reload(std::nullopt);
  redis.kill();
  redis.start();
  const Appliance third(redis.settings(), rules);
  ASSERT_TRUE(comes_to_hold(third, 1500));
  const base::Now now = base::read_clocks();
  const base::Duration left = third.policy.access().bans(now).front().until - now.mono;
  EXPECT_TRUE(left > 55min && left < 61min);
  EXPECT_TRUE(log_comes_to(1500));
}

TEST_F(GlobalBans, AHostThatWasCutOffCannotBringALiftedBanBack) {
  Appliance lifter(redis.settings(), rules);
  Appliance absent(redis.settings(), rules);
  ban(absent, 1);
  ASSERT_TRUE(comes_to_hold(lifter, 1));
  config::Redis nowhere = redis.settings();
  nowhere.unix_socket = redis.socket_path() + ".absent";
  absent.reload(nowhere);
  ban(absent, 2);
  unban(lifter, 1);
  redis({"FLUSHALL"});
  absent.reload(redis.settings());
  EXPECT_TRUE(eventually([&] { return is_banned(lifter, 2) && !is_banned(absent, 1); }));
  EXPECT_FALSE(is_banned(lifter, 1));
}

TEST_F(GlobalBans, WhatALaggingReplicaLostIsOfferedAgain) {
  Appliance host(redis.settings(), rules);
  ban(host, 1);
  ASSERT_TRUE(log_comes_to(1));
  ASSERT_EQ(redis({"SAVE"}).text, "OK");
  const Appliance witness(redis.settings(), rules);
  ban(host, 2);
  ASSERT_TRUE(comes_to_hold(witness, 2));
  redis.kill();
  redis.start();
  EXPECT_TRUE(log_comes_to(2));
}

TEST_F(GlobalBans, EndedEntriesLeaveRedis) {
  Appliance host(redis.settings(), rules);
  ban(host, 0);
  for (uint32_t n = 1; n < 600; ++n) ban(host, n, 500ms);
  ban(host, 600);
  // Entries travel in order, so the others have been in Redis by the time that the last is heard.
  const Appliance witness(redis.settings(), rules);
  ASSERT_TRUE(eventually([&] { return is_banned(witness, 600); }));
  EXPECT_TRUE(log_comes_to(2));
  EXPECT_EQ(redis({"HLEN", log + ":index"}).integer, 3);  // With the version.
}

TEST_F(GlobalBans, AreStoredAsTheManualSays) {
  Appliance host(redis.settings(), rules);
  ban(host, 7);
  ASSERT_TRUE(log_comes_to(1));
  const ServerReply item = redis({"XRANGE", "headgate:v1:{10}:access", "-", "+"})[0];
  const std::string& entry = item[1][1].text;
  ASSERT_EQ(entry.size(), 42);
  const std::string name("\1\0\0\0\0\0\0\0\0\0\0\xff\xff\x0a\0\0\7\x80", 18);
  EXPECT_EQ(entry.substr(0, 18), name);
  EXPECT_NEAR(base::load<double>(&entry[18]) / 1e6, static_cast<double>(time(nullptr)), 60);
  EXPECT_EQ(base::load<double>(&entry[26]), HUGE_VAL);
  EXPECT_EQ(redis({"HGET", "headgate:v1:{10}:access:index", name}).text, item[0].text);
  EXPECT_EQ(redis({"HGET", "headgate:v1:{10}:access:index", "version"}).text, "1");
}

TEST(ClusterBehindAUrl, SharesCountsAndBansWithOneShardOrSeveral) {
  for (const unsigned shards : {1, 2}) {
    Cluster cluster(shards);
    const char* rules = "rules: [{name: r, key: 'header:X-Key', limit: 10/day}]";
    Appliance host(cluster[0].settings(), rules);
    const Appliance other(cluster[0].settings(), rules);
    for (int key = 0; key < 200; ++key) host.admitted(1, std::to_string(key));
    EXPECT_TRUE(eventually([&] {
      return tokens_used(cluster[0]) + (shards == 2 ? tokens_used(cluster[1]) : 0) == 200;
    }));
    EXPECT_EQ(host.health().errors, 0);
    host.policy.access().ban({base::Address::v4(1)}, 1h, base::read_clocks(),
                             policy::Reach::everywhere);
    EXPECT_TRUE(eventually([&] { return other.policy.access().stats().bans == 1; }));
    EXPECT_TRUE(eventually([&] { return host.sync.members().size() == 2; }));
  }
}

}  // namespace
}  // namespace headgate::redis::lab
