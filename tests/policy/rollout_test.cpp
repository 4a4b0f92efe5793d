// Trying a rule out, and finding the customers that it touches.

#include <poll.h>

#include <algorithm>
#include <set>

#include "gate.hpp"

namespace headgate::policy {
namespace {

class Rollout : public Gate {
 protected:
  std::string logged() {
    std::string lines;
    for (StoredRecord record; policy->next_refusal(record);) append_json_line(record.view(), lines);
    return lines;
  }

  std::set<int> enforced_keys(const std::string& share, uint64_t secret) {
    policy = std::make_unique<Policy>(
        small_config("rules: [{name: r, limit: 1/h, key: 'header:X-Key', enforce: " + share + "}]"),
        Policy::Options{.hasher = base::Hasher(secret)});
    std::set<int> keys;
    for (int key = 0; key < 400; ++key) {
      if (passing(2, with_key(std::to_string(key))) == 1) keys.insert(key);
    }
    return keys;
  }

  bool is_woken() {
    pollfd descriptor{decider().wake_descriptor(), POLLIN, 0};
    return poll(&descriptor, 1, 0) == 1;
  }
};

TEST_F(Rollout, EnforcePicksTheSameKeysOnEveryHostAndALargerShareOnlyAddsSome) {
  const std::set<int> quarter = enforced_keys("25%", 1);
  EXPECT_NEAR(quarter.size(), 100, 30);
  EXPECT_EQ(policy->stats().rules[0].refused, 400);
  EXPECT_EQ(policy->stats().rules[0].dry_run_refused, 400 - quarter.size());
  EXPECT_EQ(enforced_keys("25%", 2), quarter);
  const std::set<int> half = enforced_keys("50%", 3);
  EXPECT_NEAR(half.size(), 200, 35);
  EXPECT_TRUE(std::ranges::includes(half, quarter));
}

TEST_F(Rollout, ADryRunLogsEachRequestThatItWouldRefuse) {
  load(R"(
decision_log: /dev/null
plans: {limits: {free: [9/s, 2/h]}, keys: {abc: free}}
rules: [{name: trial, limit: plan, key: 'header:X-Key', dry_run: true}])");
  EXPECT_EQ(passing(5, with_key("abc")), 5);
  const std::string line =
      R"({"time":1700000000,"client":"192.0.2.1","method":"GET","host":"a.example","target":"/",)"
      R"("verdict":"refuse","rule":"trial","key":"sha256:ba7816bf8f01","plan":"free",)"
      R"("retry_after":1800,"dry_run":true})"
      "\n";
  EXPECT_EQ(logged(), line + line + line);
}

TEST_F(Rollout, ADryRunChargesItsListAllOrNothing) {
  load("rules: [{name: r, limit: [2/s, 5/h], dry_run: true}]");
  passing(10);
  pass(1s);
  passing(2);
  EXPECT_EQ(policy->stats().rules[0].refused, 8);
}

TEST_F(Rollout, TopNamesTheHeaviestAndMostRefusedKeysOfEachRule) {
  load(
      "rules: [{name: idle, limit: 1/s, match: {path: /x}}, {name: r, limit: 9/h, key: path, "
      "costs: [{match: {path: /b}, cost: 9}]}]");
  passing(7, {"/a"});
  passing(4, {"/b"});
  pass(100ms);
  const std::vector<TopKeys> rules = policy->top(1).rules;
  ASSERT_EQ(rules.size(), 1);
  EXPECT_EQ(rules[0].rule, "r");
  EXPECT_TRUE(rules[0].heaviest.at(0).key == "/a" && rules[0].heaviest[0].requests == 7);
  EXPECT_TRUE(rules[0].most_refused.at(0).key == "/b" && rules[0].most_refused[0].refused == 3);
}

TEST_F(Rollout, OnlyATrustedProxyMayNameThePlanAndTheFileComesFirst) {
  load(R"(
trusted_proxies: 10.0.0.1
plans: {limits: {free: 1/h, paid: 5/h}, default: free, from: 'header:X-Plan', keys: {listed: free}}
rules: [{name: r, limit: plan, key: 'header:X-Key'}])");
  const auto as = [](const std::string& key, const std::string& plan, const std::string& peer) {
    return Ask{.fields = "X-Key: " + key + "\r\nX-Plan: " + plan, .peer = peer};
  };
  EXPECT_EQ(passing(9, as("a", "paid", "10.0.0.1")), 5);
  EXPECT_EQ(passing(9, as("b", "paid", "10.0.0.1")), 5);
  EXPECT_EQ(passing(9, as("c", "paid", "192.0.2.1")), 1);
  EXPECT_EQ(passing(9, as("d", "gold", "10.0.0.1")), 1);
  EXPECT_EQ(passing(9, as("listed", "paid", "10.0.0.1")), 1);
}

TEST_F(Rollout, ASleepingCallerIsWokenByAnAnswerOrAReloadAndOtherwiseNever) {
  const std::string file =
      "redis: {url: 'redis://127.0.0.1'}\nplans: {limits: {free: 1/h}}\n"
      "rules: [{name: r, limit: plan, key: 'header:X-Key'}]";
  load(file);
  decider().arm_wakeup();
  EXPECT_EQ(decider().next_deadline(), base::never);
  ASSERT_EQ(decide(with_key("k")).verdict, Verdict::wait);
  std::array<PlanLookup, 1> lookup;
  ASSERT_EQ(policy->plan_lookups().take(lookup), 1);
  EXPECT_FALSE(is_woken());
  policy->plan_lookups().answer(lookup[0], "free");
  EXPECT_TRUE(is_woken());
  decider().arm_wakeup();
  EXPECT_FALSE(is_woken());
  reload(file);
  EXPECT_TRUE(is_woken());
}

}  // namespace
}  // namespace headgate::policy
