// Costs, reservations and requests in flight.

#include <vector>

#include "gate.hpp"

namespace headgate::policy {
namespace {

class Charging : public Gate {
 protected:
  void respond(const Decision& decision, uint16_t status, const std::string& fields = "") {
    ASSERT_TRUE(decision.has_ticket);
    decider().on_response(decision.ticket, status, "HTTP/1.1 200 OK\r\n" + fields + "\r\n", now);
    decider().on_end(decision.ticket, now);
  }

  std::vector<Decision> admitted(int count, const Ask& ask = {}) {
    std::vector<Decision> decisions;
    for (int sent = 0; sent < count; ++sent) {
      if (const Decision decision = decide(ask); decision.verdict == Verdict::allow)
        decisions.push_back(decision);
    }
    return decisions;
  }

  uint64_t remaining() { return policy->show("r", "192.0.2.1", now).remaining; }
};

TEST_F(Charging, TheFirstCostThatMatchesIsDrawnFromTheOneBudget) {
  load(R"(
rules:
- name: r
  limit: 100/day
  cost: 2
  costs:
  - {match: {path: /reports/small}, cost: 3}
  - {match: [{path: /reports/*}, {method: PUT}], cost: 10})");
  for (const auto& [ask, left] : {std::pair{Ask{"/reports/big"}, 90},
                                  {{"/reports/small"}, 87},
                                  {{"/"}, 85},
                                  {{.method = "PUT"}, 75}}) {
    EXPECT_TRUE(passes(ask));
    EXPECT_EQ(remaining(), left);
  }
}

TEST_F(Charging, ARequestDearerThanABucketNeedsItFullAndLeavesADebt) {
  load("rules: [{name: r, limit: [5/s, 25/month], costs: [{match: {path: /r}, cost: 10}]}]");
  EXPECT_TRUE(passes());
  EXPECT_FALSE(passes({"/r"}));
  pass(200ms);
  EXPECT_TRUE(passes({"/r"}));
  pass(1100ms);
  EXPECT_FALSE(passes());
  pass(900ms);
  EXPECT_TRUE(passes({"/r"}));
  pass(1min);
  EXPECT_EQ(remaining(), 4);
}

TEST_F(Charging, TheResponsesCostIsSettledOnEveryLimitIntoDebtIfNeedBe) {
  load("rules: [{name: r, limit: [100/100s, 500/month], cost: 10, cost_header: X-Tokens}]");
  EXPECT_EQ(decider().cost_headers().front(), "x-tokens");
  for (const auto& [fields, left] : {std::pair{"x-tokens:  3 \r\n", 97},
                                     {"X-Tokens: 0\r\n", 97},
                                     {"A: 1\r\nX-TOKENS: 47\r\nX-Tokens: 47\r\n", 50}}) {
    respond(decide(), 200, fields);
    EXPECT_EQ(remaining(), left) << fields;
  }
  respond(decide(), 200, "X-Tokens: 400\r\n");
  EXPECT_EQ(decide().reply.retry_after, 360);
  pass(1h);
  EXPECT_EQ(remaining(), 50);
}

TEST_F(Charging, AMissingOrAbsurdCostKeepsTheChargeAndIsCounted) {
  load("rules: [{name: r, limit: 100/day, cost: 2, cost_header: X-Tokens}]");
  for (const std::string value :
       {"-1", "1.5", "7x", "", "1000000001", "99999999999999999999", "1, 1", "1\r\nX-Tokens: 5"})
    respond(decide(), 200, "X-Tokens: " + value + "\r\n");
  respond(decide(), 200, "X-Tokens-Left: 9\r\nMy-X-Tokens: 9\r\n");
  EXPECT_EQ(remaining(), 100 - 9 * 2);
  EXPECT_EQ(event("cost_header_invalid"), 8);
  EXPECT_EQ(event("cost_header_missing"), 1);
}

TEST_F(Charging, ParallelGuessesCannotBeatAReservingRule) {
  load("rules: [{name: r, limit: 5/15min, charge_on_status: 401, reserve: true}]");
  const std::vector<Decision> guesses = admitted(40);
  ASSERT_EQ(guesses.size(), 5);
  respond(guesses[0], 200);
  respond(guesses[1], 302);
  respond(guesses[2], 401);
  decider().on_end(guesses[3].ticket, now);  // A client that hangs up may have guessed too.
  respond(guesses[4], 401);
  EXPECT_EQ(admitted(40).size(), 2);
}

TEST_F(Charging, ARefundDoesNotReachIntoTheNextWindow) {
  load(
      "rules: [{name: r, limit: 2/min, algorithm: fixed_window, charge_on_status: 401, reserve: "
      "true}]");
  const Decision slow = decide();
  pass(1min);
  EXPECT_EQ(admitted(3).size(), 2);
  respond(slow, 200);
  EXPECT_FALSE(passes());
}

TEST_F(Charging, RequestsInFlightAreReleasedByTheirEndAndNotTheirHead) {
  load("rules: [{name: r, count: in_flight, key: 'header:X-Key', limit: 2}]");
  const std::vector<Decision> running = admitted(5, with_key("a"));
  ASSERT_EQ(running.size(), 2);
  EXPECT_TRUE(passes(with_key("b")));
  decider().on_response(running[0].ticket, 200, {}, now);
  pass(1h);
  const Decision refused = decide(with_key("a"));
  EXPECT_TRUE(refused.verdict == Verdict::refuse && !refused.has_ticket && refused.rule == "r");
  EXPECT_TRUE(has(text_of(refused.reply), "Retry-After: 1\r\n"));
  reload(
      "rules: [{name: new, limit: 99/s}, {name: r, count: in_flight, key: 'header:X-Key', limit: "
      "2}]");
  for (const Decision& decision : running) decider().on_end(decision.ticket, now);
  EXPECT_EQ(admitted(5, with_key("a")).size(), 2);
}

TEST_F(Charging, ARequestThatAnotherRuleRefusesIsNotInFlight) {
  load("rules: [{name: r, count: in_flight, limit: 2}, {name: rate, limit: 1/s}]");
  EXPECT_EQ(admitted(9).size(), 1);
  pass(1s);
  EXPECT_EQ(admitted(9).size(), 1);
  pass(1s);
  EXPECT_EQ(decide().rule, "r");
}

TEST_F(Charging, AWorkerThatMissedAReloadSettlesAnothersTicket) {
  policy = std::make_unique<Policy>(small_config("rules: []"), Policy::Options{.workers = 2});
  reload("rules: [{name: r, count: in_flight, limit: 1}]");
  const Decision first = decide();
  EXPECT_FALSE(passes());
  policy->decider(1).on_end(first.ticket, now);
  EXPECT_TRUE(passes());
}

TEST_F(Charging, RepeatedKeysCannotCrowdARuleOutOfTheTicket) {
  std::string rules = "rules:\n";
  for (const char name : {'a', 'b', 'c', 'd'})
    rules += std::string("- {count: in_flight, limit: 1, key: 'query:k', name: ") + name + "}\n";
  load(rules);
  const Decision crowded = decide({"/?k=1&k=2"});
  EXPECT_EQ(crowded.verdict, Verdict::refuse);
  EXPECT_EQ(crowded.reply.kind, Reply::Kind::bad_request);
  EXPECT_EQ(admitted(2, {"/?k=1"}).size(), 1);
}

TEST_F(Charging, AKeySentTwiceIsChargedToBothValuesOrOnceToTheAddress) {
  load("rules: [{name: r, limit: 2/h, key: 'query:key'}]");
  EXPECT_TRUE(passes({"/?key=junk1&key=k1"}));
  EXPECT_TRUE(passes({"/?key=junk2&key=k1"}));
  EXPECT_FALSE(passes({"/?key=junk3&key=k1"}));
  EXPECT_EQ(passing(3, {"/?key=junk3"}), 2);
  load(
      "plans: {limits: {free: 2/h}, default: free}\nrules: [{name: r, limit: plan, key: "
      "'query:key'}]");
  EXPECT_EQ(passing(3, {"/?key=a&key=b"}), 2);
}

TEST_F(Charging, ARefusalForWantOfRoomToHoldEarnsNoBan) {
  load(
      "rules: [{name: r, algorithm: leaky_bucket, limit: 5/s, ban: {after: 1, within: 1h, for: "
      "1h}}]");
  EXPECT_TRUE(passes());
  Scanned cannot_hold({});
  cannot_hold.request.may_hold = false;
  EXPECT_EQ(decider().decide(cannot_hold.request, now).verdict, Verdict::refuse);
  pass(0s);
  EXPECT_EQ(policy->stats().bans, 0);
  EXPECT_EQ(decide().release_at, now.mono + 200ms);
}

}  // namespace
}  // namespace headgate::policy
