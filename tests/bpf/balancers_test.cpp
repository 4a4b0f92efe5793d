#include <gtest/gtest.h>
#include <linux/bpf.h>

#include <array>

#include "headgate/bpf/xdp_filter.hpp"
#include "support/tunnels.hpp"

namespace headgate::bpf {
namespace {

class XdpBalancers : public testing::Test {
 protected:
  XdpBalancers() {
    filter.set_balancers(
        std::array{*base::parse_prefix("172.16.0.0/12"), *base::parse_prefix("fd00::/8")});
    for (const char* client : {"192.0.2.7", "2001:db8::/64", "172.16.0.1"})
      filter.ban(*base::parse_prefix(client), base::never);
  }

  [[nodiscard]] bool drops(const test::Bytes& frame) const {
    return filter.program().try_on(std::vector<uint8_t>(frame.begin(), frame.end())).verdict ==
           XDP_DROP;
  }

  static test::Bytes segment_from(const char* client) {
    return test::tcp_frame({.client = client}, net::Side::outside, {});
  }

  XdpFilter filter{net::Side::outside};
};

TEST_F(XdpBalancers, TheInnerClientIsJudgedAndNotTheBalancer) {
  for (const test::Path& balancer : {test::Path{.client = "172.16.0.1", .vlans = {5}},
                                     test::Path{.client = "fd00::1", .extension = true}}) {
    for (const auto& [client, banned] : {std::pair{"192.0.2.7", true},
                                         {"2001:db8::7", true},
                                         {"192.0.2.8", false},
                                         {"2001:db8:1::7", false}}) {
      for (const test::Wrapped& wrapped : test::in_every_tunnel(segment_from(client), balancer)) {
        EXPECT_EQ(drops(wrapped.frame), banned && wrapped.by_balancers)
            << wrapped.name << " of " << client << " from " << balancer.client;
      }
    }
  }
}

TEST_F(XdpBalancers, AnyoneElsesTunnelIsNotBelieved) {
  const test::Bytes banned = segment_from("192.0.2.7");
  for (const test::Wrapped& wrapped : test::in_every_tunnel(banned, {.client = "198.51.100.1"}))
    EXPECT_FALSE(drops(wrapped.frame)) << wrapped.name;
  const test::Bytes honest = segment_from("192.0.2.8");
  EXPECT_TRUE(drops(test::in_every_tunnel(honest, {.client = "192.0.2.7"}).front().frame));
}

TEST_F(XdpBalancers, AClientBehindNat64IsItsIpv4Address) {
  const auto from = [](uint32_t client) {
    return segment_from("2001:db8:1::1")
        .replace(22, 16, test::be32(0x0064ff9b) + test::Bytes(8, 0) + test::be32(client));
  };
  EXPECT_TRUE(drops(from(0xc0000207)));
  EXPECT_FALSE(drops(from(0xc0000208)));
}

}  // namespace
}  // namespace headgate::bpf
