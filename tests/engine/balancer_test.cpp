#include "support/tunnels.hpp"
#include "wire.hpp"

namespace headgate::test {
namespace {

const Bytes behind_balancers =
    "inspect: {balancers: [172.16.0.0/12, 'fd00::/64']}\n" + Bytes(one_a_minute);

class Balanced : public Wire {
 protected:
  /// A new connection's SYN and request, in the n-th kind of tunnel.
  void visit(const Path& inner, const Path& outer, size_t n) {
    for (const Side side : {Side::inside, Side::outside}) bridge->sent(side).clear();
    for (const Segment& segment : {Segment{.flags = syn}, Segment{1, 1, ack, get()}}) {
      bridge->receive(Side::outside, {wrapped(inner, outer, n, segment)});
    }
    bridge->wait(1s);
  }

  static Bytes wrapped(const Path& inner, const Path& outer, size_t n, const Segment& segment) {
    return in_every_tunnel(tcp_frame(inner, Side::outside, segment), outer).at(n).frame;
  }
};

TEST_F(Balanced, InnerClientGetsThe429AndItsBackendAWrappedReset) {
  for (const char* balancer : {"172.16.0.1", "fd00::1"}) {
    for (const char* client : {"192.0.2.7", "2001:db8::7"}) {
      for (size_t n = 0; n < 6; ++n) {
        SCOPED_TRACE(Bytes(balancer) + " " + client + " " + std::to_string(n));
        const Path outer{.client = balancer, .vlans = {5}};
        load(behind_balancers);
        visit({.client = client, .client_port = 1}, outer, n);
        EXPECT_EQ(bridge->sent(Side::inside).back(),
                  wrapped({.client = client, .client_port = 1}, outer, n, {1, 1, ack, get()}));
        visit({.client = "198.51.100.1"}, outer, n);
        EXPECT_EQ(requests().allowed, 2);

        visit({.client = client}, outer, n);
        const auto reply = read_frame({.client = client, .vlans = {5}}, Side::inside,
                                      bridge->sent(Side::outside).at(0));
        EXPECT_TRUE(reply && reply->data.starts_with("HTTP/1.1 429"));
        // The reset's own IP header may differ from the test's, but nothing before or after it.
        const Bytes expected = wrapped({.client = client}, outer, n, {1, 0, rst, {}, 0});
        const Bytes reset = bridge->sent(Side::inside).back();
        const size_t envelope = expected.size() - (Path{.client = client}.v6() ? 60 : 40);
        EXPECT_EQ(reset.substr(0, envelope), expected.substr(0, envelope));
        EXPECT_EQ(reset.substr(expected.size() - 20), expected.substr(expected.size() - 20));
      }
    }
  }
}

TEST_F(Balanced, OtherTunnelsAndOtherSendersCrossUnreadAndAreCounted) {
  load(behind_balancers);
  const Bytes request = tcp_frame({}, Side::outside, {1, 1, ack, get()});
  uint64_t unread = 0;
  for (const char* sender : {"172.16.0.1", "203.0.113.9"}) {
    for (const Wrapped& tunnel : in_every_tunnel(request, {.client = sender})) {
      if (tunnel.by_balancers && sender[0] == '1') continue;
      inject(Side::outside, tunnel.frame);
      EXPECT_EQ(std::exchange(strays, {}), std::vector{tunnel.frame}) << tunnel.name;
      EXPECT_EQ(count(Uninspected::encapsulated), ++unread) << tunnel.name;
    }
  }
  EXPECT_EQ(requests().seen, 0);
}

TEST_F(Balanced, DenyAppliesToTheInnerClientAndNotToTheBalancer) {
  load("deny: [192.0.2.7, 172.16.0.1]\n" + behind_balancers);
  visit({}, {.client = "172.16.0.1"}, 0);
  visit({.client = "192.0.2.8"}, {.client = "172.16.0.1"}, 0);
  EXPECT_EQ(count(Drop::denied), 2);
  EXPECT_EQ(requests().allowed, 1);
}

TEST_F(Balanced, RequestInOuterFragmentsIsDropped) {
  load(behind_balancers);
  const Bytes inner = tcp_frame({}, Side::outside, {1, 1, ack, get()}).substr(14);
  for (const size_t size : {8, 24, 48}) {
    inject(Side::outside,
           ip_frame({.client = "172.16.0.1"}, Side::outside, 4, inner.substr(0, size), 0x2000));
  }
  EXPECT_EQ(count(Drop::fragment), 3);
}

}  // namespace
}  // namespace headgate::test
