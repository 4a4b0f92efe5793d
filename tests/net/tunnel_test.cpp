#include "headgate/net/tunnel.hpp"

#include <gtest/gtest.h>

#include <vector>

#include "support/tunnels.hpp"

namespace headgate::net {
namespace {

/// In a buffer of the frame's very size, so that a sanitizer sees any read past it.
std::optional<Tunnel> tunnel_in(const test::Bytes& frame) {
  std::vector<uint8_t> bytes(frame.begin(), frame.end());
  const auto size = static_cast<uint32_t>(bytes.size());
  Packet packet{};
  parse({bytes.data(), nullptr, size, size}, packet);
  return find_tunnel(packet);
}

test::Bytes request_from(const char* client) {
  return test::tcp_frame({.client = client}, Side::outside, {.data = "GET /"});
}

TEST(Tunnels, EachKindGivesUpItsContent) {
  for (const char* client : {"192.0.2.7", "2001:db8::7"}) {
    for (const test::Path& outer : {test::Path{.client = "172.16.0.1", .vlans = {5}},
                                    test::Path{.client = "fd00::1", .extension = true}}) {
      const test::Bytes inner = request_from(client);
      for (const test::Wrapped& wrapped : test::in_every_tunnel(inner, outer)) {
        SCOPED_TRACE(wrapped.name + " of " + client + " from " + outer.client);
        const std::optional<Tunnel> tunnel = tunnel_in(wrapped.frame);
        ASSERT_TRUE(tunnel);
        EXPECT_EQ(tunnel->kind, wrapped.kind);
        EXPECT_EQ(tunnel->is_balancers_kind(), wrapped.by_balancers);
        EXPECT_EQ(wrapped.frame.substr(tunnel->at),
                  inner.substr(tunnel->content == Tunnel::Content::ethernet ? 0 : ethernet_bytes));
      }
    }
  }
}

TEST(Tunnels, ContentNeverLiesPastAFrameThatIsCutShort) {
  for (const test::Wrapped& wrapped : test::in_every_tunnel(request_from("192.0.2.7"), {})) {
    for (size_t size = 1; size < wrapped.frame.size(); ++size) {
      const std::optional<Tunnel> tunnel = tunnel_in(wrapped.frame.substr(0, size));
      if (!tunnel || tunnel->content == Tunnel::Content::unreadable) continue;
      EXPECT_LE(tunnel->at + ipv4_bytes, size) << wrapped.name;
    }
  }
}

TEST(Tunnels, OrdinaryTrafficIsNone) {
  const test::Bytes ip = request_from("192.0.2.7").substr(ethernet_bytes);
  EXPECT_FALSE(tunnel_in(request_from("192.0.2.7")));
  EXPECT_FALSE(tunnel_in(test::udp_frame({}, Side::outside, ip + "more")));
  EXPECT_FALSE(tunnel_in(test::ip_frame({}, Side::outside, 1, ip)));
}

TEST(Tunnels, OnlyTheFirstFragmentShowsTheContent) {
  const test::Bytes ip = request_from("192.0.2.7").substr(ethernet_bytes);
  EXPECT_EQ(tunnel_in(test::ip_frame({}, Side::outside, 4, ip, 0x2000))->content,
            Tunnel::Content::ipv4);
  EXPECT_EQ(tunnel_in(test::ip_frame({}, Side::outside, 4, ip, 3))->content,
            Tunnel::Content::unreadable);
}

}  // namespace
}  // namespace headgate::net
