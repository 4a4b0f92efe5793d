// Rules that count by a token's claims.

#include <chrono>
#include <string>
#include <thread>

#include "gate.hpp"
#include "headgate/base/error.hpp"
#include "jwt/signing.hpp"

namespace headgate::policy {
namespace {

std::string bearer_of(const std::string& claims, const std::string& secret = "secret") {
  return "Authorization: Bearer " + jwt::signing::token('{' + claims + '}', secret);
}

Ask as_tenant(const std::string& name, const std::string& secret = "secret") {
  return {.fields = bearer_of(R"("tenant":")" + name + '"', secret)};
}

const std::string by_tenant =
    "jwt: {secret: secret}\nrules: [{name: r, key: 'jwt:tenant', missing_key: refuse, limit: 1/h";

class Tokens : public Gate {
 protected:
  /// Brings the request back each time that it is woken.
  Decision finish(const Ask& ask, Decision decision) {
    const auto deadline = std::chrono::steady_clock::now() + 60s;
    while (decision.verdict == Verdict::wait && std::chrono::steady_clock::now() < deadline) {
      if (decider().next_woken(now)) {
        decision = decider().resume(Scanned(ask).request, decision.wait, now);
      }
      std::this_thread::sleep_for(100us);
    }
    return decision;
  }

  int status(const Ask& ask) {
    policy->start_verifier();
    const Decision decision = finish(ask, decide(ask));
    if (decision.verdict == Verdict::allow) return 200;
    return decision.reply.kind == Reply::Kind::missing_key ? 401 : 429;
  }
};

TEST_F(Tokens, OnlyANewTokenWaitsAndItIsChargedOnce) {
  load(by_tenant + "}, {name: site, limit: 2/h}]");
  const Decision first = decide(as_tenant("ann"));
  ASSERT_EQ(first.verdict, Verdict::wait);
  EXPECT_EQ(policy->stats().requests.seen, 0);
  policy->start_verifier();
  EXPECT_EQ(finish(as_tenant("ann"), first).verdict, Verdict::allow);
  EXPECT_EQ(decide(as_tenant("ann")).verdict, Verdict::refuse);
  EXPECT_EQ(status(as_tenant("bob", "guess")), 401);
  EXPECT_EQ(status(as_tenant("bob")), 200);
  EXPECT_EQ(event("token_verified"), 2);
  EXPECT_EQ(event("token_rejected"), 1);
}

TEST_F(Tokens, ARequestThatCannotWaitOrWaitsTooLongHasNoKey) {
  load(by_tenant + "}]");
  Scanned unheld(as_tenant("ann"));
  unheld.request.may_hold = false;
  EXPECT_EQ(decider().decide(unheld.request, now).reply.kind, Reply::Kind::missing_key);

  const Decision waiting = decide(as_tenant("bob"));
  EXPECT_LE(decider().next_deadline(), now.mono + 1s);
  pass(1s);
  EXPECT_EQ(finish(as_tenant("bob"), waiting).reply.kind, Reply::Kind::missing_key);
  EXPECT_FALSE(decider().waiting());
}

TEST_F(Tokens, OneThatCouldNotBeCheckedIsNotSkipped) {
  load(
      "jwt: {secret: secret}\nrules: [{name: r, key: 'jwt:tenant', missing_key: skip, limit: "
      "1/h}]");
  int passed = 0;
  for (int number = 0; number < 2100; ++number) {  // More than one client may have in the queue.
    Scanned unheld({.fields = "Authorization: Bearer a.b." + std::to_string(number)});
    unheld.request.may_hold = false;
    passed += decider().decide(unheld.request, now).verdict == Verdict::allow ? 1 : 0;
  }
  EXPECT_GT(event("token_over_budget"), 0);
  EXPECT_EQ(passed, 1);
  EXPECT_EQ(passing(3), 3);
}

TEST_F(Tokens, ADryRunHoldsNoRequestAndBlamesNoneForANewToken) {
  load(by_tenant + ", dry_run: true}]");
  EXPECT_TRUE(passes(as_tenant("ann")));
  EXPECT_EQ(policy->stats().rules[0].refused, 0);
}

TEST_F(Tokens, TwoTokensInOneRequestAreBothCharged) {
  load(by_tenant + "}]");
  EXPECT_EQ(status({.fields = as_tenant("ann").fields + "\r\n" + as_tenant("bob").fields}), 200);
  EXPECT_EQ(status(as_tenant("ann")), 429);
  EXPECT_EQ(status(as_tenant("bob")), 429);
}

TEST_F(Tokens, AClaimedPlanIsWaitedForUnderAnyKey) {
  load(R"(jwt: {secret: secret, from: 'header:X-Token'}
plans: {from: 'jwt:tier', default: free, limits: {free: 1/h, paid: 2/h}}
rules: [{name: r, key: 'header:X-Key', limit: plan}])");
  const Ask paid{.fields = "X-Key: k\r\nX-Token: " + jwt::signing::token(R"({"tier":"paid"})")};
  EXPECT_EQ((std::array{status(paid), status(paid), status(paid)}), (std::array{200, 200, 429}));
}

TEST_F(Tokens, AReloadKeepsThemUnlessTheSectionChanges) {
  load(by_tenant + "}]");
  EXPECT_EQ(status(as_tenant("ann")), 200);
  reload(by_tenant + "}, {name: more, limit: 9/s}]");
  EXPECT_EQ(decide(as_tenant("ann")).verdict, Verdict::refuse);

  const Decision waiting = decide(as_tenant("bob", "other"));
  reload("jwt: {secret: other}" + by_tenant.substr(by_tenant.find('\n')) + "}]");
  EXPECT_EQ(finish(as_tenant("bob", "other"), waiting).verdict, Verdict::allow);
  EXPECT_EQ(status(as_tenant("ann")), 401);
  EXPECT_EQ(status(as_tenant("ann", "other")), 429);

  const Decision last = decide(as_tenant("cy", "other"));
  reload("rules: [{name: r, limit: 1/h}]");
  EXPECT_EQ(finish(as_tenant("cy", "other"), last).verdict, Verdict::allow);
}

TEST_F(Tokens, AClaimNeedsTheSectionAndTheSectionItsFile) {
  const auto message = [&](const std::string& yaml) {
    return message_of<base::BadInput>([&] { load(yaml); });
  };
  EXPECT_TRUE(has(message("rules: [{name: r, key: 'jwt:sub', limit: 1/h}]"),
                  "rule \"r\": jwt:sub is read only from verified tokens"));
  EXPECT_TRUE(has(message("jwt: {keys: /no/such.json}\nrules: [{name: r, limit: 1/h}]"),
                  "jwt.keys: /no/such.json: No such file"));
}

}  // namespace
}  // namespace headgate::policy
