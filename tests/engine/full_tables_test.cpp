// The key table, the set of held frames and the order of eviction, each at ten times its size.

#include <malloc.h>

#include "wire.hpp"

namespace headgate::test {
namespace {

constexpr uint32_t held_frames = 4096;

class FullTables : public Wire {
 protected:
  /// `rule` follows one by which a client is limited from the start.
  void start(const Bytes& settings, const Bytes& rule) {
    bridge.reset();
    load(settings + "\nrules:\n- {name: r, match: {path: /}, key: 'header:K', limit: 1/h, " +
         "scope: local}\n" + rule);
    connect().exchange(limited_);
  }

  /// Runs `step` ten times `size`, while an honest and a limited client fare as ever.
  template <class Step>
  void press(uint32_t size, Step step) {
    size_t heap = 0;
    for (uint32_t round = 0; round < 10 && !HasFailure(); ++round) {
      const size_t before = heap_bytes();
      for (uint32_t n = 0; n < size; ++n) step(round * size + n);
      // The first rounds fill the tables, whose held frames are allocations here.
      if (round >= 2) heap += heap_bytes() - before;
      EXPECT_EQ(connect().exchange(get("/other")), 200);
      EXPECT_EQ(connect().exchange(limited_), 429);
    }
    EXPECT_LT(static_cast<ptrdiff_t>(heap), 16 << 10) << "memory grew";
  }

  static Path stranger(uint32_t n) {
    return {.client = "10.0." + std::to_string(n >> 8) + "." + std::to_string(n & 255),
            .client_port = 9};
  }

  /// A new connection's first request. Returns whether it crossed at once.
  bool crosses(uint32_t n, const Bytes& request) { return crosses(stranger(n), request); }
  bool crosses(const Path& path, const Bytes& request) {
    bridge->receive(Side::outside, {tcp_frame(path, Side::outside, {.flags = syn})});
    bridge->receive(Side::inside, {tcp_frame(path, Side::inside, {0, 1, syn | ack})});
    bridge->receive(Side::outside, {tcp_frame(path, Side::outside, {1, 1, ack, request})});
    const bool crossed = bridge->sent(Side::inside).back().ends_with(request);
    for (const Side side : {Side::inside, Side::outside}) bridge->sent(side).clear();
    return crossed;
  }

  void close(uint32_t n) {
    const Path path = stranger(n);
    bridge->receive(Side::inside, {tcp_frame(path, Side::inside, {1, 1, rst})});
    bridge->sent(Side::outside).clear();
  }

