#include "headgate/policy/access_list.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "headgate/base/error.hpp"
#include "policy/deny_set.hpp"

namespace headgate::policy {
namespace {

using namespace std::chrono_literals;

class AccessLists : public testing::Test {
 protected:
  static base::Prefix net(std::string_view text) { return *base::parse_prefix(text); }

  Block block(AccessList& list, std::string_view source) const {
    list.expire(now.mono);
    list.reader(0).refresh();
    if (!list.reader(0).blocks_anyone()) return Block::none;
    return list.reader(0).block(net(source).address, now.mono).block;
  }

  /// Everything global that a host holds, as another would receive it.
  std::vector<AccessEntry> news_from(AccessList& list) const {
    std::vector<AccessEntry> entries;
    list.reshare();
    list.take_unshared(1000, true, entries);
    for (AccessEntry& entry : entries) {
      std::string bytes;
      append_encoded(bytes, entry, now.unix_offset);
      entry = decode_access_entry(bytes, now.unix_offset).value();
    }
    return entries;
  }
  void tell(AccessList& from, AccessList& to) const {
    to.merge_from_fleet(news_from(from), now.mono);
  }

  base::Now now{base::Instant(1000s), 1'700'000'000s};
  const config::Config settings{.trusted_proxies = {net("10.0.0.1")}, .redis = config::Redis{}};
  const config::Rule rule{.name = "r", .ban = config::Ban{1, 1min, 10min, true}};
  const base::Prefix client = net("192.0.2.7");
  AccessList here{settings, base::Hasher(1), 1};
  AccessList there{settings, base::Hasher(2), 1};
};

TEST_F(AccessLists, OnlyGlobalEntriesReachTheFleet) {
  here.ban(net("192.0.2.1"), 1h, now);
  here.ban(net("192.0.2.2"), 1h, now, Reach::everywhere);
  here.strike(client.address, now, 0, rule);
  tell(here, there);
  EXPECT_EQ(block(there, "192.0.2.1"), Block::none);
  EXPECT_EQ(block(there, "192.0.2.2"), Block::banned);
  EXPECT_EQ(there.bans(now).back().rule, "r");
  EXPECT_EQ(there.bans(now).back().until, now.mono + 10min);
}

TEST_F(AccessLists, ALiftedBanDoesNotComeBackFromAHostThatMissedIt) {
  here.ban(client, std::nullopt, now, Reach::everywhere);
  tell(here, there);
  const std::vector<AccessEntry> stale = news_from(here);
  now.mono -= 1s;  // The other host's clock is behind.
  EXPECT_EQ(there.unban(client, now), Reach::everywhere);
  now.mono += 29 * 24h;
  there.expire(now.mono);
  there.merge_from_fleet(stale, now.mono);
  EXPECT_EQ(block(there, "192.0.2.7"), Block::none);
  tell(there, here);
  EXPECT_EQ(block(here, "192.0.2.7"), Block::none);
  now.mono += 2 * 24h;
  there.expire(now.mono);
  EXPECT_TRUE(news_from(there).empty());
}

TEST_F(AccessLists, AShortenedBanDoesNotComeBackEither) {
  here.ban(client, 1h, now, Reach::everywhere);
  const std::vector<AccessEntry> stale = news_from(here);
  here.ban(client, 1min, now, Reach::everywhere);
  now.mono += 2min;
  here.expire(now.mono);
  here.merge_from_fleet(stale, now.mono);
  EXPECT_EQ(block(here, "192.0.2.7"), Block::none);
}

TEST_F(AccessLists, UnbanLiftsABanThatHasNotArrivedYet) {
  here.ban(client, 1h, now, Reach::everywhere);
  now.mono += 1ms;
  EXPECT_EQ(there.unban(client, now), std::nullopt);
  tell(there, here);
  EXPECT_EQ(block(here, "192.0.2.7"), Block::none);
}

TEST_F(AccessLists, ARuleDoesNotShortenAnOperatorsBan) {
  here.ban(client, std::nullopt, now, Reach::everywhere);
  now.mono += 1s;
  ASSERT_TRUE(there.strike(client.address, now, 0, rule));
  tell(there, here);
  now.mono += 1h;
  EXPECT_EQ(block(here, "192.0.2.7"), Block::banned);
}

TEST_F(AccessLists, AnExemptionSuspendsBansAndStrikesUntilItEnds) {
  here.ban(client, 1h, now);
  here.exempt(net("192.0.2.0/24"), 1min, now);
  EXPECT_EQ(block(here, "192.0.2.7"), Block::none);
  EXPECT_TRUE(here.reader(0).is_exempt(net("64:ff9b::c000:207").address, now.mono));
  EXPECT_FALSE(here.strike(net("192.0.2.8").address, now, 0, rule));
  now.mono += 1min;
  EXPECT_EQ(block(here, "192.0.2.7"), Block::banned);
  EXPECT_FALSE(here.reader(0).exempts_anyone());
}

TEST_F(AccessLists, EverywhereNeedsRedis) {
  here.configure({});
  EXPECT_THROW(here.ban(client, 1h, now, Reach::everywhere), base::Failure);
  EXPECT_EQ(here.strike(client.address, now, 0, rule).value().reach, Reach::this_host);
}

TEST_F(AccessLists, ABlocklistSparesTrustedProxiesAndOutlastsAReload) {
  here.set_blocklist({net("10.0.0.0/8"), net("2001:db8::/32")});
  EXPECT_EQ(block(here, "10.0.0.1"), Block::none);
  for (const char* source : {"10.0.0.0", "10.0.0.2", "10.255.255.255", "2001:db8::1"}) {
    EXPECT_EQ(block(here, source), Block::denied) << source;
  }
  here.configure({});
  EXPECT_EQ(block(here, "10.0.0.1"), Block::denied);
}

TEST(DenySet, AgreesWithAPlainSearch) {
  std::mt19937 random(7);
  const auto any_address = [&] {
    const uint32_t value = random() & 0x8003'80c1;
    return random() % 2 == 0 ? base::Address::v4(value) : base::Address{value, value};
  };
  const auto some_prefixes = [&] {
    std::vector<base::Prefix> prefixes(random() % 12);
    for (base::Prefix& prefix : prefixes) {
      const base::Address address = any_address();
      const auto bits = static_cast<uint8_t>(128 - random() % (address.is_v4() ? 33 : 129));
      prefix = {address.masked(bits), bits};
    }
    return prefixes;
  };
  for (int round = 0; round < 60; ++round) {
    const auto listed = some_prefixes();
    const auto holes = some_prefixes();
    const DenySet set(disjoint(subtract(disjoint(listed), disjoint(holes))));
    for (int probe = 0; probe < 200; ++probe) {
      const base::Address address = any_address();
      const auto holds = [&](const base::Prefix& prefix) { return prefix.contains(address); };
      ASSERT_EQ(set.contains(address),
                std::ranges::any_of(listed, holds) && std::ranges::none_of(holes, holds))
          << round << ' ' << base::to_string(address);
    }
  }
}

}  // namespace
}  // namespace headgate::policy
