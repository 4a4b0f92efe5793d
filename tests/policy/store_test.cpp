// Plans, and the rules that wait for the store. The test plays the Redis thread.

#include <map>
#include <vector>

#include "gate.hpp"
#include "headgate/limit/fleet.hpp"

namespace headgate::policy {
namespace {

class Plans : public Gate {
 protected:
  static std::string file(const std::string& plans, const std::string& rule = "") {
    return "plans: {limits: {free: 3/h, paid: {limit: 50/h}, staff: unlimited}, " + plans +
           "}\nrules: [{name: r, limit: plan, scope: local, key: 'header:X-Key'" + rule + "}]\n";
  }
  void load_with_store(const std::string& plans = "default: free") {
    load(file(plans) + "redis: {url: 'redis://127.0.0.1'}");
  }

  /// Answers the look-ups from `stored`, and returns how many there were.
  size_t serve() {
    std::vector<PlanLookup> lookups(8192);
    lookups.resize(policy->plan_lookups().take(lookups));
    for (const PlanLookup& lookup : lookups) {
      std::optional<std::string_view> found;
      for (const auto& [key, plan] : stored) {
        if (base::sha256(key) == lookup.digest) found = plan;
      }
      policy->plan_lookups().answer(lookup, found);
    }
    return lookups.size();
  }

  Decision resume(const Ask& ask, const Decision& waiting) {
    EXPECT_EQ(waiting.verdict, Verdict::wait);
    EXPECT_TRUE(decider().next_woken(now).has_value());
    return decider().resume(Scanned(ask).request, waiting.wait, now);
  }

  Verdict served(const Ask& ask) {
    const Decision decision = decide(ask);
    serve();
    return decision.verdict == Verdict::wait ? resume(ask, decision).verdict : decision.verdict;
  }