  /// Takes every place for a held frame, with delayed requests and the segments behind them.
  void fill_held_frames() {
    for (uint32_t n = 60'000; stats().held_frames.get() < held_frames; ++n) {
      ASSERT_LT(n, 65'000);
      const Bytes request = get("/q", "K: " + std::to_string(n / 50) + "\r\n");
      if (crosses(n, request)) continue;
      for (uint32_t at = 0; at < 8 && stats().held_frames.get() < held_frames / 4; ++at) {
        const auto seq = static_cast<uint32_t>(2 + request.size() + at);
        bridge->receive(Side::outside, {tcp_frame(stranger(n), Side::outside, {seq, 1, ack, "x"})});
      }
    }
  }

  [[nodiscard]] uint64_t event(std::string_view name) const {
    for (const policy::NamedCount& counted : bridge->policy.stats().events) {
      if (counted.name == name) return counted.value;
    }
    ADD_FAILURE() << "no event " << name;
    return 0;
  }

  static Bytes with_key(const Bytes& path, uint32_t key) {
    return get(path, "K: " + std::to_string(key) + "\r\n");
  }

  const Bytes queue_ =
      "- {name: q, match: {path: /q}, key: 'header:K', algorithm: leaky_bucket, limit: 20/min, "
      "queue: 100, max_delay: 2h, scope: local}\n";

 private:
  static size_t heap_bytes() {
    const struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
  }

  Bytes limited_ = get("/", "K: limited\r\n");
};

TEST_F(FullTables, InventedKeysReplaceEachOtherAndAreCounted) {
  start("tables: {keys: 256}", "- {name: k, match: {path: /k}, key: 'header:K', limit: 9/h}");
  press(256, [&](uint32_t n) { EXPECT_TRUE(crosses(n, with_key("/k", n))); });
  EXPECT_GT(event("key_evicted"), 8 * 256);
  EXPECT_EQ(event("key_overflow"), 0);
}

TEST_F(FullTables, NewKeysShareOneBucketWhileAllOthersAreSpent) {
  start("tables: {keys: 256}", "");
  uint32_t admitted = 0;
  press(256, [&](uint32_t n) { admitted += crosses(n, with_key("/", n)); });
  EXPECT_GE(admitted, 255);
  EXPECT_LT(admitted, 2 * 256);
  EXPECT_GT(event("key_overflow"), 8 * 256);
}

TEST_F(FullTables, ClosedConnectionsGoBeforeAnIdleOne) {
  start("tables: {connections: 128}", "");
  Talk& idle = connect();
  wait(5s);
  press(128, [&](uint32_t n) {
    EXPECT_TRUE(crosses(n, get("/other")));
    close(n);
  });
  EXPECT_GT(count(Event::evicted_closed), 8 * 128);
  EXPECT_EQ(count(Event::evicted_idle), 0);
  EXPECT_EQ(idle.exchange("no request\r\n\r\n"), 400) << "it was forgotten";
}

TEST_F(FullTables, ProxiedAndDroppedConnectionsOutlastIdleOnes) {
  start(
      "tables: {connections: 128}\ninspect: {http: [80, 81], proxy_protocol: [81]}\n"
      "trusted_proxies: [192.0.2.99]",
      "- {name: a, match: {path: /a}, limit: 1/h}\n"
      "- {name: d, match: {path: /d}, limit: 1/s, action: drop}");
  Talk& proxied = connect({.path = {.client = "192.0.2.99", .server_port = 81}});
  proxied.send("PROXY TCP4 198.51.100.1 203.0.113.1 5000 81\r\n");
  EXPECT_EQ(proxied.exchange(get("/a")), 200);
  Talk& dropped = connect();
  EXPECT_EQ(dropped.exchange(get("/d")), 200);
  const Segment refused = dropped.send(get("/d"));
  wait(5s);
  press(128, [&](uint32_t n) { EXPECT_TRUE(crosses(n, get("/other"))); });
  EXPECT_GT(count(Event::evicted_idle), 8 * 128);
  EXPECT_EQ(proxied.exchange(get("/a")), 429);
  dropped.resend(refused);
  EXPECT_EQ(requests().refused, 12) << "the dropped request was judged again";
  EXPECT_EQ(dropped.requests(), 1);
}

TEST_F(FullTables, DelayThatCannotBeHeldIsRefusedAndTheHeldOnesStillLeave) {
  start("", queue_);
  fill_held_frames();
  const uint64_t delayed = requests().delayed;
  crosses(0, with_key("/q", 0));
  press(held_frames, [&](uint32_t n) { EXPECT_FALSE(crosses(n + 1, with_key("/q", 0))); });
  EXPECT_EQ(requests().delayed, delayed);
  EXPECT_EQ(stats().held_frames.get(), held_frames);
  EXPECT_GE(event("waits_full"), 10 * held_frames);
  wait(5min);
  EXPECT_EQ(stats().held_frames.get(), 0);
  EXPECT_GE(bridge->sent(Side::inside).size() + strays.size(), delayed);
}

TEST_F(FullTables, OneClientGetsOnlyHalfOfTheHeldFrames) {
  start("", queue_);
  for (uint16_t port = 1; port <= 3000; ++port) {
    crosses({.client = "10.9.9.9", .client_port = port}, with_key("/q", port / 50));
  }
  EXPECT_EQ(stats().held_frames.get(), held_frames / 2);
  const uint64_t delayed = requests().delayed;
  crosses(1, with_key("/q", 1));
  EXPECT_EQ(requests().delayed, delayed + 1);
}

TEST_F(FullTables, OneClientCannotTakeTheHeldFramesByPipelining) {
  start("", queue_);
  const Bytes request = with_key("/q", 0);
  for (uint16_t port = 1; port <= 40; ++port) {
    const Path path{.client = "10.9.9.9", .client_port = port};
    crosses(path, request);
    for (uint32_t n = 1; n <= 120; ++n) {
      const auto seq = static_cast<uint32_t>(1 + n * request.size());
      bridge->receive(Side::outside, {tcp_frame(path, Side::outside, {seq, 1, ack, request})});
    }
  }
  EXPECT_GT(count(Event::hold_full), 0);
  EXPECT_LE(stats().held_frames.get(), held_frames / 2);
  const uint64_t delayed = requests().delayed;
  for (int i = 0; i < 2; ++i) crosses(i, with_key("/q", 1));
  EXPECT_EQ(requests().delayed, delayed + 1);
}

TEST_F(FullTables, ExactCallThatCannotBeHeldFollowsOnFailure) {
  for (const Bytes on_failure : {"allow", "refuse"}) {
    start("redis: {url: 'redis://127.0.0.1', on_failure: " + on_failure + "}",
          queue_ + "- {name: e, match: {path: /e}, limit: 9/h, scope: exact}");
    fill_held_frames();
    EXPECT_EQ(connect().exchange(get("/e")), on_failure == "allow" ? 200 : 429);
    EXPECT_EQ(event("waits_full"), 1);
  }
}

TEST_F(FullTables, PlanLookUpThatCannotBeHeldGetsTheDefaultPlan) {
  start("redis: {url: 'redis://127.0.0.1'}\nplans: {limits: {free: 1/h}, default: free}",
        queue_ + "- {name: p, match: {path: /p}, key: 'header:K', limit: plan, scope: local}");
  fill_held_frames();
  EXPECT_EQ(connect().exchange(with_key("/p", 1)), 200);
  EXPECT_EQ(connect().exchange(with_key("/p", 2)), 429);
  EXPECT_EQ(event("waits_full"), 2);
}

}  // namespace
}  // namespace headgate::test
