#include <vector>

#include "gate.hpp"
#include "headgate/base/error.hpp"
#include "policy/prefix_table.hpp"

namespace headgate::policy {
namespace {

class Bans : public Gate {
 protected:
  void SetUp() override { load(file); }
  Block block(std::string_view source) { return decider().block(address(source), now); }

  const std::string file =
      "trusted_proxies: 10.0.0.1\nexempt: 203.0.113.0/24\n"
      "rules: [{name: r, limit: 1/day, action: drop, ban: {after: 3, within: 1min, for: 10min}}]\n";
};

TEST_F(Bans, FollowEnoughRefusalsWithinTheSpanAndEnd) {
  const Ask ask{.peer = "2001:db8::1"};
  EXPECT_EQ(passing(2, ask), 1);
  for (const auto gap : {50s, 50s, 5s}) {
    pass(gap);
    EXPECT_FALSE(decider().blocks_anyone());
    EXPECT_FALSE(passes(ask));
  }
  const std::vector<Ban> earned = policy->maintain(now);
  ASSERT_EQ(earned.size(), 1);
  EXPECT_EQ(base::to_string(earned[0].prefix) + " " + earned[0].rule, "2001:db8::/64 r");
  pass(10min - 1ms);
  EXPECT_EQ(block("2001:db8::ffff"), Block::banned);
  EXPECT_EQ(block("2001:db8:0:1::1"), Block::none);
  pass(1ms);
  EXPECT_FALSE(decider().blocks_anyone());
}

TEST_F(Bans, AreNotEarnedByUnprovenSourcesOrByProxies) {
  Scanned forged({});
  forged.request.proven = false;
  for (int sent = 0; sent < 10; ++sent) decider().decide(forged.request, now);
  EXPECT_EQ(passing(10, {.peer = "10.0.0.1"}), 1);
  pass(1s);
  EXPECT_TRUE(policy->access().bans(now).empty());
}

TEST_F(Bans, BlockedClientBehindAProxyGetsTheReply) {
  reload(file + "deny: 198.51.100.7");
  const Ask banned{"/", "X-Forwarded-For: 192.0.2.7", "10.0.0.1"};
  passing(4, banned);
  pass(1min);
  EXPECT_EQ(block("10.0.0.1"), Block::none);
  EXPECT_EQ(decide(banned).reply.retry_after, 540);
  for (const Ask& ask : {banned, Ask{"/", "X-Forwarded-For: 198.51.100.7", "10.0.0.1"}}) {
    const Decision decision = decide(ask);
    EXPECT_EQ(decision.verdict, Verdict::refuse);
    EXPECT_EQ(decision.action, config::Action::reply);
  }
}

TEST_F(Bans, SpareExemptAddressesAndProxiesButDenyDoesNot) {
  policy->access().ban(prefix("0.0.0.0/0"), std::nullopt, now);
  reload(file + "deny: 203.0.113.7");
  EXPECT_EQ((std::array{block("192.0.2.1"), block("203.0.113.1"), block("10.0.0.1"),
                        block("203.0.113.7"), block("::1")}),
            (std::array{Block::banned, Block::none, Block::none, Block::denied, Block::none}));
  EXPECT_TRUE(
      has(message_of<base::BadInput>([&] { policy->access().ban(prefix("10.0.0.1"), 1h, now); }),
          "trusted_proxies"));
  EXPECT_TRUE(policy->access().unban(prefix("0.0.0.0/0"), now));
  EXPECT_FALSE(policy->access().unban(prefix("0.0.0.0/0"), now));
  EXPECT_EQ(block("192.0.2.1"), Block::none);
}

TEST_F(Bans, MirrorGetsEverythingFirstAndThenOnlyChanges) {
  policy->access().ban(prefix("192.0.2.0/24"), 1min, now);
  BlockChanges changes = policy->access().take_changes();
  EXPECT_TRUE(changes.start_over && changes.lists_changed);
  EXPECT_EQ(changes.spared.size(), 2);
  EXPECT_EQ(changes.bans.size(), 1);

  policy->access().ban(prefix("2001:db8::1"), std::nullopt, now);
  pass(1min);
  changes = policy->access().take_changes();
  EXPECT_FALSE(changes.start_over || changes.lists_changed);
  ASSERT_EQ(changes.bans.size(), 2);
  EXPECT_TRUE(changes.bans[0].prefix == prefix("2001:db8::/64") && !changes.bans[0].removed);
  EXPECT_TRUE(changes.bans[1].prefix == prefix("192.0.2.0/24") && changes.bans[1].removed);

  reload(file + "deny: 198.51.100.7");
  EXPECT_EQ(policy->access().take_changes().deny.size(), 1);
}

TEST(PrefixTable, HoldsAMillionAndLosesNoneToRemovals) {
  PrefixTable table(base::Hasher(1));
  const auto nth = [](uint32_t n) { return base::Prefix{base::Address::v4(n)}; };
  const auto end_of = [](uint32_t n) { return base::Instant(base::Duration(n)); };
  for (uint32_t n = 0; n < max_bans; ++n) table.set(nth(n), end_of(n));
  EXPECT_EQ(table.size(), max_bans);
  for (uint32_t n = 0; n < 200'000; n += 2) table.erase(nth(n));
  for (uint32_t n = 0; n < 200'000; ++n) {
    ASSERT_EQ(table.covered_until(nth(n).address), n % 2 == 0 ? base::Instant::min() : end_of(n));
  }
}

}  // namespace
}  // namespace headgate::policy
