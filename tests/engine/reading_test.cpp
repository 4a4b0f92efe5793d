#include "wire.hpp"

namespace headgate::test {
namespace {

TEST_F(Wire, TrafficThatIsNotInspectedCrossesUnchangedAndInOrder) {
  load(one_a_minute);
  const Path web;
  const Path ssh{.server_port = 22};
  const std::vector<Bytes> frames{
      "serverclient" + be16(0x0806) + Bytes(28, 'a'),
      "serverclient" + be16(0x8809) + Bytes(110, 'l'),
      tcp_frame(web, Side::outside, {.flags = syn}),
      ip_frame(web, Side::outside, 1, "ping"),
      udp_frame(web, Side::outside, get()),
      tcp_frame(ssh, Side::outside, {.data = Bytes(9000, 'j')}),
      ip_frame(ssh, Side::outside, 6, tcp_bytes(ssh, Side::outside, {.data = "part"}), 0x2000),
      ip_frame({.client = "fe80::1", .vlans = {5, 6}}, Side::outside, 58, "solicit"),
      "runt",
  };
  for (const Side from : {Side::outside, Side::inside}) {
    bridge->receive(from, frames);
    const auto& sent = bridge->sent(net::opposite(from));
    EXPECT_EQ(std::vector(sent.begin(), sent.end()), frames);
  }
}

TEST_F(Wire, RequestsAreSeenThroughTagsAndExtensionHeaders) {
  for (const Path& path : {Path{}, Path{.vlans = {7}}, Path{.vlans = {7, 8}, .extension = true},
                           Path{.client = "2001:db8::1"},
                           Path{.client = "2001:db8::1", .vlans = {9}, .extension = true}}) {
    load(two_a_minute);
    Talk& talk = connect({.path = path});
    EXPECT_EQ(talk.exchange(), 200);
    EXPECT_EQ(talk.exchange(), 200);
    EXPECT_EQ(talk.exchange(), 429);
    EXPECT_TRUE(strays.empty());
  }
}

TEST_F(Wire, RetransmittedRequestIsChargedOnce) {
  load(two_a_minute);
  Talk& talk = connect();
  losing_toward = Side::inside;
  const Segment request = talk.send(get());
  losing_toward.reset();
  talk.resend(request);
  talk.resend(request);
  talk.send(get());
  EXPECT_EQ(talk.requests(), 2);
  EXPECT_EQ(requests().seen, 2);
}

TEST_F(Wire, RetransmissionCannotBringOtherHeadBytes) {
  load("rules: [{name: r, match: {path: /login}, limit: 1/min}]");
  Talk& talk = connect();
  losing_toward = Side::inside;
  Segment request = talk.send(get("/other"));
  losing_toward.reset();
  request.data = get("/login");
  talk.resend(request);
  talk.resend({.seq = request.seq + 5, .data = "login", .timestamps = request.timestamps});
  EXPECT_EQ(talk.server.received, "");
  EXPECT_TRUE(talk.server.islands().empty());
  EXPECT_EQ(count(Drop::altered_retransmission), 2);
}

TEST_F(Wire, HeadSentByteByByteCrossesAtOnceAndIsCountedOnce) {
  load(one_a_minute);
  Talk& talk = connect({.client_start = 0xffff'fff0});
  Bytes sent;
  for (const char byte : get()) {
    talk.send({byte});
    talk.respond();
    EXPECT_EQ(talk.server.received, sent += byte);
  }
  talk.respond(ok());
  for (const char byte : get()) talk.send({byte});
  EXPECT_EQ(talk.requests(), 1);
  EXPECT_EQ(requests().seen, 2);
  EXPECT_TRUE(talk.server.got_reset);
}

TEST_F(Wire, BytesPastAHoleWaitUntilTheyCanBeRead) {
  load(two_a_minute);
  Talk& talk = connect();
  const Segment first = talk.client.segment(get().substr(0, 10));
  talk.send(get().substr(10));
  EXPECT_TRUE(talk.server.islands().empty());
  talk.resend(first);
  EXPECT_EQ(requests().seen, 1);
}

TEST_F(Wire, BodyIsNotReadAndCrossesOutOfOrder) {
  load(two_a_minute);
  Talk& talk = connect();
  talk.send(post(3 * get().size()));
  const Segment lost = talk.client.segment(get());
  talk.send(get());
  talk.send(get());
  EXPECT_EQ(talk.server.islands().size(), 1);
  talk.resend(lost);
  talk.respond(ok());
  EXPECT_EQ(talk.exchange(), 200);
  EXPECT_EQ(requests().seen, 2);
}

TEST_F(Wire, ChunksAndTrailersAreSkipped) {
  load(two_a_minute);
  Talk& talk = connect();
  EXPECT_EQ(talk.exchange("POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n"
                          "12;x=y\r\nGET / HTTP/1.0\r\n\r\n\r\n64\r\n" +
                          Bytes(100, 'x') + "\r\n0\r\nSum: 1\r\n\r\n"),
            200);
  EXPECT_EQ(talk.exchange(), 200);
  EXPECT_EQ(talk.exchange(), 429);
}

TEST_F(Wire, LostRequestIsRetransmittedPastAHeldOne) {
  for (const auto silence : {1s, 20s}) {
    load(two_a_minute);
    Talk& talk = connect();
    losing_toward = Side::inside;
    const Segment both = talk.send(get("/", "Upgrade: x\r\n") + get());
    losing_toward.reset();
    wait(silence);
    talk.resend(both);
    EXPECT_EQ(talk.requests(), 1);
    talk.respond(ok());
    EXPECT_EQ(talk.requests(), 2);
    EXPECT_EQ(requests().seen, 2);
  }
}

TEST_F(Wire, NoRequestWaitsForAServerThatHasClosed) {
  load("rules: [{name: r, limit: 9/min}]");
  Talk& talk = connect();
  talk.send(get() + get("/", "Upgrade: x\r\n") + get(), fin | ack);
  talk.respond(ok(), fin | ack);
  EXPECT_TRUE(talk.server.got_fin);
}

TEST_F(Wire, InterimResponseIsNotTakenForTheFinalOne) {
  load(one_a_minute);
  Talk& talk = connect();
  talk.send(post(2, "Expect: 100-continue\r\n"));
  talk.respond("HTTP/1.1 100 Continue\r\n\r\n");
  talk.send("hi" + get());
  talk.send();
  EXPECT_FALSE(talk.server.got_reset);
  talk.respond(ok());
  talk.send();
  EXPECT_NE(talk.client.received.find(ok() + "HTTP/1.1 429"), Bytes::npos);
}

TEST_F(Wire, EmptyLineAfterABodyDoesNotTimeOutAsAHead) {
  load(two_a_minute);
  Talk& talk = connect();
  EXPECT_EQ(talk.exchange(post(2) + "hi\r\n"), 200);
  wait(2min);
  EXPECT_EQ(talk.exchange(), 200);
}

TEST_F(Wire, SegmentsThatTheBackendWouldIgnoreChangeNothing) {
  load(one_a_minute);
  Talk& talk = connect();
  const auto forged = [&](int32_t offset, uint8_t flags) {
    return tcp_frame(
        talk.dial.path, Side::outside,
        {talk.client.next_sent + offset, talk.client.next_wanted, flags, get(), 0xffff, {{1, 1}}});
  };
  Bytes damaged = forged(0, ack);
  damaged[damaged.size() - 9] ^= 1;
  inject(Side::outside, damaged);
  inject(Side::outside, forged(1 << 20, ack));
  inject(Side::outside, forged(0, psh));
  inject(Side::outside, forged(0, ack | urg));
  inject(Side::outside, forged(77, rst));
  inject(Side::outside, tcp_frame(talk.dial.path, Side::outside,
                                  {.seq = 1 << 30, .flags = syn | ack, .data = "x"}));
  for (const Drop reason : {Drop::bad_checksum, Drop::out_of_window, Drop::urgent_data}) {
    EXPECT_EQ(count(reason), 1) << name(reason);
  }
  wait(20s);
  EXPECT_EQ(talk.exchange(), 200);
  EXPECT_EQ(talk.exchange(), 429);
}

TEST_F(Wire, RequestInFragmentsIsDroppedAndCounted) {
  for (const Path& path : {Path{}, Path{.client = "2001:db8::1", .extension = true}}) {
    load(one_a_minute);
    const Bytes tcp = tcp_bytes(path, Side::outside, {.data = get()});
    bridge->receive(Side::outside, {ip_frame(path, Side::outside, 6, tcp.substr(0, 24), 0x2000),
                                    ip_frame(path, Side::outside, 6, "", 0x2000),
                                    ip_frame(path, Side::outside, 6, tcp.substr(8), 1)});
    EXPECT_EQ(count(Drop::fragment), 3);
    EXPECT_TRUE(bridge->sent(Side::inside).empty());
  }
}

TEST_F(Wire, FastOpenRequestIsChargedOnceAfterTheHandshake) {
  load(one_a_minute);
  Talk& talk = prepare();
  Segment opening = talk.client.segment({}, syn);
  opening.data = get();
  talk.resend(opening);
  EXPECT_EQ(talk.server.log.at(0).data, "");
  talk.respond({}, syn | ack);
  EXPECT_EQ(talk.exchange(), 200);
  EXPECT_EQ(requests().seen, 1);
}

TEST_F(Wire, BlindSegmentAfterAForgedSynChargesNothing) {
  load(one_a_minute);
  Talk& talk = prepare();
  talk.send({}, syn);
  talk.respond({}, syn | ack);
  talk.client.next_wanted += 12345;
  talk.send(get());
  EXPECT_EQ(requests().seen, 0);
  EXPECT_EQ(talk.server.received, "");
}

TEST_F(Wire, TunnelOpensOnlyWhenTheServerAgrees) {
  const Bytes upgrade = get("/", "Connection: Upgrade\r\nUpgrade: websocket\r\n");
  const Bytes connect_request = "CONNECT b.example:443 HTTP/1.1\r\nHost: b.example\r\n\r\n";
  struct Case {
    Bytes request, response;
    bool tunnel;
  };
  for (const auto& [request, response, tunnel] :
       {Case{upgrade, "HTTP/1.1 101 Switching Protocols\r\n\r\n", true}, Case{upgrade, ok(), false},
        Case{connect_request, "HTTP/1.1 200 OK\r\n\r\n", true},
        Case{connect_request, "HTTP/1.1 405 No\r\nContent-Length: 0\r\n\r\n", false}}) {
    load(one_a_minute);
    Talk& talk = connect();
    talk.send(request + get());
    EXPECT_EQ(talk.server.received, request);
    talk.respond(response);
    talk.send();
    EXPECT_EQ(talk.requests(), tunnel ? 2 : 1);
    EXPECT_EQ(requests().refused, tunnel ? 0 : 1);
    EXPECT_EQ(count(Uninspected::tunnel), tunnel ? 1 : 0);
  }
}

TEST_F(Wire, OpaqueTrafficIsPassedOrResetAsConfigured) {
  for (const Bytes mode : {"pass", "reset"}) {
    load("inspect: {opaque: " + mode + "}\n" + Bytes(two_a_minute));
    Talk& h2c = connect();
    h2c.send(Bytes("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4", 28));
    Talk& tunnel = connect();
    tunnel.exchange(get("/", "Upgrade: x\r\n"), "HTTP/1.1 101 OK\r\n\r\n");
    for (const Talk* talk : {&h2c, &tunnel}) {
      EXPECT_EQ(talk->client.got_reset, mode == "reset");
      EXPECT_EQ(talk->server.got_reset, mode == "reset");
    }
    EXPECT_EQ(count(Uninspected::h2c), 1);
  }
}

TEST_F(Wire, OlderConnectionIsPickedUpAtItsNextRequest) {
  load(one_a_minute);
  Talk& talk = connect({.unseen = true});
  for (const Bytes piece :
       {"the rest of an upload", "NOT A REQUEST\r\nat all\r\n\r\n", "\x01\x02"}) {
    talk.send(piece);
    talk.respond();
    EXPECT_TRUE(talk.server.received.ends_with(piece));
  }
  talk.respond(ok());
  EXPECT_EQ(count(Uninspected::midstream), 1);
  EXPECT_EQ(talk.exchange(), 200);
  EXPECT_EQ(talk.exchange(), 429);
}

// The response that seemed to confirm the place may have been to an earlier request, and the
// malformed bytes the rest of an upload.
TEST_F(Wire, PickedUpConnectionGetsNo400ButOnlyTwoMalformedRequestsPass) {
  load(two_a_minute);
  Talk& talk = connect({.unseen = true});
  EXPECT_EQ(talk.exchange(), 200);
  for (int i = 0; i < 9 && !talk.client.got_reset; ++i) {
    EXPECT_NE(talk.exchange(post(1, "Transfer-Encoding: chunked\r\n")), 400);
  }
  EXPECT_LE(talk.requests(), 3);
  EXPECT_EQ(count(Event::uncounted_reset), 1);
}

TEST_F(Wire, ClientsDirectionAloneIsEnough) {
  load(two_a_minute);
  Talk& talk = connect({.one_way = true});
  EXPECT_EQ(talk.exchange(), 200);
  EXPECT_EQ(talk.exchange(), 200);
  EXPECT_EQ(talk.exchange(), 429);
  EXPECT_TRUE(talk.server.got_reset);
}

TEST_F(Wire, OneWayPipelinedRefusalIsAReset) {
  load(one_a_minute);
  Talk& talk = connect({.one_way = true});
  talk.send(get() + get());
  EXPECT_EQ(talk.requests(), 1);
  EXPECT_TRUE(talk.client.got_reset && talk.server.got_reset);
  EXPECT_EQ(talk.client.received, "");
}

TEST_F(Wire, OneWayClientThatHasPipelinedGetsNoReplyInsideAResponse) {
  load(two_a_minute);
  Talk& talk = connect({.one_way = true});
  talk.send(get() + get());
  talk.respond(ok().substr(0, 20));
  talk.send(get());
  EXPECT_TRUE(talk.client.got_reset);
  EXPECT_EQ(talk.client.received, ok().substr(0, 20));
}

TEST_F(Wire, ConnectionGoesOnAfterARequestTookAnotherPath) {
  load(two_a_minute);
  Talk& talk = connect();
  EXPECT_EQ(talk.exchange(), 200);
  talk.server.take(talk.client.segment(get()));
  talk.client.take(talk.server.segment(ok()));

  talk.resend(talk.send(get()));
  EXPECT_EQ(talk.requests(), 3);
  EXPECT_EQ(requests().seen, 2);
}

TEST_F(Wire, ConnectionGoesOnWhenItsResponsesStopCrossing) {
  load("rules: [{name: r, limit: 300/h}]");
  Talk& talk = connect();
  talk.dial.one_way = true;
  for (int request = 0; request < 255; ++request) ASSERT_EQ(talk.exchange(), 200);
  talk.send(get());
  wait(10s);
  EXPECT_EQ(talk.requests(), 256);
  talk.respond(ok());
  EXPECT_EQ(talk.exchange(), 200);

  talk.send("POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n");
  for (int chunk = 0; chunk < 5000; ++chunk) {
    const Segment sent = talk.send("64\r\n" + Bytes(100, 'x') + "\r\n");
    if (talk.server.next_wanted != talk.client.next_sent) talk.resend(sent);
    ASSERT_EQ(talk.server.next_wanted, talk.client.next_sent) << chunk;
    talk.respond();
  }
}

TEST_F(Wire, RequestBehindARepeatedByteIsPickedUp) {
  load(one_a_minute);
  Talk& talk = connect({.unseen = true});
  talk.send("\x01");
  talk.respond(ok());
  for (int request = 0; request < 2; ++request) {
    --talk.client.next_sent;
    talk.send((request == 0 ? "\x01" : "\n") + get());
    if (request == 0) talk.respond(ok());
  }
  EXPECT_EQ(talk.requests(), 1);
  EXPECT_EQ(requests().refused, 1);
}

TEST_F(Wire, SecondSynDoesNotDisplaceAHandshakeThatTheServerHasAnswered) {
  load(one_a_minute);
  Talk& talk = prepare();
  Segment other = talk.send({}, syn);
  talk.respond({}, syn | ack);
  other.seq += 1 << 30;
  bridge->receive(Side::outside, {tcp_frame(talk.dial.path, Side::outside, other)});
  bridge->sent(Side::inside).clear();
  EXPECT_EQ(talk.exchange("\x01" + get()), 400);
}

TEST_F(Wire, MultipathIsNotOfferedToAPortThatIsRead) {
  load(one_a_minute);
  for (const uint16_t port : {80, 22}) {
    Talk& talk = prepare({.path = {.server_port = port}});
    Segment opening = talk.client.segment({}, syn);
    opening.options = "\x1e\x04\x01\x81";
    bridge->receive(Side::outside, {tcp_frame(talk.dial.path, Side::outside, opening)});
    EXPECT_EQ(occurrences(bridge->sent(Side::inside).at(0), opening.options), port == 80 ? 0 : 1);
    deliver();
    EXPECT_EQ(talk.server.log.size(), 1);
  }
}

TEST_F(Wire, OneWayUpgradeIsNotBrokenAndHidesNoRequest) {
  load(two_a_minute);
  Talk& talk = connect({.one_way = true});
  talk.exchange(get("/", "Upgrade: websocket\r\n"), "HTTP/1.1 101 OK\r\n\r\n");
  talk.send("\x81\x85mask!");
  wait(2min);
  EXPECT_TRUE(talk.server.received.ends_with("mask!") && !talk.client.got_reset);
  talk.send(get());
  EXPECT_EQ(requests().seen, 2);
}

TEST_F(Wire, PortsCanBeUsedAgain) {
  for (const bool one_way : {false, true}) {
    load(two_a_minute);
    for (uint32_t round = 0; round < 4; ++round) {
      Talk& talk = connect({.path = {.client_port = 999},
                            .client_start = round * 90'000'000,
                            .server_start = round * 70'000'000,
                            .one_way = one_way});
      EXPECT_EQ(talk.exchange(), round < 2 ? 200 : 429);
    }
  }
}

TEST_F(Wire, ProxyHeaderNamesTheClientOnlyFromATrustedPeer) {
  load("inspect: {proxy_protocol: 80}\ntrusted_proxies: 10.0.0.0/8\n" + Bytes(one_a_minute));
  const auto status = [&](const Bytes& peer, const Bytes& client) {
    Talk& talk = connect({.path = {.client = peer}});
    talk.send("PROXY TCP4 " + client);
    talk.send(" 203.0.113.1 1 80\r\n");
    return talk.exchange();
  };
  EXPECT_EQ(status("10.0.0.1", "192.0.2.1"), 200);
  EXPECT_EQ(status("10.0.0.1", "192.0.2.2"), 200);
  EXPECT_EQ(status("10.0.0.2", "192.0.2.1"), 429);
  EXPECT_EQ(status("198.51.100.1", "192.0.2.3"), 200);
  EXPECT_EQ(status("198.51.100.1", "192.0.2.4"), 429);

  Talk& older = connect({.path = {.client = "10.0.0.1"}, .unseen = true});
  EXPECT_EQ(older.exchange(), 200);
  EXPECT_EQ(count(Uninspected::midstream), 1);
  older.exchange();
  EXPECT_TRUE(older.client.got_reset && older.requests() == 1);
}

TEST_F(Wire, WatchingReadsOnAfterRefusalsAndGaps) {
  load(one_a_minute, true);
  Talk& talk = connect();
  for (int i = 0; i < 3; ++i) EXPECT_EQ(talk.exchange(), 200);
  talk.server.take(talk.client.segment(get()));  // Missing from the capture.
  talk.send(get());
  bridge->engine.stop(bridge->now);
  EXPECT_EQ(requests().seen, 4);
  EXPECT_EQ(requests().refused, 3);
}

}  // namespace
}  // namespace headgate::test
