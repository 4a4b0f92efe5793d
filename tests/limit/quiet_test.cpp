#include <gtest/gtest.h>

#include <random>

#include "rig.hpp"

namespace headgate::limit {
namespace {

constexpr Spec thousand_a_day{
    .algorithm = Algorithm::fixed_window, .scope = Scope::global, .count = 1000, .period = 24h};

double counted_in(ReferenceStore& store, const Rig& rig, Duration time) {
  return store
      .apply(Limiter::question_about(*rig.quota, Client(1).name()), (test_epoch + time) / 1us)
      .a;
}

TEST(Quiet, ClientsFarFromTheirLimitCostOneUpdateInTenSeconds) {
  constexpr int clients = 200;
  ReferenceStore store;
  Rig rig({.scope = Scope::global, .count = 1000, .period = 1min});
  rig.host.fleet().set_hosts(3);
  size_t calls = 0;
  for (int step = 0; step < 32 * clients; ++step) {
    const Duration time = step * 5ms;
    ASSERT_TRUE(rig.request(time, step % clients).admitted());
    const size_t made = rig.sync(store, time);
    if (time >= 12s) calls += made;
  }
  EXPECT_EQ(calls, 2U * clients);
}

TEST(Quiet, UseWaitsTenSecondsAtMostAndNotForAStop) {
  ReferenceStore store;
  Rig rig(thousand_a_day);
  rig.request(0s);
  ASSERT_EQ(rig.sync(store, 0s), 1U);  // A host must learn at once what a new key has left.
  rig.admitted_of(3, 1ms);
  EXPECT_EQ(rig.sync(store, 1ms + 10ms), 0U);
  rig.sync(store, 1ms + 10s);
  EXPECT_EQ(counted_in(store, rig, 11s), 4);
  rig.admitted_of(3, 10s + 2ms);
  rig.host.fleet().flush();
  rig.sync(store, 10s + 2ms);
  EXPECT_EQ(counted_in(store, rig, 11s), 7);
}

TEST(Quiet, KeyThatWasNotHeardOfLatelyOrHasLittleLeftDoesNotWait) {
  ReferenceStore store;
  Rig rig(thousand_a_day);
  for (const auto& [time, requests] : {std::pair(0s, 1), {20s, 1}, {21s, 900}, {22s, 1}}) {
    rig.sync(store, time - 20ms);
    rig.admitted_of(requests, time);
    EXPECT_EQ(rig.sync(store, time), 1U) << time.count();
  }
}

TEST(Quiet, LeasesAreInTheLastReport) {
  ReferenceStore store;
  Spec spec = thousand_a_day;
  spec.count = 1'000'000;
  Rig rig(spec, {1000, 2, 4});
  ASSERT_EQ(rig.admitted_of(50, 0s), 50);
  rig.host.return_leases(at(0s));
  rig.host.fleet().flush();
  rig.sync(store, 0s);
  EXPECT_EQ(counted_in(store, rig, 0s), 50);
}

TEST(Quiet, OneHostDecidesAsItWouldAlone) {
  for (const Algorithm algorithm :
       {Algorithm::token_bucket, Algorithm::fixed_window, Algorithm::sliding_window}) {
    ReferenceStore store;
    Rig shared({.algorithm = algorithm, .scope = Scope::global, .count = 1000, .period = 1min});
    Rig alone({.algorithm = algorithm, .count = 1000, .period = 1min});
    std::mt19937 random(1);
    for (Duration time = 0s; time < 10min; time += 1ms * (1 + random() % 900)) {
      const auto requests = static_cast<int>(random() % 150 == 0 ? random() % 1500 : 1);
      ASSERT_EQ(shared.admitted_of(requests, time), alone.admitted_of(requests, time));
      ASSERT_EQ(shared.remaining(time), alone.remaining(time))
          << static_cast<int>(algorithm) << " at " << time / 1ms;
      shared.sync(store, time);
    }
  }
}

}  // namespace
}  // namespace headgate::limit
