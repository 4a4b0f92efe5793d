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
  EXPECT_EQ(talk.requests(), 2);
  EXPECT_TRUE(talk.server.got_reset);
  EXPECT_EQ(count(Event::uncounted_reset), 1);
}

TEST_F(Wire, UploadThatQuotesRequestsGoesOnAtOnceAndIsNotCharged) {
  const Bytes part = "--batch\r\nContent-Type: application/http\r\n\r\n" + post(2) + "{}\r\n";
  for (size_t from = 0; from < part.size(); ++from) {
    load(two_a_minute);
    Talk& talk = connect({.unseen = true});
    Bytes text;
    for (int i = 0; i < 90; ++i) text += part;
    text.erase(0, from);
    for (size_t at = 0; at < text.size(); at += 1000) talk.send(text.substr(at, 1000));
    EXPECT_EQ(talk.server.received, text) << from;
    // Only the first segment is taken for a request, if it begins like one.
    EXPECT_EQ(requests().seen, from >= part.find("\r\nPOST") - 2 && from < part.find(" / "));
    talk.respond(ok());
    EXPECT_EQ(talk.exchange(), 200) << from;
  }
}

TEST_F(Wire, RequestsPipelinedBehindAnUploadAreCountedThoughTheServerIsSilent) {
  for (const Bytes& before :
       {Bytes("the end of a body"), get().substr(7), "\x01" + get() + "\x01"}) {
    load(five_an_hour);
    Talk& talk = connect({.unseen = true});
    Bytes hidden = before;
    for (int i = 0; i < 20; ++i) hidden += get("/hidden");
    const Segment sent = talk.send(hidden);
    for (int i = 0; i < 30; ++i) {
      wait(1s);
      talk.resend(sent);
    }
    EXPECT_EQ(requests().allowed, 5);
    EXPECT_LE(occurrences(talk.server.received, get("/hidden")), 6);
  }
}

constexpr std::string_view two_bad_logins =
    "rules: [{name: r, match: {path: /login}, charge_on_status: 401, limit: 2/h}]";
const Bytes unauthorized = "HTTP/1.1 401 No\r\nContent-Length: 0\r\n\r\n";

TEST_F(Wire, StatusIsChargedThoughAnUnjudgedRequestShiftsTheResponses) {
  for (const Bytes& unjudged : {Bytes("the end of a body"), "\x01" + get()}) {
    load(two_bad_logins);
    Talk& talk = connect({.unseen = true});
    talk.send(unjudged);
    for (int i = 0; i < 9 && !talk.server.got_reset; ++i) {
      talk.send(get("/login"));
      talk.respond(ok());  // To the request before.
      talk.send(get());
      talk.respond(unauthorized);
    }
    // Directly after a body, the first is the one request that is not counted.
    EXPECT_EQ(occurrences(talk.server.received, "/login"), unjudged.ends_with("body") ? 3 : 2);
  }
}

TEST_F(Wire, StatusIsChargedThoughTextInABodyWasTakenForRequests) {
  load(two_bad_logins);
  Talk& talk = connect({.unseen = true});
  talk.exchange(get() + get());
  for (int i = 0; i < 9 && !talk.server.got_reset; ++i) {
    talk.exchange(get("/login"), unauthorized);
    talk.exchange();
  }
  EXPECT_EQ(occurrences(talk.server.received, "/login"), 2);
}

TEST_F(Wire, ConnectInABodyOpensNoTunnel) {
  load(five_an_hour);
  Talk& talk = connect({.unseen = true});
  talk.exchange("CONNECT a:443 HTTP/1.1\r\nHost: a:443\r\n\r\n");
  for (const int status : {200, 200, 200, 200, 429}) EXPECT_EQ(talk.exchange(), status);
}

TEST_F(Wire, HeadThatWasGivenUpCannotBeFinishedByTheStartOfAnother) {
  load(five_an_hour);
  Talk& talk = connect({.unseen = true});
  talk.send("body" + get());
  talk.send("GET /third HTTP/1.1\r\nHost: a\r\n");
  wait(61s);
  talk.respond(ok() + ok());
  talk.send("\r\nG");
  EXPECT_EQ(talk.requests(), 1);
  EXPECT_EQ(count(Event::uncounted_reset), 1);
}

TEST_F(Wire, StatusIsChargedThoughTheClientMakesTheEngineLoseTheResponses) {
  load(two_bad_logins);
  size_t guesses = 0;
  for (int i = 0; i < 9; ++i) {
    Talk& talk = connect();
    talk.send(get("/login") + "malformed\r\n\r\n");
    Segment premature = talk.client.segment({});
    ++premature.ack;
    bridge->receive(Side::outside, {tcp_frame(talk.dial.path, Side::outside, premature)});
    bridge->sent(Side::inside).clear();
    guesses += talk.requests();
    talk.respond(unauthorized);
  }
  EXPECT_EQ(guesses, 2);
}

TEST_F(Wire, PickedUpConnectionThatWaitsForEachResponseIsChargedByItsStatus) {
  load(two_bad_logins);
  Talk& talk = connect({.unseen = true});
  talk.exchange("the end of a body");
  for (int i = 0; i < 9; ++i) EXPECT_EQ(talk.exchange(get("/login")), 200);
  for (const int status : {401, 401, 429})
    EXPECT_EQ(talk.exchange(get("/login"), unauthorized), status);
}

TEST_F(Wire, RequestDisguisedAsAFieldOfAnotherDoesNotPass) {
  load("rules: [{name: r, match: {path: /login}, limit: 1/min}]");
  Talk& talk = connect({.unseen = true});
  const Bytes disguise = "GET /free HTTP/1.1\r\nX: ";
  talk.send("the end of a body" + post(disguise.size()));
  talk.respond(ok());
  talk.send(disguise + get("/login"));
  EXPECT_EQ(occurrences(talk.server.received, "/login"), 0);
  EXPECT_EQ(count(Event::uncounted_reset), 1);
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