  std::map<std::string, std::string> stored{{"gold", "paid"}};
};

TEST_F(Plans, FromTheFileGiveEachKeyItsLimit) {
  load(file("default: free, keys: {a: free, b: paid, c: staff}"));
  EXPECT_EQ(passing(60, with_key("a")), 3);
  EXPECT_EQ(passing(60, with_key("b")), 50);
  EXPECT_EQ(passing(60, with_key("c")), 60);
  EXPECT_TRUE(has(text_of(decide(with_key("b")).reply), "RateLimit-Limit: 50\r\n"));
}

TEST_F(Plans, InventedKeysBringNoFreshQuotaUnlessAsked) {
  const std::pair<std::string, int> cases[] = {
      {file("default: free"), 3},
      {file("default: free, count_unknown_by: key"), 10},
      {file("keys: {a: paid}"), 3},
      {file("keys: {a: paid}", ", missing_key: refuse"), 0},
      {file("keys: {a: paid}", ", missing_key: skip"), 10},
  };
  for (const auto& [yaml, expected] : cases) {
    load(yaml);
    int passed = 0;
    for (int key = 0; key < 10; ++key) passed += passing(1, with_key(std::to_string(key)));
    EXPECT_EQ(passed, expected) << yaml;
  }
}

TEST_F(Plans, FirstRequestsWaitForOneLookUpAndWakeInOrder) {
  load_with_store();
  Scanned scanned(with_key("gold"));
  std::vector<WaitId> waits;
  for (const uint32_t cookie : {7, 8, 9}) {
    scanned.request.cookie = cookie;
    waits.push_back(decider().decide(scanned.request, now).wait);
  }
  decider().cancel(waits[1]);
  EXPECT_EQ(decider().next_woken(now), std::nullopt);
  EXPECT_EQ(policy->stats().requests.seen, 0);
  EXPECT_EQ(serve(), 1);
  for (const uint32_t cookie : {7, 9}) {
    EXPECT_EQ(decider().next_woken(now), cookie);
    EXPECT_EQ(decider().resume(scanned.request, waits[cookie - 7], now).verdict, Verdict::allow);
  }
  EXPECT_FALSE(decider().waiting());
  EXPECT_EQ(passing(60, with_key("gold")), 48);
  EXPECT_EQ(serve(), 0);
}

TEST_F(Plans, LookUpThatTimesOutGetsTheDefaultPlan) {
  load_with_store();
  const Decision waiting = decide(with_key("gold"));
  EXPECT_LE(decider().next_deadline(), now.mono + 250ms);
  pass(249ms);
  EXPECT_EQ(decider().next_woken(now), std::nullopt);
  pass(1ms);
  EXPECT_EQ(resume(with_key("gold"), waiting).verdict, Verdict::allow);
  EXPECT_EQ(passing(10, with_key("gold")), 2);
  EXPECT_EQ(event("plan_lookup_failed"), 1);
}

TEST_F(Plans, EntryServesWhileItIsRefreshedEarlyAndWhileTheStoreIsDown) {
  load_with_store();
  EXPECT_EQ(served(with_key("gold")), Verdict::allow);
  pass(4s);
  EXPECT_EQ(passing(10, with_key("gold")), 10);
  std::array<PlanLookup, 2> lookups;
  ASSERT_EQ(policy->plan_lookups().take(lookups), 1);
  policy->plan_lookups().fail(lookups[0]);
  pass(1min);
  pass(1min);
  EXPECT_EQ(passing(10, with_key("gold")), 10);
}

TEST_F(Plans, LoweredPlanServesTheNextRequestAfterTheCacheTime) {
  load_with_store();
  for (int sent = 0; sent < 4; ++sent) EXPECT_EQ(served(with_key("gold")), Verdict::allow);
  stored["gold"] = "free";
  pass(16s);
  EXPECT_EQ(served(with_key("gold")), Verdict::refuse);
}

TEST_F(Plans, AreNotReadAgainWhileTheStoreVouchesThatNoneHasChanged) {
  load_with_store();
  const base::Instant start = now.mono;
  EXPECT_EQ(served(with_key("gold")), Verdict::allow);
  for (int second = 0; second < 20; ++second) {
    pass(1s);
    policy->plan_lookups().unchanged(start, now.mono);
    EXPECT_TRUE(passes(with_key("gold")));
  }
  EXPECT_EQ(serve(), 0);
  pass(1s);
  policy->plan_lookups().unchanged(now.mono - 1ms, now.mono);  // There was a change before that.
  EXPECT_EQ(decide(with_key("gold")).verdict, Verdict::wait);
}

TEST_F(Plans, SpentKeyPassesWithinTheCacheTimeOfAnUpgrade) {
  stored["k"] = "free";
  load_with_store();
  for (int sent = 0; sent < 3; ++sent) EXPECT_EQ(served(with_key("k")), Verdict::allow);
  EXPECT_EQ(served(with_key("k")), Verdict::refuse);
  stored["k"] = "paid";
  pass(5s);
  EXPECT_EQ(served(with_key("k")), Verdict::allow);
}

TEST_F(Plans, MissesAreCachedAndBudgetedAndEvictNoCustomer) {
  load_with_store();
  EXPECT_EQ(served(with_key("gold")), Verdict::allow);
  served(with_key("nobody"));
  EXPECT_NE(decide(with_key("nobody")).verdict, Verdict::wait);
  EXPECT_EQ(serve(), 0);

  for (int key = 0; key < 10'000; ++key) {
    Scanned scanned(with_key(std::to_string(key)));
    scanned.request.may_hold = false;
    ASSERT_NE(decider().decide(scanned.request, now).verdict, Verdict::wait);
  }
  EXPECT_EQ(serve(), 2039);
  EXPECT_EQ(event("plan_lookup_over_budget"), 7961);
  EXPECT_TRUE(passes(with_key("gold")));
  EXPECT_EQ(decide({.fields = "X-Key: new", .peer = "192.0.2.2"}).verdict, Verdict::wait);
}

TEST_F(Plans, CustomersWhoAreLookedUpTogetherInAFullCacheEachGetTheirPlan) {
  load_with_store();
  for (int batch = 0; batch < 400; ++batch) {
    std::vector<std::pair<Ask, WaitId>> held;
    stored.clear();
    for (uint32_t cookie = 0; cookie < 50; ++cookie) {
      const std::string key = std::to_string(batch) + "/" + std::to_string(cookie);
      stored[key] = "paid";
      Scanned scanned(with_key(key));
      scanned.request.cookie = cookie;
      held.emplace_back(with_key(key), decider().decide(scanned.request, now).wait);
    }
    ASSERT_EQ(serve(), 50);
    for (int woken = 0; woken < 50; ++woken) {
      const auto& [ask, wait] = held.at(decider().next_woken(now).value_or(50));
      ASSERT_EQ(decider().resume(Scanned(ask).request, wait, now).verdict, Verdict::allow) << batch;
    }
    pass(10ms);
  }
}

TEST_F(Plans, KeyWhoseLookUpFailedEarnsNoBan) {
  load(file("default: free", ", ban: {after: 1, within: 1h, for: 1h}") + "redis: {}");
  const Decision waiting = decide(with_key("gold"));
  pass(300ms);
  EXPECT_EQ(resume(with_key("gold"), waiting).verdict, Verdict::allow);
  EXPECT_EQ(passing(9, with_key("gold")), 2);
  EXPECT_TRUE(policy->maintain(now).empty());

  EXPECT_EQ(served(with_key("nobody")), Verdict::refuse);
  EXPECT_EQ(policy->maintain(now).size(), 1);
}

using StoredNames = Gate;

// Worked out apart from the code, from the recipe in docs/redis.md.
TEST_F(StoredNames, AreThoseOfVersionOne) {
  const std::array<std::string, 3> cases[] = {
      {"key: ip", "192.0.2.7", "92ab7e11e314a97d45d51504dc2ad47b"},
      {"algorithm: fixed_window", "2001:db8::7", "5173c6845df0d5c95d2a21b2b9d58c28"},
      {"key: 'ip:24/48', algorithm: sliding_window", "192.0.2.7",
       "059b76f534f00f14027e1b35abd5049a"},
      {"key: 'header:X-Key', algorithm: sliding_log", "192.0.2.7",
       "3559c5df860cee35659331fa9794130f"},
      {"key: bearer, algorithm: leaky_bucket", "kkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkk",
       "fb6f05f697a5e3993a45fe8c5ea1d412"},
      {"key: [host, 'cookie:id']", "a.example,7", "0d64eb69f2ffa54d6c0cf21304aca954"},
      {"count: connections", "192.0.2.7", "15feba2db65da92175cd1af584b876f4"},
      {"count: handshakes, key: host", "a.example", "96e7412a31d9d309d36957239a441320"},
  };
  for (const auto& [fields, key, expected] : cases) {
    load("redis: {}\nrules: [{name: r, limit: 9/h, " + fields + "}]");
    std::string names;
    for (const limit::Name& name : policy->shared_names("r", key))
      names += base::to_hex(name) + " ";
    EXPECT_TRUE(has(names, expected)) << fields;
  }
}

class Exact : public Plans {
 protected:
  void SetUp() override {
    load(
        "redis: {url: 'redis://127.0.0.1', on_failure: refuse}\nrules:\n"
        "- {name: here, limit: 2/h, scope: local}\n"
        "- {name: fleet, limit: 1/h, scope: exact, key: 'header:X-Key', ban: {after: 1, within: "
        "1h, for: 1h}}");
  }

