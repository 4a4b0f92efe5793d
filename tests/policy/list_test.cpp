// Lists of limits, and what the headers say of them.

#include <deque>
#include <random>
#include <vector>

#include "gate.hpp"

namespace headgate::policy {
namespace {

using Lists = Gate;

TEST_F(Lists, EveryEntryMustAdmitAndARefusalChargesNone) {
  for (const std::string list : {"[2/s, 5/h]", "[5/h, 2/s]"}) {
    load("rules: [{name: r, limit: " + list + "}]");
    std::vector<int> passed;
    for (int second = 0; second < 4; ++second, pass(1s)) passed.push_back(passing(20));
    EXPECT_EQ(passed, (std::vector{2, 2, 1, 0})) << list;
    EXPECT_EQ(policy->stats().rules[0].matched, 80);
    EXPECT_EQ(policy->stats().rules[0].refused, 75);
  }
}

TEST_F(Lists, AMonthEndsAtMidnightUtcOnItsLastDay) {
  load("rules: [{name: r, limit: 2/month}]");
  EXPECT_EQ(passing(3), 2);
  const auto to_december = 16 * 24h + 1h + 46min + 40s;
  EXPECT_EQ(decide().reply.retry_after, to_december / 1s);
  pass(to_december - 1s);
  EXPECT_FALSE(passes());
  pass(1s);
  EXPECT_EQ(passing(3), 2);
}

TEST_F(Lists, HeadersDescribeTheLimitNearestExhaustionAndListAll) {
  load(
      "response: {on_allowed: true, headers: ratelimit}\nrules: [{name: r, limit: [3/s, "
      "4/month]}]");
  const std::string policy_line = "RateLimit-Policy: 3;w=1, 4;w=2592000\r\n";
  EXPECT_EQ(quota_lines(decide().reply),
            "RateLimit-Limit: 3\r\nRateLimit-Remaining: 2\r\nRateLimit-Reset: 1\r\n" + policy_line);
  passing(1);
  pass(1s);
  EXPECT_EQ(
      quota_lines(decide().reply),
      "RateLimit-Limit: 4\r\nRateLimit-Remaining: 1\r\nRateLimit-Reset: 1388799\r\n" + policy_line);
  passing(1);
  EXPECT_TRUE(has(text_of(decide().reply), "RateLimit-Limit: 4\r\nRateLimit-Remaining: 0\r\n"));
}

TEST_F(Lists, StructuredHeadersNameEachEntryByItsPeriod) {
  load(
      "response: {on_allowed: true, headers: draft-10}\nrules: [{name: r, limit: [9/s, 4/15min]}]");
  EXPECT_EQ(quota_lines(decide().reply),
            "RateLimit-Policy: \"r/s\";q=9;w=1, \"r/15min\";q=4;w=900\r\n"
            "RateLimit: \"r/15min\";r=3;t=225\r\n");
}

TEST_F(Lists, TheLongestHeadersFitWithTheLongestBody) {
  std::string list;
  for (int entry = 1; entry <= 7; ++entry)
    list += "100000000000001/267839" + std::to_string(entry) + "s,";
  const std::string origin = "https://" + std::string(248, 'o');
  load("response: {headers: [ratelimit, x-ratelimit, draft-10], cors: '" + origin +
       "', content_type: " + std::string(256, 't') + ", body: " + std::string(8191, 'b') +
       "e}\nrules: [{name: " + std::string(64, 'n') + ", limit: [" + list + "1/31d]}]");
  EXPECT_TRUE(passes());
  EXPECT_TRUE(text_of(decide({.fields = "Origin: " + origin}).reply).ends_with("bbe"));
}

TEST_F(Lists, AddingAnEntryKeepsTheCounts) {
  const std::pair<std::string, std::string> changes[] = {{"5/day", "[100/s, 5/day]"},
                                                         {"5/h", "[5/h, 100/day]"},
                                                         {"5/month", "[100/s, 5/month]"},
                                                         {"[100/s, 5/h]", "[9/day, 5/h, 100/s]"}};
  for (const auto& [before, after] : changes) {
    load("rules: [{name: r, limit: " + before + "}]");
    EXPECT_EQ(passing(3), 3);
    reload("rules: [{name: r, limit: " + after + "}]");
    EXPECT_EQ(passing(9), 2) << before << " to " << after;
  }
}

TEST_F(Lists, MovingToAPlanWithTheSamePeriodKeepsItsCount) {
  const auto file = [](const std::string& plan) {
    return "plans: {limits: {free: 4/month, paid: [100/s, 10/month]}, keys: {k: " + plan +
           "}}\nrules: [{name: r, limit: plan, key: 'header:X-Key'}]";
  };
  load(file("free"));
  EXPECT_EQ(passing(9, with_key("k")), 4);
  reload(file("paid"));
  EXPECT_EQ(passing(9, with_key("k")), 6);
  const std::vector<PlanStats> plans = policy->stats().rules[0].plans;
  ASSERT_EQ(plans.size(), 2);
  EXPECT_EQ((std::array{plans[0].matched, plans[0].refused, plans[1].matched, plans[1].refused}),
            (std::array<uint64_t, 4>{9, 5, 9, 3}));
}

/// A fixed window, counted the plain way.
struct PlainWindow {
  int64_t period_s, limit, start = 0, used = 0;
  int64_t& used_at(int64_t unix_s) {
    if (std::exchange(start, unix_s / period_s) != unix_s / period_s) used = 0;
    return used;
  }
};

TEST_F(Lists, BurstsOfMixedRequestsAreDecidedAsAPlainModelDoes) {
  load(R"(
rules:
- {name: site, key: all, limit: [40/s, 900/min], algorithm: fixed_window}
- name: user
  key: header:X-Key
  limit: [12/s, 60/10s, 250/min]
  algorithm: fixed_window
  costs: [{match: {path: /dear}, cost: 5}])");
  std::vector<PlainWindow> site{{1, 40}, {60, 900}};
  std::vector<std::vector<PlainWindow>> users(5, {{1, 12}, {10, 60}, {60, 250}});
  std::mt19937 random(1);
  std::array<int, 2> verdicts{};
  for (int round = 0; round < 400; ++round, pass(1ms * (random() % 400))) {
    std::deque<Scanned> scanned;
    std::vector<Request> burst;
    std::vector<bool> expected;
    const int64_t second = now.since_epoch() / 1s;
    for (size_t left = 1 + random() % 16; left > 0; --left) {
      const size_t user = random() % users.size();
      const int64_t cost = random() % 4 == 0 ? 5 : 1;
      burst.push_back(
          scanned.emplace_back(Ask{cost == 5 ? "/dear" : "/", "X-Key: " + std::to_string(user)})
              .request);
      bool fits = true;
      for (PlainWindow& window : site) fits &= window.used_at(second) + 1 <= window.limit;
      for (PlainWindow& window : users[user]) fits &= window.used_at(second) + cost <= window.limit;
      for (PlainWindow& window : site) window.used += fits ? 1 : 0;
      for (PlainWindow& window : users[user]) window.used += fits ? cost : 0;
      expected.push_back(fits);
    }
    std::vector<Prepared> prepared(burst.size());
    decider().prepare(burst, prepared.data());
    for (size_t at = 0; at < burst.size(); ++at) {
      Decision decision;
      decider().decide(burst[at], prepared[at], now, decision);
      ASSERT_EQ(decision.verdict == Verdict::allow, expected[at]) << "round " << round;
      ++verdicts[expected[at] ? 1 : 0];
    }
  }
  EXPECT_GT(std::min(verdicts[0], verdicts[1]), 500);
}

}  // namespace
}  // namespace headgate::policy
