#include "wire.hpp"

namespace headgate::test {
namespace {

/// A ClientHello of about 1,800 bytes whose server name comes last, in two records.
Bytes client_hello(const Bytes& name) {
  const auto sized = [](const Bytes& bytes) { return be16(bytes.size()) + bytes; };
  const Bytes extensions =
      be16(21) + sized(Bytes(1700, '\0')) + be16(0) + sized(sized('\0' + sized(name)));
  const Bytes body =
      be16(0x0303) + Bytes(33, '\0') + sized(be16(0x1301)) + be16(0x0100) + sized(extensions);
  const Bytes message = be16(0x0100) + sized(body);
  return "\x16\x03\x01" + sized(message.substr(0, 900)) + "\x16\x03\x01" +
         sized(message.substr(900));
}

TEST_F(Wire, HandshakeLimitFindsTheNameInALaterSegment) {
  load("rules: [{name: r, count: handshakes, match: {host: a.example}, limit: 2/min}]");
  const auto crosses = [&](const Bytes& name) {
    Talk& talk = connect({.path = {.server_port = 443}});
    const Bytes hello = client_hello(name);
    talk.send(hello.substr(0, 1400));
    talk.resend(talk.send(hello.substr(1400)));
    EXPECT_NE(talk.server.got_reset, talk.server.received == hello);
    return talk.server.received == hello;
  };
  EXPECT_TRUE(crosses("a.example"));
  EXPECT_TRUE(crosses("A.Example"));
  EXPECT_FALSE(crosses("a.example"));
  EXPECT_TRUE(crosses("b.example"));
}

TEST_F(Wire, OtherBytesOnATlsPortCrossAndAreCounted) {
  load("rules: [{name: r, count: handshakes, limit: 1/min}]");
  EXPECT_EQ(connect({.path = {.server_port = 443}}).exchange(), 200);
  EXPECT_EQ(count(Uninspected::not_tls), 1);
}

TEST_F(Wire, RetransmittedSynIsChargedOnceAndARefusedOneStaysRefused) {
  load("rules: [{name: r, count: connections, limit: 2/s}]");
  std::vector<size_t> arrived;
  for (int i = 0; i < 3; ++i) {
    Talk& talk = prepare({.path = {.server_port = 5432}});
    const Segment opening = talk.send({}, syn);
    if (i == 2) wait(1s);
    talk.resend(opening);
    arrived.push_back(talk.server.log.size());
  }
  EXPECT_EQ(arrived, (std::vector<size_t>{2, 2, 0}));
}

TEST_F(Wire, RefusedConnectionCanBeReset) {
  load("rules: [{name: r, count: connections, limit: 1/min, action: reset}]");
  connect();
  const Talk& talk = connect();
  EXPECT_EQ(talk.client.log.at(0).flags, rst | ack);
  EXPECT_EQ(talk.client.log.at(0).ack, talk.client.next_sent);
}

TEST_F(Wire, OpenConnectionGivesItsPlaceBackHoweverItEnds) {
  load(
      "tables: {idle: 1min}\nrules: [{name: r, count: open_connections, limit: 1, action: reset}]");
  const auto opens = [&]() -> Talk& {
    Talk& talk = connect({.path = {.server_port = 22}});
    EXPECT_FALSE(talk.server.log.empty());
    EXPECT_TRUE(connect().server.log.empty());
    return talk;
  };
  Talk& closed = opens();
  closed.send("bye", fin | ack);
  closed.respond({}, fin | ack);
  opens().send({}, rst);
  opens().respond({}, rst);
  opens();
  wait(2min);
  prepare().send({}, syn);
  wait(11s);
  opens();
}

TEST_F(Wire, UdpFlowIsOneConnection) {
  load("rules: [{name: r, count: connections, limit: 1/h}]");
  const Path quic{.server_port = 443};
  const Path second{.client_port = 2, .server_port = 443};
  const Path lookup{.client_port = 53, .server_port = 50000};
  inject(Side::inside, udp_frame(lookup, Side::inside, "query"));
  for (const Path& path : {quic, quic, second, lookup}) {
    inject(Side::outside, udp_frame(path, Side::outside, "x"));
  }
  EXPECT_EQ(strays.size(), 4);
  EXPECT_EQ(count(Drop::connection_limit), 1);
}

TEST_F(Wire, PacketsAndBytesArePolicedOnAnyPort) {
  load(
      "rules: [{name: p, count: packets, match: {port: 443}, limit: 3/min},"
      "{name: b, count: bytes, match: {port: 53}, limit: 300/min}]");
  for (int i = 0; i < 5; ++i) {
    for (const uint16_t port : {443, 53, 123}) {
      inject(Side::outside, udp_frame({.server_port = port}, Side::outside, Bytes(122, 'x')));
    }
  }
  EXPECT_EQ(strays.size(), 3 + 2 + 5);
  EXPECT_EQ(count(Drop::packet_limit), 5);
}

TEST_F(Wire, DeniedAndBannedSourcesAreDropped) {
  load(
      "deny: 198.51.100.0/24\n"
      "rules: [{name: r, limit: 1/h, ban: {after: 2, within: 1min, for: 10min}}]");
  EXPECT_TRUE(connect({.path = {.client = "198.51.100.9"}}).server.log.empty());
  EXPECT_EQ(count(Drop::denied), 1);

  for (const int status : {200, 429, 429}) EXPECT_EQ(connect().exchange(), status);
  wait(100ms);
  EXPECT_TRUE(connect().server.log.empty());
  EXPECT_EQ(count(Drop::banned), 1);
  wait(10min);
  EXPECT_FALSE(connect().server.log.empty());
}

TEST_F(Wire, NeighbourDiscoveryCrossesFromADeniedNetworkOnTheLink) {
  load("deny: 2001:db8::/64");
  const Path path{.client = "2001:db8::1"};
  Bytes advertisement = ip_frame(path, Side::outside, 58, be32(136U << 24) + Bytes(20, '\0'));
  inject(Side::outside, advertisement);
  EXPECT_EQ(count(Drop::denied), 1);
  advertisement[14 + 7] = '\xff';
  inject(Side::outside, advertisement);
  EXPECT_EQ(strays, std::vector{advertisement});
}

TEST_F(Wire, BarePacketsGetNobodyBanned) {
  load("rules: [{name: r, limit: 1/h, ban: {after: 2, within: 1min, for: 10min}}]");
  for (int i = 0; i < 9; ++i) {
    connect({.one_way = true, .unseen = true}).send(get());
    connect({.one_way = true}).send(get());
  }
  wait(100ms);
  EXPECT_EQ(requests().refused, 17);
  EXPECT_FALSE(connect().server.log.empty());
}

}  // namespace
}  // namespace headgate::test
