// The same generated requests, to a policy that takes its shortcuts and to one that does not.

#include <deque>
#include <random>

#include "gate.hpp"

namespace headgate::policy {
namespace {

const std::string mixed_rules = R"(
trusted_proxies: 10.0.0.0/8
deny: 192.0.2.9
plans: {limits: {free: 300/s, paid: [900/s, 2000/min]}, default: free, keys: {k1: paid}}
rules:
  - {name: client, limit: 4000/s}
  - {name: trial, match: {path: /a*}, limit: 200/s, dry_run: true}
  - {name: key, match: {path: /a/*}, except: {path: /a/free}, key: "header:X-Key", limit: 400/s}
  - {name: plan, match: {host: b.example}, key: "header:X-Key", limit: plan}
  - {name: window, match: {route: GET /w}, key: "header:X_Key", limit: 90/s, algorithm: sliding_window}
  - {name: logins, match: {path: /a/login}, charge_on_status: 401, reserve: true, limit: 50/s}
  - {name: paced, match: {path: /p}, limit: 300/s, algorithm: leaky_bucket}
  - {name: dear, match: {path: /d}, key: "header:X-Key", cost: 7, limit: 900/s, missing_key: refuse}
)";

Ask any_ask(std::mt19937& random) {
  const auto one_of = [&](std::initializer_list<const char*> texts) {
    return texts.begin()[random() % texts.size()];
  };
  return {
      .target = one_of({"/", "/a/1", "/a/2", "/a/free", "/a/login", "/w", "/p", "/d", "//a/%31"}),
      .fields = one_of({"", "X-Key: k1", "X-Key: k1", "x-key:k2 ", "X-Key: k2",
                        "X-Key:", "X-Key: k1\r\nX-Key: k2", "X_Key: k1", "X-Kez: k3\r\nX-Key: k1",
                        "X-Forwarded-For: 192.0.2.1\r\nX-Key: k2", "X-Forwarded-For: 192.0.2.9"}),
      .peer = one_of({"192.0.2.1", "192.0.2.2", "2001:db8::1", "10.0.0.1"}),
      .host = one_of({"a.example", "a.example", "b.example"})};
}

std::vector<Decision> decide_burst(Policy& policy, std::span<const Request> burst, base::Now now) {
  Decider& decider = policy.decider(0);
  decider.refresh(now);
  std::vector<Prepared> prepared(burst.size());
  std::vector<Decision> decisions(burst.size());
  decider.prepare(burst, prepared.data());
  for (size_t at = 0; at < burst.size(); ++at)
    decider.decide(burst[at], prepared[at], now, decisions[at]);
  return decisions;
}

TEST(Shortcuts, ChangeNoDecisionAndNoCount) {
  Policy quick(small_config(mixed_rules), {});
  Policy plain(small_config(mixed_rules), {.takes_shortcuts = false});
  std::mt19937 random(1);
  base::Now now{base::Instant(1000s), 1'700'000'000s};
  // So many that most are not sampled, which would rule a shortcut out.
  for (int round = 0; round < 3000; ++round) {
    now.mono += 1us * (random() % 3000);
    std::deque<Scanned> texts;
    std::vector<Request> burst;
    while (burst.size() < 16) burst.push_back(texts.emplace_back(any_ask(random)).request);
    const std::vector<Decision> got = decide_burst(quick, burst, now);
    const std::vector<Decision> wanted = decide_burst(plain, burst, now);
    for (size_t at = 0; at < burst.size(); ++at) {
      const auto told = [](const Decision& decision) {
        return std::tuple(decision.verdict, decision.rule, decision.has_ticket,
                          decision.reply.retry_after);
      };
      ASSERT_EQ(told(got[at]), told(wanted[at])) << round << ": " << texts[at].text;
    }
  }
  const Stats got = quick.stats();
  const Stats wanted = plain.stats();
  EXPECT_EQ(got.requests.allowed, wanted.requests.allowed);
  for (size_t rule = 0; rule < wanted.rules.size(); ++rule) {
    EXPECT_EQ(got.rules[rule].matched, wanted.rules[rule].matched);
    EXPECT_EQ(got.rules[rule].refused, wanted.rules[rule].refused);
  }
  EXPECT_GT(std::min(wanted.requests.allowed, wanted.requests.refused), 5000);
}

}  // namespace
}  // namespace headgate::policy
