#include <gtest/gtest.h>

#include <thread>

#include "appliance.hpp"
#include "headgate/base/error.hpp"
#include "layout.hpp"

namespace headgate::redis::lab {
namespace {

using namespace std::chrono_literals;

constexpr const char* lapses = "headgate:v1:{3212}:lapses";
constexpr const char* three_plans = R"(
plans: {limits: {small: 1/h, medium: 2/h, large: unlimited}, default: small, cache: 2s}
rules: [{name: r, key: 'header:X-Key', limit: plan}])";

/// As a host of any release reads it.
std::string plan_in(const Server& redis, const std::string& key) {
  return redis({"HGET", "headgate:plans", plan_field(key)}).text;
}

/// Makes every lapse due.
void let_time_pass(const Server& redis) {
  for (const ServerReply& field : redis({"ZRANGE", lapses, "0", "-1"}).items) {
    redis({"ZADD", lapses, "XX", "1", field.text});
  }
}

TEST(Plans, LapseToTheLastOneThatWasSetForGood) {
  const Server redis;
  Appliance host(redis.settings(), three_plans);
  host.sync.set_plan("trial", "large", 1h);
  host.sync.set_plan("upgrade", "medium");
  host.sync.set_plan("upgrade", "small", 1h);
  EXPECT_EQ(host.sync.set_plan("upgrade", "large", 2h).after, "medium");
  host.sync.set_plan("ending", "large");
  host.sync.set_plan("ending", "large", 1h);
  host.sync.set_plan("bought", "large", 1h);
  EXPECT_EQ(host.sync.set_plan("bought", "large").lapses_in, std::nullopt);
  host.sync.set_plan("billed", "large", 1h);
  redis({"HSET", "headgate:plans", plan_field("billed"), "medium"});

  EXPECT_GT(host.sync.get_plan("upgrade").lapses_in, 110min);
  EXPECT_EQ(plan_in(redis, "trial"), "large");
  EXPECT_EQ(redis({"HLEN", "headgate:plans"}).integer, 5);
  EXPECT_EQ(redis({"HGET", std::string(lapses) + ":plans", plan_field("upgrade") + ":after"}).text,
            "medium");

  let_time_pass(redis);
  ASSERT_TRUE(eventually(
      [&] { return redis({"EXISTS", lapses, std::string(lapses) + ":plans"}).integer == 0; }));
  std::string plans;
  for (const char* key : {"trial", "upgrade", "ending", "bought", "billed"})
    plans += plan_in(redis, key) + ',';
  EXPECT_EQ(plans, ",medium,,large,medium,");
}

TEST(Plans, AreReadOnceWhileNobodyWritesThemAndAWriteIsFollowedEvenAcrossAReconnection) {
  const Server redis;
  Appliance host(redis.settings(), three_plans);
  for (const char* key : {"a", "b"}) host.sync.set_plan(key, "large");
  // Longer than the cache time without a look-up. A machine that stalls only puts that off.
  uint64_t lookups = 0;
  auto quiet_since = std::chrono::steady_clock::now();
  ASSERT_TRUE(eventually([&] {
    const auto now = std::chrono::steady_clock::now();
    EXPECT_EQ(host.admitted(1, "a") + host.admitted(1, "b"), 2U);
    if (std::exchange(lookups, host.health().plan_lookups) != lookups) quiet_since = now;
    return now - quiet_since > 2500ms;
  }));

  // The kill ends the WATCH, so Redis cannot tell of this write.
  redis({"CLIENT", "KILL", "TYPE", "normal"});
  redis({"HSET", "headgate:plans", plan_field("a"), "small"});
  EXPECT_TRUE(eventually([&] { return host.admitted(1, "a") == 0; }));
}

TEST(Plans, ChangeThatABillingSystemWritesEndsTheTrustInAllThatIsCached) {
  const Server redis;
  Appliance host(redis.settings(), three_plans);
  for (const char* key : {"first", "k"}) host.sync.set_plan(key, "large");
  const auto checks = [&] { return redis({"INFO", "commandstats"}).text.find("cmdstat_exec"); };
  ASSERT_EQ(host.admitted(1, "first"), 1U);
  ASSERT_TRUE(eventually([&] { return checks() != std::string::npos; }));
  ASSERT_EQ(host.admitted(3, "k"), 3U);
  redis({"HSET", "headgate:plans", plan_field("k"), "small"});
  EXPECT_TRUE(eventually([&] { return host.admitted(1, "k") == 0; }));
}

TEST(Plans, ExpireOneByOneForAUserWhoMayNotWatch) {
  const Server redis;
  redis({"ACL", "SETUSER", "default", "-watch"});
  Appliance host(redis.settings(), three_plans);
  host.sync.set_plan("k", "large");
  ASSERT_EQ(host.admitted(3, "k"), 3U);
  host.sync.set_plan("k", "small");
  EXPECT_TRUE(eventually([&] { return host.admitted(1, "k") == 0; }));
  EXPECT_EQ(host.health().errors + host.health().outages, 0U);
}

}  // namespace
}  // namespace headgate::redis::lab
