#include <gtest/gtest.h>

#include <atomic>
#include <thread>
#include <vector>

#include "rig.hpp"

namespace headgate::limit {
namespace {

TEST(Rules, RefusedRequestDrainsNoOtherQuota) {
  Rig site({.rule = 1, .count = 10, .period = 1h});
  const Quota& user = site.host.quota({.rule = 2, .count = 2, .period = 1h});
  Core& core = site.host.core(0);
  for (int i = 0; i < 8; ++i) {
    const Outcome first = site.request(0s);
    if (core.reserve(user, Client(2), 1, at(0s)).refused()) {
      core.refund(*site.quota, Client(1), 1, at(0s), first);
    }
  }
  EXPECT_EQ(site.remaining(0s), 8U);
  EXPECT_TRUE(core.known_refusal(user, Client(2).hash(), 1, at(0s)));
  EXPECT_EQ(core.wait(user, Client(2), 1, at(0s)), 30min);
  EXPECT_EQ(core.wait(*site.quota, Client(1), 1, at(0s)), 0s);
  EXPECT_EQ(site.admitted_of(10, 0s), 8);
}

TEST(Rules, StatusIsChargedLaterEvenBeyondTheBudget) {
  Rig rig({.count = 2, .period = 1min});
  Core& core = rig.host.core(0);
  std::vector<Charge> tickets;
  for (int i = 0; i < 3; ++i) {
    const Outcome outcome = core.check(*rig.quota, Client(1), 1, at(0s));
    ASSERT_TRUE(outcome.admitted());
    tickets.emplace_back(*rig.quota, Client(1), 1, outcome);
  }
  for (const Charge& ticket : tickets) core.charge(ticket, at(0s));
  EXPECT_EQ(core.check(*rig.quota, Client(1), 1, at(0s)).wait, 1min);
}

TEST(Rules, OpenConnectionsAreCountedUntilReleasedOnAnyWorker) {
  Rig rig({.open = true, .count = 2}, {1000, 2, 4});
  const Charge ticket(*rig.quota, Client(1), 1, rig.request(0s));
  EXPECT_EQ(rig.admitted_of(3, 24h), 1);
  rig.host.core(1).release(ticket, at(24h));
  EXPECT_EQ(rig.admitted_of(3, 24h), 1);
}

TEST(Workers, SlowKeyIsExactOnAnyNumber) {
  for (const Algorithm algorithm : all_algorithms) {
    Rig rig({.algorithm = algorithm, .count = 100, .period = 1min, .queue = 99, .max_delay = 1h},
            {1000, 8, 4});
    int admitted = 0;
    for (unsigned i = 0; i < 400; ++i) admitted += rig.request(0s, 1, i / 9 % 8).admitted() ? 1 : 0;
    EXPECT_EQ(admitted, 100);
  }
}

TEST(Workers, IdleTokensGoBackWithinASyncInterval) {
  Rig rig({.count = 100'000, .period = 24h}, {1000, 2, 4});
  ASSERT_EQ(rig.admitted_of(50, 0s), 50);
  EXPECT_LT(rig.host.standing(*rig.quota, Client(1).hash(), at(0s)).remaining, 99'950U);
  Core& core = rig.host.core(0);
  ASSERT_LE(core.next_deadline(), at(10ms).mono);
  core.tick(at(10ms));
  EXPECT_EQ(rig.host.standing(*rig.quota, Client(1).hash(), at(10ms)).remaining, 99'950U);
  EXPECT_EQ(core.next_deadline(), base::never);
}

TEST(Workers, TokensOnCoresCountAgainstTheBurst) {
  Rig rig({.count = 1'000'000, .burst = 1000}, {1000, 2, 4});
  ASSERT_EQ(rig.admitted_of(50, 0s), 50);
  int admitted = 0;  // The bucket has long been full again.
  for (unsigned i = 0; i < 3000; ++i) admitted += rig.request(5ms, 1, i < 1500).admitted() ? 1 : 0;
  EXPECT_LE(admitted, 1000);
  EXPECT_GE(admitted, 950);
}

TEST(Workers, ClearReachesEveryCore) {
  for (const uint64_t count : {5, 5000}) {
    Rig rig({.count = count, .period = 24h}, {1000, 2, 4});
    rig.admitted_of(100, 0s);
    EXPECT_TRUE(rig.host.clear(Client(1).hash()));
    EXPECT_EQ(rig.admitted_of(6000, 0s), static_cast<int>(count));
    EXPECT_FALSE(rig.host.clear(Client(2).hash()));
  }
}

TEST(Threads, ShareOneLimitBesideSyncAndControl) {
  constexpr unsigned workers = 3;
  constexpr int limit = 9000;
  for (const Algorithm algorithm : {Algorithm::token_bucket, Algorithm::sliding_window}) {
    for (const Scope scope : {Scope::local, Scope::global}) {
      Rig rig({.algorithm = algorithm, .scope = scope, .count = limit, .period = 24h},
              {200, workers, 4});
      std::atomic<int> admitted = 0;
      std::atomic<unsigned> done = 0;
      std::vector<std::jthread> threads;
      threads.reserve(workers);
      for (unsigned worker = 0; worker < workers; ++worker) {
        threads.emplace_back([&, worker] {
          for (int i = 0; i < limit / 2; ++i) {
            admitted += rig.request(i * 10us, 1, worker).admitted() ? 1 : 0;
            if (i % 8 == 0) rig.request(i * 10us, 2 + i * workers + worker, worker);
          }
          rig.host.core(worker).tick(at(1s));
          ++done;
        });
      }
      ReferenceStore store;
      for (Duration time = 0s; done < workers; time = std::min<Duration>(time + 1ms, 1s)) {
        rig.sync(store, time);
        rig.host.fleet().hear({Client(1).name(), 1, 1, 0, 0, rig.quota->terms});
        EXPECT_LE(rig.host.stats(at(time)).keys, 400U);
        std::this_thread::yield();
      }
      threads.clear();
      EXPECT_EQ(admitted + rig.admitted_of(limit, 1s), limit);
    }
  }
}

TEST(Table, HoldsAsManyKeysAsItsSize) {
  constexpr int keys = 5000;
  Rig rig({.count = 1, .period = 1h}, {keys, 1, 4});
  int admitted = 0;
  for (int key = 0; key < 2 * keys; ++key) admitted += rig.admitted_of(1, 0s, key % keys);
  const Stats stats = rig.host.stats(at(0s));
  EXPECT_EQ(admitted, keys);
  EXPECT_EQ(stats.keys, uint64_t{keys});
  EXPECT_EQ(stats.evictions + stats.overflows, 0U);
  EXPECT_EQ(rig.host.stats(at(1h)).keys, 0U);
}

TEST(Table, AFewKeysInALargeTableAreCountedExactlyAndManyRoughly) {
  Rig rig({.count = 1, .period = 1h}, {200'000, 1, 4});
  uint64_t keys = 0;
  for (const uint64_t goal : {1, 3, 32'768, 60'000}) {
    while (keys < goal) rig.request(0s, keys++);
    const auto counted = static_cast<double>(rig.host.stats(at(0s)).keys);
    EXPECT_NEAR(counted, static_cast<double>(goal), goal <= 32'768 ? 0 : 2000);
  }
}

TEST(Table, InventedKeysNeverFreeALimitedClientNorRefuseAnHonestOne) {
  for (const Algorithm algorithm : all_algorithms) {
    Rig rig({.algorithm = algorithm, .count = 10, .period = 1h, .queue = 9, .max_delay = 1h},
            {300, 1, 4});
    ASSERT_EQ(rig.admitted_of(10, 0s), 10);
    int admitted = 0;
    for (int key = 0; key < 3000; ++key) admitted += rig.admitted_of(1, key * 1ms, 2 + key);
    EXPECT_EQ(admitted, 3000);
    EXPECT_TRUE(rig.request(3s).refused());
    EXPECT_GT(rig.host.stats(at(3s)).evictions, 2000U);
  }
}

TEST(Table, FullOfRefusingKeysSharesOneOverflowBucket) {
  Rig rig({.count = 1, .period = 1h}, {100, 1, 4});
  int admitted = 0;
  for (int key = 0; key < 2000; ++key) admitted += rig.admitted_of(1, 0s, key % 1000);
  EXPECT_LE(admitted, 200);
  EXPECT_EQ(rig.request(0s, 5000).source, Outcome::Source::overflow);
  EXPECT_EQ(rig.host.stats(at(0s)).evictions, 0U);
  EXPECT_GT(rig.host.stats(at(0s)).overflows, 800U);
  EXPECT_EQ(rig.request(1h, 5000).source, Outcome::Source::host);
}

TEST(Table, LogsOutOfMemoryNeverAdmitTooMuchAndRecover) {
  Rig rig({.algorithm = Algorithm::sliding_log, .count = 8000, .period = 1min}, {20, 1, 4});
  for (int key = 0; key < 3; ++key) {
    int admitted = 0;
    for (int i = 0; i < 8100; ++i) admitted += rig.admitted_of(1, key * 1s + i * 1us, key);
    EXPECT_EQ(admitted, 8000);
  }
  const uint64_t merges = rig.host.stats(at(3s)).log_merges;
  EXPECT_GT(merges, 0U);
  for (int i = 0; i < 8000; ++i) rig.request(1h + i * 1us, 9);
  EXPECT_EQ(rig.host.stats(at(2h)).log_merges, merges);
}

}  // namespace
}  // namespace headgate::limit
