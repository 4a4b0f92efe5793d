// Crashes, restarts and reloads, and the tickets that must end whatever happens.

#include "headgate/base/error.hpp"
#include "wire.hpp"

namespace headgate::test {
namespace {

const Bytes changing = "response: {on_allowed: true, keep_alive: true, headers: ratelimit}\n";
const Bytes two_per_key = "rules: [{name: r, key: 'header:K', limit: 2/min}]\n";

TEST_F(Wire, UntranslatedSegmentsOfAChangedConnectionAreUnacceptable) {
  load(changing + two_per_key);
  Talk& talk = connect();
  talk.send(get());
  losing_toward = Side::outside;
  const Segment response = talk.respond(ok());
  EXPECT_FALSE(talk.client.take(response));
  EXPECT_FALSE(talk.server.take(talk.client.segment(get())));
}

TEST_F(Wire, ChangedConnectionIsResetAtItsNextSegmentAfterACrash) {
  for (const bool server_speaks : {true, false}) {
    load(changing + two_per_key);
    Talk& talk = connect();
    talk.exchange(get(), ok("first").substr(0, 40));
    const Bytes had = talk.client.received;
    bridge->crash();
    if (server_speaks) talk.respond("rst");
    talk.send(server_speaks ? "" : get());
    EXPECT_TRUE(talk.client.got_reset && talk.server.got_reset);
    EXPECT_EQ(talk.client.received, had);
    EXPECT_EQ(count(Event::changed_stream_lost), 1);
  }
}

TEST_F(Wire, HandshakeThatWasOfferedTwoSynCookiesSurvivesARestart) {
  for (const int second_is_ahead_by : {-1000, 1000}) {
    load(changing + two_per_key);
    Talk& talk = prepare();
    talk.send({}, syn);
    Segment other_cookie = talk.respond({}, syn | ack);
    other_cookie.seq += second_is_ahead_by;
    bridge->receive(Side::inside, {tcp_frame(talk.dial.path, Side::inside, other_cookie)});
    bridge->sent(Side::outside).clear();
    EXPECT_EQ(bridge->restart(), 1);
    EXPECT_EQ(talk.exchange(), 200);
  }
}

TEST_F(Wire, CleanRestartKeepsWhateverAConnectionWasInTheMiddleOf) {
  load(changing + two_per_key);
  Talk& talk = connect();
  const Bytes spent = get("/", "K: a\r\n");
  const Bytes other = get("/", "K: b\r\n");
  const auto restart = [&] { EXPECT_EQ(bridge->restart(), 1); };
  talk.send(spent + spent + spent + other.substr(0, 9));
  restart();
  talk.respond(ok().substr(0, 9));
  restart();
  losing_toward = Side::outside;
  const Segment lost = talk.respond(ok().substr(9) + ok());
  losing_toward.reset();
  restart();
  talk.respond_again(lost);
  wait(1s);
  talk.send(other.substr(9));
  talk.respond(ok());
  EXPECT_EQ(talk.server.received, spent + spent + other);
  EXPECT_EQ(occurrences(talk.client.received, "\r\n\r\nok"), 3);
  EXPECT_EQ(occurrences(talk.client.received, "RateLimit-Remaining"), 4);
  EXPECT_EQ(occurrences(talk.client.received, "HTTP/1.1 429"), 1);
  EXPECT_EQ(requests().seen, 4);
}

TEST_F(Wire, ConnectionThatOpensJustBeforeASaveNeedsNoEngine) {
  load(changing + two_per_key);
  Talk& older = connect();
  bridge->engine.prepare_to_save();
  Talk& newer = connect();
  EXPECT_TRUE(newer.server.take(newer.client.segment(get())));
  older.exchange();
  EXPECT_EQ(occurrences(older.client.received, "RateLimit-Remaining"), 1);
}

TEST_F(Wire, RestoredConnectionCatchesUpWithWhatTheBypassCarried) {
  load(two_a_minute);
  Talk& talk = connect();
  talk.exchange();
  bridge->restart();
  talk.server.take(talk.client.segment(get()));
  talk.client.take(talk.server.segment(ok()));
  EXPECT_EQ(talk.exchange(), 200);
  EXPECT_EQ(talk.exchange(), 429);
}

TEST_F(Wire, ConnectionThatTookASavedOnesPortsDuringTheRestartIsCounted) {
  const Bytes upload = post(1'000'000);
  const auto upload_end = static_cast<uint32_t>(1'000'000 + upload.size());
  for (const uint32_t client_start : {9U, upload_end, 9'000'000U}) {
    for (const uint32_t server_start : {9U, 9'000'000U}) {
      SCOPED_TRACE(std::to_string(client_start) + " " + std::to_string(server_start));
      load(two_a_minute);
      const Path path{.client_port = 7};
      connect({path, 1'000'000, 1'000'000}).exchange(upload);
      bridge->restart();
      Talk& talk = connect({.path = path,
                            .client_start = client_start,
                            .server_start = server_start,
                            .unseen = true});
      for (int i = 0; i < 9 && !talk.server.got_reset; ++i) talk.exchange();
      EXPECT_GE(talk.requests(), 1);
      EXPECT_LE(talk.requests(), 3);
    }
  }
}

TEST_F(Wire, SavedBytesThatAreCutShortOrForeignRestoreNothing) {
  load(changing + two_per_key);
  connect().exchange();
  const std::vector<uint8_t> saved = bridge->engine.stop_and_save(bridge->now);
  bridge->crash();
  for (size_t size = 21; size < saved.size(); ++size) {
    EXPECT_THROW(bridge->engine.restore(std::span(saved).first(size), bridge->now), base::BadInput);
  }
  for (const size_t version_or_secret : {0, 8}) {
    std::vector<uint8_t> foreign = saved;
    ++foreign[version_or_secret];
    EXPECT_THROW(bridge->engine.restore(foreign, bridge->now), base::BadInput);
  }
  EXPECT_EQ(bridge->engine.restore(saved, bridge->now), 1);
}

TEST_F(Wire, PickedUpConnectionThatVersionOneSavedGoesOn) {
  const Bytes hex =
      "0100000018000000663752cd0e50c4c650000000af5d17fe87647d8400000000000000000000000000000000fa"
      "030000fa03000089130000b11300005d1b000080ee36000000000000000000000043e0098c4004736572766572"
      "636c69656e740800450000340007400040063cb4cb007101c000c0000207cb00710101bcb1eeb555000010bdbc"
      "10fc7f0000587c4f05b65500009c4100500e000000030000000100000000000000000000000000000000000000"
      "00000000000000000000000000000000ffffffffffffff7f00010100000000000000";
  std::vector<uint8_t> saved;
  for (size_t at = 0; at < hex.size(); at += 2)
    saved.push_back(std::stoi(hex.substr(at, 2), nullptr, 16));
  load(two_a_minute);
  Talk& talk = connect({.unseen = true});
  talk.send("the end of a body");
  talk.respond(ok());
  bridge->crash();
  ASSERT_EQ(bridge->engine.restore(saved, bridge->now), 1);
  for (const int status : {200, 200, 429}) EXPECT_EQ(talk.exchange(), status);
  EXPECT_EQ(count(Event::server_probed), 0);
}

TEST_F(Wire, ChangedConnectionGoesOnWhenAReloadTakesItsPortAway) {
  load(changing + two_per_key);
  Talk& talk = connect();
  talk.exchange();
  talk.send(get());
  reload("inspect: {http: 81}\n" + changing + two_per_key);
  talk.respond(ok());
  for (int i = 0; i < 3; ++i) EXPECT_EQ(talk.exchange(), 200);
  EXPECT_EQ(connect().exchange(), 200);
  reload(changing + two_per_key);
  EXPECT_EQ(talk.exchange(), 429);
}

TEST_F(Wire, ChangedStreamOutlastsALongSilence) {
  load("tables: {idle: 1min}\n" + changing + two_per_key);
  Talk& talk = connect();
  talk.exchange(get(), "HTTP/1.1 200 OK\r\n\r\ndata: 1\n\n");
  talk.send();
  wait(10min);
  talk.respond("data: 2\n\n");
  EXPECT_TRUE(talk.client.received.ends_with("data: 1\n\ndata: 2\n\n"));
}

TEST_F(Wire, EveryConnectionOfAFullTableCanWaitForItsQuotaHeaders) {
  load("tables: {connections: 6000}\n" + changing + "rules: [{name: r, limit: 9999/min}]");
  constexpr uint16_t clients = 5500;
  for (const bool asking : {true, false}) {
    for (uint16_t port = 1; port <= clients; ++port) {
      const Path path{.client_port = port};
      if (asking) {
        bridge->receive(Side::outside, {tcp_frame(path, Side::outside, {.flags = syn})});
        bridge->receive(Side::inside, {tcp_frame(path, Side::inside, {0, 1, syn | ack})});
        const uint32_t first = base::load_be32(&bridge->sent(Side::outside).back()[38]) + 1;
        bridge->receive(Side::outside, {tcp_frame(path, Side::outside, {1, first, ack, get()})});
      } else {
        const auto asked = static_cast<uint32_t>(1 + get().size());
        bridge->receive(Side::inside, {tcp_frame(path, Side::inside, {1, asked, ack, ok()})});
      }
    }
  }
  EXPECT_EQ(count(Event::quota_headers_added), clients);
}

}  // namespace
}  // namespace headgate::test
