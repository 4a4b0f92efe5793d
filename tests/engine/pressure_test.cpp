#include "wire.hpp"

namespace headgate::test {
namespace {

constexpr uint32_t table_size = 128;

/// An honest client and a limited one, which must fare the same whatever else goes on.
class Pressure : public Wire {
 protected:
  static Bytes settings(const Bytes& more, const Bytes& tables = "") {
    return "tables: {connections: 128, keys: 256" + tables + "}\n" + more +
           "rules: [{name: r, match: {path: /}, key: 'header:K', missing_key: skip, limit: 1/h},"
           "{name: q, match: {path: /q}, algorithm: leaky_bucket, limit: 1/s, queue: 20, "
           "max_delay: "
           "1min}]";
  }

  void start(const Bytes& more = "", const Bytes& tables = "") {
    load(settings(more, tables));
    connect().exchange(limited_);
  }

  void expect_business_as_usual() {
    EXPECT_EQ(connect({.path = {.client = "192.0.2.200"}}).exchange(), 200);
    EXPECT_EQ(connect().exchange(limited_), 429);
    EXPECT_LE(stats().connections.get(), stats().connection_capacity.get() * 17 / 16);
  }

  /// Runs `step` ten times the table's size, with checks in between.
  template <class Step>
  void press(uint32_t size, Step step) {
    for (uint32_t i = 0; i < 10 * size && !HasFailure(); ++i) {
      step(i);
      if (i % size == size - 1) expect_business_as_usual();
    }
  }

  static Path stranger(uint32_t n) {
    return {.client = "10.0." + std::to_string(n >> 8) + "." + std::to_string(n & 255),
            .client_port = 9};
  }

  /// A connection that nobody listens to, which keeps the test's own work small.
  void open_and_send(const Path& path, const Bytes& data) {
    bridge->receive(Side::outside, {tcp_frame(path, Side::outside, {.flags = syn})});
    bridge->receive(Side::inside, {tcp_frame(path, Side::inside, {0, 1, syn | ack})});
    bridge->receive(Side::outside, {tcp_frame(path, Side::outside, {1, 1, ack, data})});
    deliver();
    strays.clear();
  }

