#include "wire.hpp"

namespace headgate::test {
namespace {

const Bytes keeping = "response: {keep_alive: true}\n";
const Bytes announcing = "response: {on_allowed: true, headers: ratelimit}\n";
const Bytes per_key = "rules: [{name: r, key: 'header:K', limit: 2/min}]\n";

TEST_F(Wire, QuotaHeadersCountDownOnTheBackendsResponses) {
  load(announcing + per_key);
  Talk& talk = connect();
  talk.send(get() + get());
  talk.respond(ok() + ok());
  talk.send();
  const size_t first = talk.client.received.find("RateLimit-Remaining: 1\r\n");
  EXPECT_LT(first, talk.client.received.find("RateLimit-Remaining: 0\r\n"));
  EXPECT_EQ(occurrences(talk.client.received, "\r\n\r\nok"), 2);
  EXPECT_EQ(talk.server.acked, talk.server.next_sent);
  EXPECT_EQ(talk.exchange(), 429);
  EXPECT_TRUE(talk.server.got_reset);
}

TEST_F(Wire, BackendsOwnQuotaHeadersAreNotDoubled) {
  load(announcing + per_key);
  Talk& talk = connect();
  talk.send(get());
  talk.respond("HTTP/1.1 204 OK\r\nratelimit-li");
  talk.respond("mit: 99\r\n\r\n");
  EXPECT_EQ(talk.client.received.find("RateLimit-Limit"), Bytes::npos);
  EXPECT_EQ(occurrences(talk.client.received, "RateLimit-Remaining: 1\r\n"), 1);
}

TEST_F(Wire, FullSizedSegmentIsSplitAroundItsNewHeaders) {
  load(announcing + per_key);
  Talk& talk = connect();
  talk.send(get());
  const Bytes response = ok(Bytes(1407, 'x'));
  ASSERT_EQ(response.size(), 1448);
  talk.respond(response, fin | ack);
  for (const Segment& segment : talk.client.log) EXPECT_LE(segment.data.size(), 1448);
  EXPECT_TRUE(talk.client.received.ends_with("\r\n\r\n" + Bytes(1407, 'x')) && talk.client.got_fin);
}

TEST_F(Wire, RefusalKeepsTheConnectionForOtherKeys) {
  load(keeping + per_key);
  Talk& talk = connect({.client_start = 0xffff'ff80, .server_start = 0xffff'ff00});
  const Bytes spent = get("/", "K: a\r\n");
  for (const int status : {200, 200, 429, 429}) EXPECT_EQ(talk.exchange(spent), status);
  EXPECT_EQ(talk.exchange(post(5, "K: a\r\n") + "he"), 429);
  talk.send("llo");
  EXPECT_EQ(talk.client.acked, talk.client.next_sent);
  EXPECT_EQ(talk.exchange(get("/", "K: b\r\n")), 200);
  EXPECT_EQ(talk.server.received, spent + spent + get("/", "K: b\r\n"));
  EXPECT_EQ(talk.client.received.find("Connection: close"), Bytes::npos);
  talk.send({}, fin | ack);
  talk.respond({}, fin | ack);
  EXPECT_TRUE(talk.server.got_fin && talk.client.got_fin);
}

TEST_F(Wire, ReplyComesBetweenTheLastResponseAndAFinThatRodeOnIt) {
  load(keeping + Bytes(one_a_minute));
  Talk& talk = connect();
  talk.send(get() + get());
  talk.respond(ok(), fin | ack);
  EXPECT_TRUE(talk.client.received.starts_with(ok() + "HTTP/1.1 429"));
  EXPECT_TRUE(talk.client.got_fin);
  talk.send();
  EXPECT_EQ(talk.server.acked, talk.server.next_sent);
}

TEST_F(Wire, EmptyLineAfterAResponseHoldsUpNoRefusal) {
  for (const Bytes& options : {Bytes(), keeping}) {
    load(options + Bytes(one_a_minute));
    Talk& talk = connect();
    EXPECT_EQ(talk.exchange(get(), ok() + "\r\n"), 200);
    EXPECT_EQ(talk.exchange(), 429);
  }
}

TEST_F(Wire, InsertedReplyPassesPawsAfterARepeatedSynAck) {
  load(keeping + Bytes(one_a_minute));
  connect().exchange();
  Talk& talk = prepare();
  talk.send({}, syn);
  talk.respond_again(talk.respond({}, syn | ack));
  EXPECT_EQ(talk.exchange(), 429);
}

TEST_F(Wire, HeldRequestCarriesNoAcknowledgmentFromBeforeAnInsertion) {
  load(announcing + "rules: [{name: r, algorithm: leaky_bucket, limit: 1/s, queue: 2}]");
  Talk& talk = connect();
  talk.send(get() + get());
  talk.respond(ok());
  talk.send();
  wait(1s);
  EXPECT_EQ(talk.requests(), 2);
  EXPECT_EQ(talk.server.log.back().ack, talk.server.next_sent);
}

TEST_F(Wire, IcmpErrorQuotesTheSegmentAsItsSenderNumberedIt) {
  for (const char* client : {"192.0.2.7", "2001:db8::7"}) {
    load(announcing + per_key);
    Talk& talk = connect({.path = {.client = client, .vlans = {7}}});
    const Path& path = talk.dial.path;
    talk.exchange();
    talk.send();
    const Segment sent = talk.respond(ok());
    const auto too_big = [&](uint32_t seq) {
      const Bytes quoted = tcp_frame(path, Side::inside, {seq}).substr(path.link({}).size());
      Bytes icmp = be16(path.v6() ? 0x0200 : 0x0304) + be16(0) + be32(1280) +
                   quoted.substr(0, path.v6() ? 48 : 28);
      const Bytes pseudo = path.addresses(Side::outside) + be16(58) + be16(icmp.size());
      icmp.replace(2, 2, be16(internet_checksum((path.v6() ? pseudo : "") + icmp)));
      return ip_frame(path, Side::outside, path.v6() ? 58 : 1, icmp);
    };
    ASSERT_NE(talk.client.log.back().seq, sent.seq);
    inject(Side::outside, too_big(talk.client.log.back().seq));
    EXPECT_EQ(std::exchange(strays, {}), std::vector{too_big(sent.seq)});
  }
}

TEST_F(Wire, NothingIsChangedOnceSplicingHasEnded) {
  load("response: {on_allowed: true, keep_alive: true}\n" + per_key);
  Talk& shifted = connect();
  shifted.exchange();
  bridge->engine.end_splicing(bridge->now);
  Talk& plain = connect();
  plain.send(get());
  plain.respond(ok());
  EXPECT_TRUE(shifted.client.got_reset && shifted.server.got_reset);
  EXPECT_EQ(plain.client.received, ok());
  EXPECT_EQ(plain.exchange(), 429);
  EXPECT_TRUE(plain.client.got_fin);
}

TEST_F(Wire, InsertedReplyIsNotSentAgainToAClientThatHasReset) {
  load(keeping + Bytes(one_a_minute));
  Talk& talk = connect();
  talk.exchange();
  talk.send(get());
  talk.send({}, rst);
  wait(2s);
  EXPECT_EQ(count(Event::reply_resent), 0);
}

TEST_F(Wire, LostInsertedReplyIsSentAgainByTheEngine) {
  load(keeping + Bytes(one_a_minute));
  Talk& talk = connect();
  talk.exchange();
  losing_toward = Side::outside;
  talk.send(get());
  wait(1s);
  losing_toward.reset();
  wait(1s);
  EXPECT_TRUE(talk.client.received.starts_with(ok() + "HTTP/1.1 429"));
  talk.send();
  const size_t segments = talk.client.log.size();
  wait(5min);
  EXPECT_EQ(talk.client.log.size(), segments);
}

TEST_F(Wire, ClientThatNeverAcknowledgesAReplyIsResetInTheEnd) {
  load(keeping + Bytes(one_a_minute));
  Talk& talk = connect();
  talk.exchange();
  talk.send(get());
  wait(2min);
  EXPECT_TRUE(talk.server.got_reset);
}

TEST_F(Wire, UnsafeRefusalClosesAndCountsItsReason) {
  using engine::Unsafe;
  const std::vector<std::pair<std::vector<Bytes>, Unsafe>> cases{
      {{"GET / HT", "TP/1.1\r\nHost: a\r\n\r\n"}, Unsafe::head_in_pieces},
      {{get("/", "Transfer-Encoding: chunked\r\n")}, Unsafe::body},
      {{post(5, "Expect: 100-continue\r\n")}, Unsafe::body},
      {{post(5'000'000)}, Unsafe::body},
      {{get("/", "Connection: close\r\n")}, Unsafe::client_closes},
      {{get()}, Unsafe::responses_unseen}};
  for (const auto& [pieces, reason] : cases) {
    load(keeping + Bytes(one_a_minute));
    Talk& talk = connect({.one_way = reason == Unsafe::responses_unseen});
    talk.exchange();
    for (const Bytes& piece : pieces) talk.send(piece);
    EXPECT_TRUE(talk.client.got_fin && talk.server.got_reset) << name(reason);
    EXPECT_EQ(stats().closed_despite_keep_alive[reason].get(), 1) << name(reason);
  }
}

TEST_F(Wire, SackBlocksAreTranslatedAndNeverClaimAMissingInsertion) {
  load(announcing + per_key);
  Talk& talk = connect();
  talk.send(get());
  const uint32_t start = talk.server.next_sent;
  const uint32_t offset = talk.client.next_wanted - start;
  losing_toward = Side::outside;
  talk.respond(ok(Bytes(1200, 'x')).substr(0, 600));
  losing_toward.reset();
  talk.respond(Bytes(600, 'x'));
  Segment report = talk.client.segment();
  report.sack = talk.client.islands();
  const uint32_t insertion = start + offset + ok(Bytes(1200, 'x')).find("\r\n\r\n") + 2;
  report.sack.emplace_back(insertion + 1, insertion + 9);
  talk.resend(report);
  EXPECT_EQ(talk.server.log.back().sack, (std::vector{std::pair{start + 600, start + 1200}}));
  EXPECT_EQ(talk.server.log.back().ack, start);
}

TEST_F(Wire, CleanStopResetsOnlyConnectionsThatMayBeChanged) {
  load(two_a_minute);
  Talk& plain = connect();
  reload(keeping + Bytes(two_a_minute));
  Talk& shifted = connect();
  plain.exchange();
  shifted.exchange();
  EXPECT_EQ(shifted.exchange(), 429);
  bridge->engine.stop(bridge->now);
  deliver();
  EXPECT_TRUE(shifted.client.got_reset && shifted.server.got_reset);
  EXPECT_FALSE(plain.client.got_reset || plain.server.got_reset);
}

TEST_F(Wire, OnlyFailedLoginsAreCharged) {
  load("rules: [{name: r, charge_on_status: [401, 403], limit: 5/15min}]");
  Talk& talk = connect();
  for (int i = 0; i < 20; ++i) ASSERT_EQ(talk.exchange(), 200);
  for (int i = 0; i < 5; ++i) {
    ASSERT_EQ(talk.exchange(get(), "HTTP/1.1 401 No\r\nContent-Length: 0\r\n\r\n"), 401);
  }
  EXPECT_EQ(talk.exchange(), 429);
}

}  // namespace
}  // namespace headgate::test
