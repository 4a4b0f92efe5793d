// Connections whose handshake the engine did not see.

#include "wire.hpp"

namespace headgate::test {
namespace {

constexpr std::string_view five_an_hour = "rules: [{name: r, limit: 5/h}]\n";

/// Answers each request that has come whole, and returns how many have.
size_t serve(Talk& talk) {
  while (occurrences(talk.client.received, "200 OK") < talk.requests() && !talk.server.got_reset) {
    talk.respond(ok());
    talk.send();
  }
  return talk.requests();
}

TEST_F(Wire, LoneSegmentsChargeNobodyAndDrawNoReply) {
  load(five_an_hour);
  for (uint16_t port = 1; port <= 9; ++port) {
    const Path forged{.client_port = port};
    inject(Side::outside, tcp_frame(forged, Side::outside, {100, 200, ack, get()}));
    const Segment probe = read_frame(forged, Side::outside, strays.at(0)).value();
    EXPECT_EQ(probe.data, "");
    const Bytes reset = tcp_frame(forged, Side::inside, {probe.ack, 0, rst});
    strays.clear();
    inject(Side::inside, reset);
    wait(2s);
    EXPECT_EQ(std::exchange(strays, {}), std::vector{reset});
  }
  EXPECT_EQ(requests().seen, 0);
  EXPECT_EQ(count(Drop::unknown_connection), 9);
}

TEST_F(Wire, LoneSegmentThatAFirewallIgnoresChargesNobody) {
  load(five_an_hour);
  connect();
  inject(Side::outside, tcp_frame({.client_port = 1}, Side::outside, {100, 200, ack, get()}));
  wait(2s);
  EXPECT_EQ(requests().seen, 0);
  EXPECT_EQ(count(Uninspected::midstream), 1);
}

TEST_F(Wire, RequestThatOvertakesTheSynAckChargesNobody) {
  load(five_an_hour);
  Talk& talk = prepare();
  talk.send({}, syn);
  losing_toward = Side::inside;
  talk.send(get());
  talk.respond({}, syn | ack);
  wait(2s);
  EXPECT_EQ(requests().seen, 0);
}

TEST_F(Wire, OnlyTheFirstClientOfAServerWithDirectReturnWaits) {
  load(five_an_hour);
  for (const bool is_first : {true, false}) {
    Talk& talk = prepare({.one_way = true});
    talk.send({}, syn);
    talk.respond({}, syn | ack);
    talk.send(get());
    EXPECT_EQ(talk.requests(), is_first ? 0 : 1);
    wait(240ms);
    EXPECT_EQ(talk.requests(), 1);
  }
  EXPECT_EQ(requests().seen, 2);
}

TEST_F(Wire, AtMostTwoRequestsGoUncountedWhereverTheSegmentsStart) {
  for (size_t inside = 1; inside < get().size(); ++inside) {
    for (const bool waits : {true, false}) {
      load(five_an_hour);
      Talk& talk = connect({.unseen = true});
      talk.server.take(talk.client.segment(get().substr(0, inside)));
      for (int i = 0; i < 12 && !talk.client.got_reset; ++i) {
        talk.send(get().substr(inside) + get().substr(0, inside));
        if (waits) serve(talk);
      }
      const size_t served = serve(talk);
      EXPECT_LE(served, requests().allowed + 2) << inside;
    }
  }
}

TEST_F(Wire, RequestsHiddenInAMadeUpBodyAreBoundedToo) {
  load(five_an_hour);
  Talk& talk = connect({.unseen = true});
  talk.exchange(post(1'000'000));
  for (int i = 0; i < 9 && !talk.client.got_reset; ++i) talk.exchange();
  EXPECT_EQ(talk.requests(), 3);
  EXPECT_TRUE(talk.server.got_reset);
  EXPECT_EQ(count(Event::uncounted_reset), 1);
}

TEST_F(Wire, UploadOfTextThatLooksLikeRequestsGoesOn) {
  for (const size_t from : {0, 7}) {
    load(two_a_minute);
    Talk& talk = connect({.unseen = true});
    Bytes text;
    for (int i = 0; i < 30; ++i) text += get();
    text.erase(0, from);
    for (int i = 0; i < 9; ++i) talk.send(text);
    wait(1s);
    EXPECT_EQ(talk.server.received.size(), 9 * text.size());
    EXPECT_LE(requests().seen, 1);
    talk.respond(ok());
    EXPECT_EQ(talk.exchange(), 200);
  }
}

TEST_F(Wire, RequestsBehindAPresumedUploadGetTwoResponsesHoweverThoseAreFramed) {
  const Bytes to_head = "HTTP/1.1 200 OK\r\nContent-Length: 999999\r\n\r\n";
  for (const Bytes& first : {ok(), to_head, "the end of a body" + ok()}) {
    load(five_an_hour);
    Talk& talk = connect({.unseen = true});
    Bytes hidden;
    for (int i = 0; i < 9; ++i) hidden += get();
    talk.send(hidden.substr(7));
    wait(1s);
    EXPECT_EQ(count(Event::upload_presumed), 1);
    talk.respond(first);
    for (int i = 0; i < 16 && !talk.server.got_reset; ++i) {
      talk.respond(i % 2 == 0 ? ok().substr(0, 5) : ok().substr(5));
    }
    EXPECT_LE(occurrences(talk.client.received, "200 OK"), requests().allowed + 2);
    EXPECT_TRUE(talk.client.got_reset && talk.server.got_reset);
  }
}

TEST_F(Wire, RefusalIsDroppedOnceItsRequestHasReachedTheServerAnotherWay) {
  load("rules: [{name: r, match: {path: /once}, limit: 1/min}]");
  Talk& talk = connect();
  talk.send(get("/once"));
  const Segment refused = talk.send(get("/once"));
  talk.server.take(refused);
  talk.client.take(talk.server.segment(ok() + ok()));
  const Segment next = talk.send(get());
  for (int i = 0; i < 2; ++i) {
    wait(1s);
    talk.resend(next);
  }
  EXPECT_EQ(talk.requests(), 3);
  EXPECT_EQ(talk.client.received, ok() + ok());
}

TEST_F(Wire, PipelinedRequestsOfAPickedUpConnectionAreAllCounted) {
  load(five_an_hour);
  Talk& talk = connect({.unseen = true});
  talk.send(get() + get() + get() + get());
  EXPECT_EQ(serve(talk), 4);
  EXPECT_EQ(requests().allowed, 4);
}

TEST_F(Wire, RefusalDoesNotCutIntoAResponseThatBeganUnseen) {
  load(one_a_minute);
  connect().exchange();
  Talk& talk = connect({.unseen = true});
  const Segment request = talk.send(get());
  for (int i = 0; i < 5; ++i) {
    wait(600ms);
    talk.respond("more");
    talk.resend(request);
  }
  wait(1s);
  talk.resend(request);
  EXPECT_TRUE(talk.client.received.starts_with("moremoremoremoremoreHTTP/1.1 429"));
}

TEST_F(Wire, ResetThatTheServerWouldNotGetIsMadeAnew) {
  load(one_a_minute);
  Talk& talk = connect();
  Bytes reset = tcp_frame(talk.dial.path, Side::outside, talk.client.segment({}, rst));
  reset.replace(22, 4, be16(0x0106) + be16(0));  // A hop limit of one.
  reset.replace(24, 2, be16(internet_checksum(reset.substr(14, 20))));
  bridge->receive(Side::outside, {reset});
  EXPECT_EQ(bridge->sent(Side::inside).at(0)[22], 64);
  deliver();
  EXPECT_TRUE(talk.server.got_reset);
}

}  // namespace
}  // namespace headgate::test
