#include <vector>

#include "gate.hpp"

namespace headgate::policy {
namespace {

using Verdicts = Gate;

TEST_F(Verdicts, RetryAfterIsRoundedUpAndTheRetryPasses) {
  for (const auto& [elapsed, seconds] : {std::pair{3700ms, 1U}, {2800ms, 2U}, {1000ms, 3U}}) {
    load("rules: [{name: r, limit: 1/4s}]");
    EXPECT_TRUE(passes());
    pass(elapsed);
    EXPECT_EQ(decide().reply.retry_after, seconds);
    pass(1s * (seconds - 1));
    EXPECT_FALSE(passes());
    pass(1s);
    EXPECT_TRUE(passes());
  }
}

TEST_F(Verdicts, RetryAfterAndQuotaComeFromTheLongestWait) {
  load("rules: [{name: a, limit: 2/10s}, {name: b, limit: 2/min}, {name: c, limit: 2/s}]");
  EXPECT_EQ(passing(2), 2);
  const std::string text = text_of(decide().reply);
  EXPECT_TRUE(has(text, "Retry-After: 30\r\n"));
  for (const RuleStats& rule : policy->stats().rules) EXPECT_EQ(rule.refused, 1) << rule.name;
  pass(30s);
  EXPECT_TRUE(passes());
}

TEST_F(Verdicts, RefusalsDrainNoOtherQuota) {
  const std::string site = "{name: site, limit: 10/h, key: all}";
  const std::string user = "{name: user, limit: 2/h, key: 'header:X-Key'}";
  const std::array orders{site + "," + user, user + "," + site};
  for (const std::string& rules : orders) {
    load("rules: [" + rules + "]");
    EXPECT_EQ(passing(8, with_key("u")), 2);
    int others = 0;
    for (int other = 0; other < 12; ++other) others += passing(1, with_key(std::to_string(other)));
    EXPECT_EQ(others, 8);
  }
}

TEST_F(Verdicts, MoreRulesThanPreparedHoldsAreAllEnforced) {
  std::string rules = "rules:\n";
  for (int limit = 40; limit > 2; --limit) {
    rules += "- {name: r" + std::to_string(limit) + ", limit: " + std::to_string(limit) + "/h}\n";
  }
  load(rules);
  EXPECT_EQ(passing(10), 3);
  EXPECT_EQ(policy->show("r40", "192.0.2.1", now).remaining, 37);
}

TEST_F(Verdicts, CostIsChargedAndExemptClientsAreNot) {
  load("exempt: 203.0.113.0/24\nrules: [{name: r, limit: 10/h, cost: 3}]");
  EXPECT_EQ(passing(5), 3);
  EXPECT_EQ(passing(5, {.peer = "203.0.113.9"}), 5);
  const Stats stats = policy->stats();
  EXPECT_EQ((std::array{stats.requests.seen, stats.requests.allowed, stats.requests.refused,
                        stats.rules[0].matched}),
            (std::array<uint64_t, 4>{10, 8, 2, 5}));
}

TEST_F(Verdicts, DryRunCountsAndChangesNothing) {
  load(R"(
response: {on_allowed: true}
rules:
- {name: trial, limit: 2/h, dry_run: true, ban: {after: 1, within: 1min, for: 1min}}
- {name: slow, limit: 1/s, algorithm: leaky_bucket, queue: 9, dry_run: true}
- {name: real, limit: 4/h})");
  EXPECT_TRUE(has(quota_lines(decide().reply), "RateLimit-Limit: 4\r\n"));
  EXPECT_EQ(passing(5), 3);
  pass(1s);
  const Stats stats = policy->stats();
  EXPECT_EQ((std::array{stats.rules[0].refused, stats.rules[1].delayed, stats.requests.refused,
                        stats.bans}),
            (std::array<uint64_t, 4>{4, 3, 2, 0}));
}

TEST_F(Verdicts, LeakyBucketDelaysUntilItsQueueIsFull) {
  load("rules: [{name: r, algorithm: leaky_bucket, limit: 5/s, queue: 2}]");
  EXPECT_TRUE(passes());
  Scanned cannot_hold({});
  cannot_hold.request.may_hold = false;
  EXPECT_EQ(decider().decide(cannot_hold.request, now).verdict, Verdict::refuse);
  for (const auto delay : {200ms, 400ms}) {
    const Decision decision = decide();
    EXPECT_EQ(decision.verdict, Verdict::delay);
    EXPECT_EQ(decision.release_at, now.mono + delay);
  }
  EXPECT_EQ(decide().verdict, Verdict::refuse);
  EXPECT_EQ(policy->stats().requests.delayed, 2);
}

TEST_F(Verdicts, OnlyListedStatusesAreChargedEvenAcrossAReload) {
  load("rules: [{name: r, limit: 3/h, charge_on_status: [401, 403]}]");
  for (const uint16_t status : {200, 200, 401, 200, 302, 403}) {
    const Decision decision = decide();
    ASSERT_TRUE(decision.has_ticket);
    decider().on_response(decision.ticket, status, {}, now);
  }
  const Decision last = decide();
  ASSERT_TRUE(last.has_ticket);
  reload("rules: [{name: new, limit: 9/s}, {name: r, limit: 3/h, charge_on_status: 401}]");
  decider().on_response(last.ticket, 401, {}, now);
  EXPECT_FALSE(passes());
}

TEST_F(Verdicts, OpenConnectionsAreCountedUntilTheyClose) {
  load("rules: [{name: r, count: open_connections, limit: 2}]");
  const Decision first = decide_bare(Request::Kind::connection);
  ASSERT_TRUE(first.has_ticket);
  EXPECT_EQ(decide_bare(Request::Kind::connection).verdict, Verdict::allow);
  pass(1h);
  EXPECT_EQ(decide_bare(Request::Kind::connection).action, config::Action::drop);
  decider().on_end(first.ticket, now);
  pass(20ms);
  EXPECT_EQ(decide_bare(Request::Kind::connection).verdict, Verdict::allow);
  EXPECT_EQ(decide_bare(Request::Kind::connection).verdict, Verdict::refuse);
}

TEST_F(Verdicts, RuleThatFindsNoRoomInATicketLeaksNothing) {
  std::string rules = "rules:\n";
  for (size_t rule = 0; rule <= config::max_deferred_rules; ++rule)
    rules += "- {count: open_connections, limit: 1, name: r" + std::to_string(rule) + "}\n";
  load(rules);
  for (int round = 0; round < 3; ++round) {
    const Decision decision = decide_bare(Request::Kind::connection);
    ASSERT_EQ(decision.verdict, Verdict::allow);
    decider().on_end(decision.ticket, now);
  }
  EXPECT_EQ(event("ticket_full"), 3);
}

TEST_F(Verdicts, DryRunsTakeNoEnforcedRulesPlaceInATicket) {
  std::string rules = "rules:\n";
  for (size_t rule = 0; rule < config::max_deferred_rules; ++rule)
    rules += "- {count: open_connections, limit: 9, dry_run: true, name: r" + std::to_string(rule) +
             "}\n";
  load(rules + "- {count: open_connections, limit: 1, name: e}");
  EXPECT_EQ(decide_bare(Request::Kind::connection).verdict, Verdict::allow);
  EXPECT_EQ(decide_bare(Request::Kind::connection).verdict, Verdict::refuse);
}

TEST_F(Verdicts, PacketsAndBytesMeetOnlyTheirOwnRules) {
  load(
      "rules: [{name: p, count: packets, limit: 3/h}, {name: b, count: bytes, limit: 2000/h}, "
      "{name: r, limit: 1/h}]");
  std::vector<bool> passed;
  for (const uint32_t bytes : {1500, 600, 400, 50, 40}) {
    passed.push_back(decide_bare(Request::Kind::packet, "192.0.2.1", bytes).verdict ==
                     Verdict::allow);
  }
  EXPECT_EQ(passed, (std::vector{true, false, true, true, false}));
  EXPECT_TRUE(passes());
}

TEST_F(Verdicts, ProxysOwnConnectionsAreNotLimitedByItsAddress) {
  load(
      "trusted_proxies: 10.0.0.1\nrules: [{name: each, count: connections, limit: 1/h}, {name: "
      "total, count: connections, key: all, limit: 3/h}]");
  for (int opened = 0; opened < 3; ++opened) {
    EXPECT_EQ(decide_bare(Request::Kind::connection, "10.0.0.1").verdict, Verdict::allow);
  }
  EXPECT_EQ(decide_bare(Request::Kind::connection, "10.0.0.1").verdict, Verdict::refuse);
}

TEST_F(Verdicts, PortsAreUsedOnlyForWhatRulesCount) {
  const auto use = [&](uint16_t port) {
    const PortUse u = decider().port_use(port);
    return std::array<bool, 4>{u.http, u.handshakes, u.connections, u.packets};
  };
  load("rules: [{name: r, limit: 1/s}]");
  EXPECT_EQ(use(80), (std::array{true, false, false, false}));
  EXPECT_EQ(use(443), (std::array<bool, 4>{}));
  reload(
      "rules: [{name: h, count: handshakes, limit: 1/s}, {name: p, count: packets, limit: 1/s}, "
      "{name: c, count: connections, limit: 1/s, match: {port: 22}}]");
  EXPECT_EQ(use(443), (std::array{false, true, false, true}));
  EXPECT_EQ(use(22), (std::array{false, false, true, true}));
  EXPECT_EQ(use(0), (std::array{false, false, false, true}));
}

}  // namespace
}  // namespace headgate::policy