  limit::Call answer(bool admitted) {
    std::array<limit::Call, 2> calls;
    EXPECT_EQ(policy->fleet().take_exact(now, calls), 1);
    const int64_t now_us = now.since_epoch() / 1us;
    policy->fleet().answer(
        calls[0], {.now_us = now_us, .a = calls[0].terms.depth, .admitted = admitted}, now);
    return calls[0];
  }

  uint64_t left_here() { return policy->show("here", "192.0.2.1", now).remaining; }
};

TEST_F(Exact, RequestIsChargedToOtherRulesOnlyOnceTheStoreAdmitsIt) {
  const Decision waiting = decide(with_key("k"));
  EXPECT_EQ(left_here(), 2);
  EXPECT_EQ(policy->shared_names("fleet", "k"), std::vector{answer(true).name});
  EXPECT_EQ(resume(with_key("k"), waiting).verdict, Verdict::allow);
  EXPECT_EQ(left_here(), 1);
  EXPECT_EQ(policy->stats().rules[0].matched, 1);
  EXPECT_TRUE(policy->shared_names("here", "192.0.2.1").empty());
}

TEST_F(Exact, SpentKeyIsRefusedAgainWithoutWaiting) {
  const Decision waiting = decide(with_key("k"));
  answer(false);
  EXPECT_EQ(resume(with_key("k"), waiting).reply.retry_after, 3600);
  EXPECT_EQ(decide(with_key("k")).verdict, Verdict::refuse);
  EXPECT_EQ(left_here(), 2);
}

TEST_F(Exact, HeldTimeIsCountedOnceAndAddsUpAllWaitsAndTheDelay) {
  load(R"(
redis: {url: 'redis://127.0.0.1'}
plans: {limits: {paid: 50/h}}
rules:
- {name: api, match: {path: /api}, limit: plan, scope: exact, key: 'header:X-Key'}
- {name: paced, limit: 1/s, queue: 5, scope: local, algorithm: leaky_bucket})");
  using Buckets = decltype(HeldTimes::buckets);
  EXPECT_TRUE(passes());
  EXPECT_EQ(policy->stats().held.buckets, Buckets{});
  EXPECT_EQ(decide().release_at, now.mono + 1s);
  EXPECT_EQ(policy->stats().held.buckets, (Buckets{0, 0, 0, 0, 0, 1, 0, 0}));

  const Ask ask{.target = "/api", .fields = "X-Key: gold"};
  const Decision for_plan = decide(ask);
  pass(20ms);
  serve();
  const Decision for_count = resume(ask, for_plan);
  pass(30ms);
  answer(true);
  EXPECT_EQ(resume(ask, for_count).release_at, now.mono + 1950ms);
  EXPECT_EQ(policy->stats().held.buckets, (Buckets{0, 0, 0, 0, 0, 1, 1, 0}));
  EXPECT_EQ(policy->stats().held.sum, 3s);
}

TEST_F(Exact, SilentStoreFollowsOnFailureAndGetsNobodyBanned) {
  const Decision waiting = decide(with_key("k"));
  pass(250ms);
  EXPECT_EQ(resume(with_key("k"), waiting).verdict, Verdict::refuse);
  EXPECT_EQ(policy->stats().held.sum, 250ms);
  pass(100ms);
  EXPECT_FALSE(decider().blocks_anyone());
}

}  // namespace
}  // namespace headgate::policy