 private:
  Bytes limited_ = get("/", "K: limited\r\n");
};

TEST_F(Pressure, ForgedPacketsNeverEvictEstablishedConnections) {
  start();
  Talk& old = connect();
  old.send(post(2 * get().size()) + get());
  press(table_size, [&](uint32_t n) {
    bridge->receive(Side::outside, {tcp_frame(stranger(n), Side::outside, {.flags = syn}),
                                    tcp_frame(stranger(n + 5000), Side::outside, {.data = get()})});
    bridge->sent(Side::inside).clear();
    EXPECT_LE(stats().half_open.get(), table_size / 4);
  });
  const uint64_t seen = requests().seen;
  EXPECT_EQ(old.exchange(), 200);
  EXPECT_EQ(requests().seen, seen) << "the body was taken for a request";
  EXPECT_GT(count(Event::evicted_half_open), 9 * table_size);
}

TEST_F(Pressure, HalfOpenEntriesLastTenSeconds) {
  start();
  prepare().send({}, syn);
  wait(9s);
  EXPECT_EQ(stats().half_open.get(), 1);
  wait(2s);
  EXPECT_EQ(stats().half_open.get(), 0);
}

TEST_F(Pressure, EvictedConnectionIsPickedUpAgainAndAShiftedOneIsKept) {
  start("response: {keep_alive: true}\n");
  Talk& shifted = connect();
  reload(settings(""));
  Talk& plain = connect();
  plain.dial.unseen = true;
  reload(settings("response: {keep_alive: true}\n"));
  EXPECT_EQ(shifted.exchange(get("/", "K: limited\r\n")), 429);
  shifted.send();
  reload(settings(""));
  wait(5s);
  press(table_size, [&](uint32_t n) { open_and_send(stranger(n), ""); });
  EXPECT_GT(count(Event::evicted_idle), 8 * table_size);
  EXPECT_GT(count(Uninspected::table_full), 0);
  EXPECT_EQ(plain.exchange(get("/", "K: limited\r\n")), 429);
  EXPECT_EQ(shifted.exchange(), 200);
}

TEST_F(Pressure, ShiftedConnectionIsResetWhenItMustGo) {
  start("response: {keep_alive: true}\n");
  Talk& shifted = connect();
  shifted.exchange(get("/", "K: limited\r\n"));
  shifted.send();
  wait(5s);
  for (uint32_t n = 0; n < 2 * table_size; ++n) connect().exchange(get("/", "K: limited\r\n"));
  EXPECT_TRUE(shifted.client.got_reset && shifted.server.got_reset);
  EXPECT_GT(count(Event::evicted_and_reset), 0);
  expect_business_as_usual();
}

TEST_F(Pressure, OnFullDropTurnsNewcomersAwayOnlyWhileAllAreBusy) {
  start("", ", on_full: drop");
  for (uint32_t n = 0; n < 10 * table_size; ++n) {
    const Path path = stranger(n);
    if (n < table_size) open_and_send(path, "");
    if (n >= table_size) inject(Side::outside, tcp_frame(path, Side::outside, {.flags = syn}));
  }
  EXPECT_GE(count(Drop::table_full), 9 * table_size);
  wait(2s);
  EXPECT_EQ(connect().exchange(), 200);
}

TEST_F(Pressure, InventedKeysNeverFreeALimitedClient) {
  start();
  press(256, [&](uint32_t n) {
    open_and_send(stranger(n), get("/", "K: " + std::to_string(n) + "\r\n"));
  });
}

TEST_F(Wire, ConnectionWaitsOnceHalfAMegabyteOfItIsUnacknowledged) {
  for (const bool one_way : {false, true}) {
    load(one_a_minute);
    Talk& talk = connect({.one_way = one_way});
    const Bytes empty_lines(1200, '\n');
    for (int segment = 0; segment < 410; ++segment) talk.send(empty_lines);
    const Segment last = talk.send(empty_lines);
    EXPECT_EQ(talk.server.received.size(), (one_way ? 411 : 410) * empty_lines.size());
    talk.respond();
    talk.resend(last);
    EXPECT_EQ(talk.exchange(), 200);
  }
}

TEST_F(Pressure, UnfinishedHeadIsResetAfterAMinute) {
  start();
  Talk& slow = connect();
  for (int i = 0; i < 6; ++i) {
    EXPECT_FALSE(slow.server.got_reset);
    slow.send(i == 0 ? "GET / HTTP/1.1\r\n" : "A: b\r\n");
    wait(10s);
  }
  EXPECT_TRUE(slow.server.got_reset && slow.client.got_reset);
  EXPECT_EQ(count(Event::head_timed_out), 1);
}

TEST_F(Pressure, OldestOrLargestUnfinishedHeadIsResetAndNeverPassesUnread) {
  struct Case {
    bool one_client;
    size_t head_bytes;
    uint32_t room;
    Event event;
  };
  for (const Case& test :
       {Case{true, 9, 256, Event::head_over_client_cap}, Case{false, 9, 512, Event::head_evicted},
        Case{false, 30'000, 115, Event::head_evicted}}) {
    load("rules: [{name: r, key: 'header:K', missing_key: skip, limit: 1/h}]");
    connect().exchange(get("/", "K: limited\r\n"));
    Talk& oldest = connect();
    oldest.send("GET / HTTP/1.1\r\n");
    press(test.room, [&](uint32_t n) {
      const Path path =
          test.one_client ? Path{.client_port = static_cast<uint16_t>(n + 1)} : stranger(n);
      open_and_send(path, "GET /" + Bytes(test.head_bytes, 'x'));
    });
    // When it is bytes that run out, the largest heads go.
    EXPECT_EQ(oldest.server.got_reset && oldest.client.got_reset, test.head_bytes < 100);
    EXPECT_GE(count(test.event), 8 * test.room);
  }
}

TEST_F(Pressure, FullLeakyQueueRefusesAndHoldsNoMore) {
  start();
  press(20, [&](uint32_t n) {
    open_and_send({.client_port = static_cast<uint16_t>(n + 1)}, get("/q"));
  });
  EXPECT_EQ(requests().delayed, 20);
  EXPECT_EQ(stats().held_frames.get(), 20);
}

TEST_F(Pressure, SegmentsPastHolesCannotCrowdOutDelayedRequests) {
  start();
  for (uint32_t n = 0; n < 100; ++n) {
    open_and_send(stranger(n), "");
    std::vector<Bytes> burst;
    for (uint32_t at = 2; at < 200; ++at) {
      burst.push_back(tcp_frame(stranger(n), Side::outside, {at, 1, ack, "x"}));
    }
    bridge->receive(Side::outside, burst);
  }
  EXPECT_LE(bridge->buffers_out, engine::Engine::kept_frames(table_size) / 2);
  EXPECT_GT(count(Event::hold_full), 0);
  connect().send(get("/q"));
  connect().send(get("/q"));
  EXPECT_EQ(requests().delayed, 1);
  expect_business_as_usual();
  wait(11s);
  EXPECT_EQ(stats().held_frames.get(), 0);
}

TEST_F(Pressure, WithoutBuffersTrafficCrossesAndRefusalsAreAnsweredLater) {
  start();
  bridge->has_buffers = false;
  EXPECT_EQ(connect().exchange(), 200);
  Talk& talk = connect();
  const Segment request = talk.send(get("/", "K: limited\r\n"));
  EXPECT_EQ(talk.server.received, "");
  EXPECT_GT(count(Drop::no_buffer), 0);
  bridge->has_buffers = true;
  talk.resend(request);
  EXPECT_TRUE(talk.client.received.starts_with("HTTP/1.1 429") && talk.server.got_reset);
}

}  // namespace
}  // namespace headgate::test
