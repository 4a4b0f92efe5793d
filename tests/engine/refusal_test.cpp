#include "wire.hpp"

namespace headgate::test {
namespace {

TEST_F(Wire, RefusalEndsInFinForTheClientAndResetForTheBackend) {
  for (const bool timestamps : {true, false}) {
    load(one_a_minute);
    Talk& talk = connect({.timestamps = timestamps});
    talk.exchange();
    talk.respond();  // A newer timestamp than the next request echoes.
    EXPECT_EQ(talk.exchange(), 429);
    EXPECT_TRUE(talk.client.got_fin && !talk.client.got_reset);
    EXPECT_EQ(talk.client.acked, talk.client.next_sent);
    EXPECT_TRUE(talk.server.got_reset && !talk.server.got_fin);
    EXPECT_EQ(talk.server.received, get());

    talk.send({}, fin | ack);
    EXPECT_EQ(talk.client.acked, talk.client.next_sent);
    EXPECT_FALSE(talk.server.got_fin);
  }
}

TEST_F(Wire, LostReplyIsSentAgainWhenTheRequestIs) {
  load(one_a_minute);
  connect().exchange();
  Talk& talk = connect();
  losing_toward = Side::outside;
  const Segment request = talk.send(get());
  losing_toward.reset();
  wait(3s);
  talk.resend(request);
  EXPECT_TRUE(talk.client.received.starts_with("HTTP/1.1 429") && talk.client.got_fin);
  EXPECT_EQ(requests().refused, 1);
}

TEST_F(Wire, BackendThatMissedItsResetGetsAnother) {
  load(one_a_minute);
  connect().exchange();
  Talk& talk = connect();
  losing_toward = Side::inside;
  talk.send("GET / HT");
  losing_toward.reset();
  talk.send("TP/1.0\r\n\r\n");
  EXPECT_FALSE(talk.server.got_reset);
  talk.respond();  // The challenge ACK.
  EXPECT_TRUE(talk.server.got_reset);
}

TEST_F(Wire, LongReplyFitsTheMssAndSurvivesTheLossOfAPart) {
  load("response: {body: " + Bytes(3000, 'x') + "}\n" + Bytes(one_a_minute));
  connect().exchange();
  Talk& talk = connect({.mss = 536});
  talk.client.window = 1000;
  const Segment request = talk.send(get());
  EXPECT_NE(talk.client.acked, talk.client.next_sent);
  for (int i = 0; i < 3 && !talk.client.got_fin; ++i) talk.resend(request);
  EXPECT_TRUE(talk.client.got_fin && talk.client.received.ends_with(Bytes(3000, 'x')));
  for (const Segment& segment : talk.client.log) EXPECT_LE(segment.data.size(), 536 - 12);
}

TEST_F(Wire, BodyOfARefusedRequestIsDiscardedForABoundedTime) {
  load(one_a_minute);
  connect().exchange();
  Talk& talk = connect();
  EXPECT_EQ(talk.exchange(post(1'000'000)), 429);
  for (int second = 0; second < 30; ++second) {
    talk.send(Bytes(1000, 'x'));
    ASSERT_EQ(talk.client.acked, talk.client.next_sent);
    wait(1001ms);
  }
  EXPECT_FALSE(talk.client.got_reset);
  talk.send("x");
  EXPECT_TRUE(talk.client.got_reset);
  EXPECT_EQ(talk.server.received, "");
}

TEST_F(Wire, PipelinedRefusalFollowsEarlierResponses) {
  const Bytes head_request = "HEAD / HTTP/1.1\r\nHost: a\r\n\r\n";
  const std::vector<std::pair<Bytes, Bytes>> cases{
      {get(), ok("HTTP/1.1 200 OK\r\n\r\n")},
      {get(), "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\nA: b\r\n\r\n"},
      {get(), "HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n"},
      {get(), "HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n"},
      {head_request, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n"}};
  for (const auto& [request, response] : cases) {
    load(one_a_minute);
    Talk& talk = connect();
    talk.send(request + get());
    EXPECT_EQ(talk.server.received, request);
    for (const char byte : response) {
      ASSERT_FALSE(talk.server.got_reset) << response;
      talk.respond({byte});
      talk.send();
    }
    EXPECT_TRUE(talk.client.received.starts_with(response + "HTTP/1.1 429")) << response;
    EXPECT_TRUE(talk.server.got_reset);
  }
}

TEST_F(Wire, BackendStaysUntilTheClientHasTheEarlierResponse) {
  load(one_a_minute);
  Talk& talk = connect();
  const Segment both = talk.send(get() + get());
  losing_toward = Side::outside;
  const Segment response = talk.respond(ok());
  losing_toward.reset();
  talk.resend(both);
  EXPECT_FALSE(talk.server.got_reset);
  talk.respond_again(response);
  talk.send();
  EXPECT_TRUE(talk.client.received.starts_with(ok() + "HTTP/1.1 429"));
}

TEST_F(Wire, ResponseThatRunsUntilCloseGetsNoReplyAfterIt) {
  load(one_a_minute);
  Talk& talk = connect();
  talk.send(get() + get());
  talk.respond("HTTP/1.1 200 OK\r\n\r\nall of it");
  talk.send();
  talk.respond({}, fin | ack);
  talk.send({}, fin | ack);
  EXPECT_EQ(talk.client.received, "HTTP/1.1 200 OK\r\n\r\nall of it");
  EXPECT_TRUE(talk.server.got_reset && !talk.client.got_reset);
}

TEST_F(Wire, LosingTheResponsesDelaysNothingAndStopsNoRefusal) {
  load(two_a_minute);
  Talk& talk = connect();
  talk.send(get());
  const Segment head = talk.server.segment(ok(Bytes(200, 'x')).substr(0, 40));
  for (int i = 0; i < 200; ++i) talk.respond("x");
  EXPECT_EQ(talk.client.islands().at(0).second, talk.server.next_sent);
  talk.respond_again(head);
  EXPECT_EQ(talk.exchange(), 200);
  EXPECT_EQ(talk.exchange(), 429);
  EXPECT_EQ(count(Event::responses_lost), 1);
}

TEST_F(Wire, DropTellsTheClientNothingEvenAfterTheBucketRefills) {
  load("rules: [{name: r, limit: 1/min, action: drop}]");
  connect().exchange();
  Talk& talk = connect();
  const Segment request = talk.send(get());
  for (int i = 0; i < 3; ++i) {
    wait(120s);
    talk.resend(request);
  }
  EXPECT_EQ(talk.client.log.size(), 1) << "only the SYN-ACK";
  EXPECT_TRUE(talk.server.got_reset);
  EXPECT_EQ(requests().seen, 2);
}

TEST_F(Wire, ResetReachesBothEnds) {
  load("rules: [{name: r, limit: 1/min, action: reset}]");
  Talk& talk = connect();
  talk.exchange();
  talk.send(get());
  EXPECT_TRUE(talk.client.got_reset && talk.server.got_reset);
  EXPECT_EQ(talk.requests(), 1);
}

TEST_F(Wire, AmbiguousFramingGets400AndAnOversizedHead431) {
  load("inspect: {max_head: 2KiB}\n" + Bytes(one_a_minute));
  EXPECT_EQ(connect().exchange(post(1, "Content-Length: 2\r\n")), 400);
  EXPECT_EQ(connect().exchange(get("/" + Bytes(2048, 'x'))), 431);
  Talk& slow = connect();
  slow.send("GET / HTTP/1.1\r\nA: " + Bytes(1200, 'x'));
  EXPECT_EQ(slow.exchange(Bytes(1200, 'x')), 431);
  EXPECT_EQ(requests().seen, 0);
  EXPECT_EQ(
      connect().exchange("POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n"),
      400);
}

TEST_F(Wire, BrokenChunkGetsOneResponseWhateverWaitsForIt) {
  const Bytes head =
      "POST / HTTP/1.1\r\nHost: a\r\nUpgrade: x\r\nTransfer-Encoding: chunked\r\n\r\n";
  load("response: {on_allowed: true}\nrules: [{name: r, limit: 9/s, charge_on_status: 401}]");
  EXPECT_EQ(connect().exchange(head + "zz\r\n"), 400);

  Talk& answered_early = connect();
  EXPECT_EQ(answered_early.exchange(head), 200);
  answered_early.send("zz\r\n");
  EXPECT_EQ(occurrences(answered_early.client.received, "HTTP/1.1 "), 1);
  EXPECT_TRUE(answered_early.client.got_reset && answered_early.server.got_reset);
}

TEST_F(Wire, LeakyBucketHoldsRequestsAndReleasesThemEvenly) {
  load("rules: [{name: r, algorithm: leaky_bucket, limit: 5/s, queue: 3}]");
  std::vector<Talk*> talks;
  for (int i = 0; i < 5; ++i) {
    talks.push_back(&connect());
    talks.back()->send(post(2).substr(0, 9));
    const Segment last = talks.back()->send(post(2).substr(9));
    talks.back()->send("hi");
    talks.back()->resend(last);
  }
  EXPECT_TRUE(talks[4]->client.received.starts_with("HTTP/1.1 429"));
  EXPECT_EQ(count(Drop::duplicate_of_held), 3);
  for (int i = 1; i < 4; ++i) {
    wait(199ms);
    EXPECT_EQ(talks[i]->requests(), 0);
    wait(1ms);
    EXPECT_EQ(talks[i]->server.received, post(2) + "hi");
  }
  EXPECT_EQ(requests().delayed, 3);
  EXPECT_EQ(requests().seen, 5);
}

TEST_F(Wire, DelayedHeadsThatCameInPiecesAreNotTakenForUnfinished) {
  load("rules: [{name: r, algorithm: leaky_bucket, limit: 100/s, queue: 300}]");
  std::vector<Talk*> talks;
  for (int i = 0; i < 300; ++i) {
    talks.push_back(&connect());
    talks.back()->send(get().substr(0, 9));
    talks.back()->send(get().substr(9));
  }
  wait(3s);
  for (const Talk* talk : talks) ASSERT_EQ(talk->requests(), 1);
}

TEST_F(Wire, HeldRequestsOfOneSegmentLeaveInTurnWhileAcksCross) {
  load("rules: [{name: r, algorithm: leaky_bucket, limit: 5/s}]");
  Talk& talk = connect();
  talk.send(get() + get() + get());
  talk.respond(ok());
  talk.send();
  EXPECT_EQ(talk.server.acked, talk.server.next_sent);
  for (size_t released = 1; released <= 3; ++released) {
    EXPECT_EQ(talk.requests(), released);
    wait(200ms);
  }
}

TEST_F(Wire, StopLetsHeldRequestsGo) {
  load("rules: [{name: r, algorithm: leaky_bucket, limit: 1/s}]");
  Talk& talk = connect();
  talk.exchange();
  talk.send(get());
  bridge->engine.stop(bridge->now);
  deliver();
  EXPECT_EQ(talk.requests(), 2);
}

}  // namespace
}  // namespace headgate::test
