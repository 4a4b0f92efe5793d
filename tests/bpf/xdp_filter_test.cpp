#include "headgate/bpf/xdp_filter.hpp"

#include <gtest/gtest.h>
#include <linux/bpf.h>
#include <linux/pkt_cls.h>

#include "frames.hpp"
#include "headgate/bpf/hooks.hpp"

namespace headgate::bpf {
namespace {

using namespace std::chrono_literals;

base::Prefix prefix(const char* text) { return *base::parse_prefix(text); }

class OutsideFilter : public testing::Test {
 protected:
  bool drops(const std::vector<uint8_t>& frame) const {
    return filter.program().try_on(frame).verdict == XDP_DROP;
  }
  bool drops(const char* source, std::initializer_list<uint16_t> tags = {}) const {
    return drops(frame_from(*base::parse_address(source), tags));
  }
  void lists(const std::vector<base::Prefix>& denied, const std::vector<base::Prefix>& spared) {
    filter.set_lists(denied, spared);
  }
  void ban(const char* text, base::Duration length = 1h) {
    ASSERT_TRUE(filter.ban(prefix(text), base::read_clocks().mono + length));
  }

  XdpFilter filter{net::Side::outside};
};

TEST_F(OutsideFilter, FramesGoToTheBypassWithoutASocketWhateverTheLease) {
  const auto frame = frame_from(base::Address::v4(1));
  EXPECT_EQ(filter.program().try_on(frame).verdict, XDP_PASS);
  filter.lease_until(base::never);
  EXPECT_EQ(filter.program().try_on(frame).verdict, XDP_PASS);
}

TEST_F(OutsideFilter, ABanCoversItsPrefixAndNoNeighbour) {
  const struct {
    const char* banned;
    const char* within;
    const char* beside;
  } cases[] = {
      {"192.0.2.7", "192.0.2.7", "192.0.2.6"},
      {"10.1.0.0/17", "10.1.127.255", "10.1.128.0"},
      {"2001:db8::/64", "2001:db8::ffff:2", "2001:db8:0:1::1"},
      {"2001:db8:a::/48", "2001:db8:a:ffff::1", "2001:db8:b::1"},
      {"2001:db8::8/126", "2001:db8::b", "2001:db8::c"},
      {"::/0", "2001:db8::1", "192.0.2.7"},
      {"::/64", "::1", "192.0.2.7"},
      {"0.0.0.0/0", "192.0.2.7", "2001:db8::1"},
  };
  for (const auto& [banned, within, beside] : cases) {
    SCOPED_TRACE(banned);
    ban(banned);
    EXPECT_TRUE(drops(within));
    EXPECT_FALSE(drops(beside));
    filter.unban(prefix(banned));
    EXPECT_FALSE(drops(within));
  }
}

TEST_F(OutsideFilter, ABanEndsWithoutHelpFromTheProcess) {
  ban("192.0.2.7", -1s);
  ban("10.0.0.0/8", -1s);
  EXPECT_FALSE(drops("192.0.2.7"));
  EXPECT_FALSE(drops("10.0.0.1"));
}

TEST_F(OutsideFilter, ASparedSourceEscapesBansButNotDeny) {
  lists({prefix("10.0.0.9")}, {prefix("10.0.0.0/24"), prefix("2001:db8::1")});
  ban("10.0.0.0/8");
  ban("2001:db8::/64");
  EXPECT_FALSE(drops("10.0.0.8"));
  EXPECT_FALSE(drops("2001:db8::1"));
  EXPECT_TRUE(drops("10.0.0.9"));
  EXPECT_TRUE(drops("10.0.1.8"));
  EXPECT_TRUE(drops("2001:db8::2"));
  EXPECT_EQ(filter.drops().denied, 1);
  EXPECT_EQ(filter.drops().banned, 2);
}

TEST_F(OutsideFilter, NewListsReplaceTheOld) {
  lists({prefix("10.0.0.1"), prefix("10.0.0.2")}, {prefix("10.0.0.4")});
  ban("10.0.0.4");
  lists({prefix("10.0.0.2"), prefix("10.0.0.3")}, {});
  EXPECT_FALSE(drops("10.0.0.1"));
  for (const char* source : {"10.0.0.2", "10.0.0.3", "10.0.0.4"}) EXPECT_TRUE(drops(source));
}

TEST_F(OutsideFilter, NeighbourDiscoveryPassesOnlyFromTheLinkItself) {
  ban("2001:db8::/64");
  auto frame = frame_from(*base::parse_address("2001:db8::1"), {});
  frame.resize(14 + 40);
  frame.push_back(136);
  frame[14 + 6] = 58;
  for (const uint8_t hop_limit : {255, 254}) {
    frame[14 + 7] = hop_limit;
    EXPECT_EQ(drops(frame), hop_limit != 255);
  }
}

TEST_F(OutsideFilter, SeesThroughVlanTags) {
  lists({prefix("192.0.2.7"), prefix("2001:db8::7")}, {});
  for (const char* source : {"192.0.2.7", "2001:db8::7"}) {
    EXPECT_TRUE(drops(source, {0x8100}));
    EXPECT_TRUE(drops(source, {0x88a8, 0x8100}));
  }
  EXPECT_FALSE(drops("192.0.2.8", {0x88a8, 0x8100}));
}

TEST_F(OutsideFilter, WhatHasNoWholeIpHeaderPasses) {
  lists({prefix("0.0.0.0/0"), prefix("::/0")}, {});
  for (const char* source : {"192.0.2.7", "2001:db8::7"}) {
    auto frame = frame_from(*base::parse_address(source), {0x8100});
    auto other_type = frame;
    other_type[17] = 0x06;
    EXPECT_FALSE(drops(other_type));
    for (frame.pop_back(); frame.size() >= 14; frame.pop_back()) EXPECT_FALSE(drops(frame));
  }
}

TEST_F(OutsideFilter, HoldsAMillionBansAndForgetsThem) {
  uint32_t placed = 0;
  for (uint32_t i = 0; i < 1'000'000; ++i) {
    placed += filter.ban({base::Address::v4(0x0a00'0000 + i)}, base::never) ? 1 : 0;
  }
  ban("172.16.0.0/12");
  EXPECT_EQ(placed, 1'000'000);
  const auto sources = {"10.0.0.0", "10.7.7.7", "10.15.66.63", "172.16.0.1"};
  for (const char* source : sources) EXPECT_TRUE(drops(source)) << source;
  EXPECT_FALSE(drops("10.15.66.64"));
  filter.forget_bans();
  for (const char* source : sources) EXPECT_FALSE(drops(source)) << source;
}

TEST(InsideFilter, DropsNothing) {
  XdpFilter filter(net::Side::inside);
  ASSERT_TRUE(filter.ban(prefix("0.0.0.0/0"), base::never));
  EXPECT_EQ(filter.program().try_on(frame_from(base::Address::v4(1))).verdict, XDP_PASS);
}

TEST(Bypass, RedirectsOrBlocks) {
  const auto frame = frame_from(base::Address::v4(1));
  EXPECT_EQ(load_bypass(1).try_on(frame).verdict, TC_ACT_REDIRECT);
  EXPECT_EQ(load_bypass(0).try_on(frame).verdict, TC_ACT_SHOT);
}

}  // namespace
}  // namespace headgate::bpf
