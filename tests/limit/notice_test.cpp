#include <gtest/gtest.h>

#include <deque>
#include <random>

#include "rig.hpp"

namespace headgate::limit {
namespace {

constexpr Spec ten_an_hour{.scope = Scope::global, .count = 10, .period = 1h};

/// What a host tells the others after it has used all that it can of a key.
Notice spend(ReferenceStore& store, const Spec& spec = ten_an_hour, uint64_t client = 1) {
  Rig rig(spec);
  rig.admitted_of(static_cast<int>(spec.count), 0s, client);
  rig.sync(store, 0s);
  return rig.notices.at(0);
}

TEST(Notices, HostsDecideSpacedRequestsAsOneHostWould) {
  for (const Algorithm algorithm :
       {Algorithm::token_bucket, Algorithm::fixed_window, Algorithm::sliding_window}) {
    for (const uint64_t cost : {1, 3}) {
      Spec spec = ten_an_hour;
      spec.algorithm = algorithm;
      spec.cost = cost;
      ReferenceStore store;
      std::deque<Rig> hosts;
      for (int i = 0; i < 5; ++i) hosts.emplace_back(spec);
      spec.scope = Scope::local;
      Rig alone(spec);
      std::mt19937 random(cost);
      // On a grid of 5 s, so that no key is spent for less than a second.
      for (Duration time = 1s; time < 6h; time += 5s * (1 + random() % 20)) {
        Rig& host = hosts[random() % hosts.size()];
        ASSERT_EQ(host.request(time).admitted(), alone.request(time).admitted())
            << static_cast<int>(algorithm) << " at " << time / 1s << " s, cost " << cost;
        host.sync(store, time);
        for (const Notice& notice : std::exchange(host.notices, {})) {
          for (Rig& other : hosts) other.host.fleet().hear(notice);
        }
      }
    }
  }
}

TEST(Notices, OnlyUseThatSpendsAKeyForASecondMakesOne) {
  ReferenceStore store;
  Rig rig(ten_an_hour);
  rig.admitted_of(9, 0s);
  rig.sync(store, 0s);
  rig.reload({.scope = Scope::global, .count = 10, .period = 9s});
  rig.admitted_of(10, 1s, 2);
  rig.sync(store, 1s);
  EXPECT_TRUE(rig.notices.empty());

  rig.host.fleet().hear(spend(store, ten_an_hour, 3));
  rig.reload(ten_an_hour);
  EXPECT_EQ(rig.request(2s, 3).wait, 6min - 2s);
  EXPECT_EQ(rig.sync(store, 2s), 1U);
  EXPECT_TRUE(rig.notices.empty());
}

TEST(Notices, OneThatTheStoreDeniesLastsForOneSyncAndSeedsNothing) {
  ReferenceStore store;
  Rig rig(ten_an_hour);
  rig.host.fleet().hear(spend(store));
  store.lose_everything();
  EXPECT_TRUE(rig.request(1s).refused());
  rig.sync(store, 1s);
  EXPECT_EQ(rig.admitted_of(20, 1s + 10ms), 10);
}

TEST(Notices, NoneRefusesAfterAWithdrawalOrUnderAnotherLimit) {
  ReferenceStore store;
  Rig rig(ten_an_hour);
  rig.host.fleet().hear(spend(store));
  rig.host.fleet().hear({.name = Client(1).name()});
  EXPECT_EQ(rig.admitted_of(20, 1s), 10);
  rig.host.fleet().hear(spend(store, {.scope = Scope::global, .count = 3, .period = 24h}, 2));
  EXPECT_EQ(rig.admitted_of(20, 1s, 2), 10);
}

TEST(Notices, OneOutlastsAnOlderAnswerThatIsStillOnItsWay) {
  ReferenceStore store;
  Rig rig(ten_an_hour);
  rig.request(0s);
  std::array<Call, 1> call;
  ASSERT_EQ(rig.host.fleet().take(at(0s), call), 1U);
  const Answer older = store.apply(call[0], test_epoch / 1us);
  rig.host.fleet().hear(spend(store));
  rig.request(1ms);
  rig.host.fleet().answer(call[0], older, at(2ms));
  EXPECT_TRUE(rig.request(3ms).refused());
}

TEST(Notices, AreReadOnTheStoresClock) {
  ReferenceStore store;
  Rig rig(ten_an_hour);
  const auto slow_clock = [](Duration time) {
    return base::Now{at(time).mono, at(time).unix_offset - 1h};
  };
  rig.host.fleet().hear_clock(Fleet::all_groups, test_epoch / 1ms, at(0s).mono, slow_clock(1ms));
  rig.host.fleet().hear(spend(store));
  Core& core = rig.host.core(0);
  EXPECT_TRUE(core.reserve(*rig.quota, Client(1), 1, slow_clock(6min - 10ms)).refused());
  EXPECT_TRUE(core.reserve(*rig.quota, Client(1), 1, slow_clock(6min + 10ms)).admitted());
}

TEST(Notices, AFloodOfShorterOnesDoesNotPushOutALongOne) {
  ReferenceStore store;
  Rig rig(ten_an_hour);
  Notice notice = spend(store);
  rig.host.fleet().hear(notice);
  --notice.until_us;
  for (uint64_t client = 2; client < 5000; ++client) {
    notice.name = Client(client).name();
    rig.host.fleet().hear(notice);
  }
  EXPECT_TRUE(rig.request(1s).refused());
  EXPECT_TRUE(rig.request(1s, 5000).admitted());
}

}  // namespace
}  // namespace headgate::limit
