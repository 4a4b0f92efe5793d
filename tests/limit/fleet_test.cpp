#include <gtest/gtest.h>

#include <vector>

#include "rig.hpp"

namespace headgate::limit {
namespace {

constexpr std::array global_algorithms{Algorithm::token_bucket, Algorithm::fixed_window,
                                       Algorithm::sliding_window};

Spec daily(Scope scope, uint64_t count, Algorithm algorithm = Algorithm::token_bucket) {
  return {.algorithm = algorithm,
          .scope = scope,
          .count = count,
          .period = 24h,
          .queue = count - 1,
          .max_delay = 24h};
}

/// What a host that has never seen the key finds to be left.
uint64_t left_in(ReferenceStore& store, const Spec& spec, Duration time) {
  Rig stranger(spec);
  stranger.host.core(0).check(*stranger.quota, Client(1), 1, at(time));
  stranger.sync(store, time);
  return stranger.remaining(time);
}

std::vector<Call> take_calls(Rig& rig, Duration time, size_t most = 1000) {
  std::vector<Call> calls(most);
  calls.resize(rig.host.fleet().take(at(time), calls));
  return calls;
}

TEST(Global, UseIsCountedOnceAndOnlyAdmissionsCauseCalls) {
  for (const Algorithm algorithm : global_algorithms) {
    ReferenceStore store;
    const Spec spec = daily(Scope::global, 5, algorithm);
    Rig rig(spec);
    for (int i = 0; i < 8; ++i) {
      EXPECT_EQ(rig.request(i * 20ms).admitted(), i < 5);
      EXPECT_EQ(rig.sync(store, i * 20ms), i < 5 ? 1U : 0U);
    }
    EXPECT_EQ(left_in(store, spec, 1s), 0U);
    EXPECT_GT(store.expires_us(Client(1).name()), (test_epoch + 24h) / 1us);
  }
}

TEST(Global, FailedCallCountsOnceWhetherOrNotItArrived) {
  for (const Algorithm algorithm : global_algorithms) {
    for (const bool arrived : {false, true}) {
      ReferenceStore store;
      const Spec spec = daily(Scope::global, 100, algorithm);
      Rig rig(spec);
      rig.admitted_of(7, 0s);
      const Call call = take_calls(rig, 0s).at(0);
      if (arrived) store.apply(call, test_epoch / 1us);
      rig.admitted_of(1, 1s);
      EXPECT_TRUE(take_calls(rig, 1s).empty());
      rig.host.fleet().fail(call, at(1s));
      rig.sync(store, 2s);
      EXPECT_EQ(left_in(store, spec, 2s), 92U);
    }
  }
}

TEST(Global, StoreThatCameBackEmptyIsSeededOnce) {
  for (const Algorithm algorithm : global_algorithms) {
    ReferenceStore store;
    const Spec spec = daily(Scope::global, 100, algorithm);
    std::array rigs{Rig(spec), Rig(spec)};
    for (Rig& rig : rigs) {
      rig.admitted_of(30, 0s);
      rig.sync(store, 0s);
    }
    store.lose_everything();
    for (Rig& rig : rigs) {
      rig.host.fleet().reseed();
      rig.sync(store, 1s);
    }
    EXPECT_EQ(left_in(store, spec, 1s), 40U);
  }
}

TEST(Global, ClearedKeyIsNotSeededAgainAndIsForgottenByName) {
  for (const Algorithm algorithm : global_algorithms) {
    ReferenceStore store;
    const Spec spec = daily(Scope::global, 10, algorithm);
    Rig rig(spec);
    rig.admitted_of(9, 0s);
    rig.sync(store, 0s);
    store.clear(Client(1).name(), test_epoch / 1us);
    ASSERT_EQ(rig.admitted_of(5, 1s), 1);
    const Call late = take_calls(rig, 1s).at(0);
    rig.host.fleet().forget(Client(1).name());
    rig.host.fleet().answer(late, store.apply(late, (test_epoch + 1s) / 1us), at(1s));
    EXPECT_EQ(left_in(store, spec, 1s), 9U);
    EXPECT_EQ(rig.admitted_of(20, 1s), 10);
  }
}

TEST(Global, UnconfirmedUseIsCappedAtTheHostsShare) {
  Rig rig(daily(Scope::global, 3000));
  rig.host.fleet().set_hosts(3);
  int wakes = 0;
  rig.host.fleet().on_wake([&] { ++wakes; });
  rig.host.fleet().arm();
  EXPECT_EQ(rig.admitted_of(3000, 0s), 1000);
  EXPECT_EQ(wakes, 1);
  EXPECT_GT(rig.host.stats(at(0s)).share_refusals, 0U);
}

TEST(Global, KeysNearestTheirLimitGoFirstWithinTheBudget) {
  Rig rig(daily(Scope::global, 10));
  rig.host.fleet().configure({.keys_per_second = 500});
  for (int key = 2; key < 100; ++key) rig.request(0s, key);
  rig.admitted_of(9, 0s);
  const std::vector<Call> calls = take_calls(rig, 0s);
  ASSERT_EQ(calls.size(), 10U);
  EXPECT_EQ(calls[0].name, Client(1).name());
  EXPECT_TRUE(take_calls(rig, 0s).empty());
  EXPECT_GT(rig.host.fleet().next_due(at(0s)), at(0s).mono);
  rig.host.fleet().flush();
  EXPECT_EQ(take_calls(rig, 0s).size(), 89U);
}

TEST(Global, HotKeyCostsUnderOneCallPerThousandRequests) {
  for (const uint64_t limit : {100'000, 10'000'000}) {
    ReferenceStore store;
    Rig rig({.scope = Scope::global, .count = limit, .burst = limit / 100});
    rig.host.fleet().set_hosts(3);
    size_t calls = 0;
    for (Duration time = 0s; time < 100ms; time += 100us) {
      rig.admitted_of(100, time);
      if (rig.host.fleet().next_due(at(time)) <= at(time).mono) calls += rig.sync(store, time);
    }
    EXPECT_GE(calls, 5U);
    EXPECT_LE(calls, 100U);
  }
}

TEST(Outage, FollowsOnFailureForTheGroupsThatAreDown) {
  using Mode = base::OnFailure;
  for (const Scope scope : {Scope::global, Scope::exact}) {
    for (const auto& [mode, first, later] :
         {std::tuple(Mode::local, 30, 10), {Mode::allow, 50, 50}, {Mode::refuse, 0, 0}}) {
      Rig rig({.scope = scope, .count = 30});
      rig.host.fleet().configure({.on_failure = mode});
      rig.host.fleet().set_hosts(3);
      rig.host.fleet().set_down(1ULL << group_of(Client(1).name()));
      EXPECT_EQ(rig.admitted_of(50, 0s), first);
      EXPECT_EQ(rig.admitted_of(50, 1s), later);
      EXPECT_TRUE(take_calls(rig, 1s).empty());
      EXPECT_FALSE(rig.request(1s, 2).refused());
    }
  }
}

TEST(Outage, UseIsReportedAfterward) {
  for (const Algorithm algorithm : global_algorithms) {
    ReferenceStore store;
    const Spec spec = daily(Scope::global, 90, algorithm);
    Rig rig(spec);
    rig.host.fleet().set_hosts(3);
    rig.host.fleet().set_down(Fleet::all_groups);
    ASSERT_EQ(rig.admitted_of(20, 0s), 20);
    rig.host.fleet().set_down(0);
    rig.sync(store, 1s);
    EXPECT_EQ(left_in(store, spec, 1s), 70U);
    EXPECT_EQ(rig.remaining(1s), 70U);
  }
}

TEST(Outage, UseThatHasRefilledLeavesNoDebt) {
  ReferenceStore store;
  const Spec spec{.scope = Scope::global, .count = 100};
  Rig cut_off(spec);
  Rig other(spec);
  for (Rig* rig : {&cut_off, &other}) rig->host.fleet().set_hosts(3);
  cut_off.host.fleet().set_down(Fleet::all_groups);
  for (Duration time = 0s; time < 120s; time += 50ms) {
    if (time == 100s) cut_off.host.fleet().set_down(0);
    for (Rig* rig : {&other, &cut_off}) {
      ASSERT_EQ(rig->admitted_of(1, time), 1) << time.count();
      rig->sync(store, time);
    }
  }
}

TEST(Outage, ClientThatStayedAtItsLimitGetsNoFreshBurst) {
  ReferenceStore store;
  Rig rig({.scope = Scope::global, .count = 10, .burst = 100});
  ASSERT_EQ(rig.admitted_of(100, 0s), 100);
  rig.sync(store, 0s);
  rig.host.fleet().set_down(Fleet::all_groups);
  for (Duration time = 1s; time <= 30s; time += 1s) ASSERT_EQ(rig.admitted_of(20, time), 10);
  rig.host.fleet().set_down(0);
  rig.sync(store, 31s);
  EXPECT_EQ(rig.admitted_of(100, 31s), 10);
}

TEST(Outage, RefusalAtAHostsShareOfTheRateIsNotTheClientsDoing) {
  for (const uint32_t hosts : {1, 3}) {
    Rig rig(daily(Scope::global, 5));
    rig.host.fleet().set_hosts(hosts);
    rig.host.fleet().set_down(Fleet::all_groups);
    ASSERT_EQ(rig.admitted_of(5, 0s), 5);
    EXPECT_EQ(rig.request(0s).source == Outcome::Source::outage, hosts > 1);
  }
}

TEST(Outage, KeysOfOneShardWaitOutsideTheRoundsUntilItIsBack) {
  ReferenceStore store;
  const Spec spec = daily(Scope::global, 90);
  Rig rig(spec);
  rig.host.fleet().set_down(1ULL << group_of(Client(1).name()));
  ASSERT_EQ(rig.admitted_of(20, 0s), 20);
  for (const Duration time : {1s, 2s, 3s}) EXPECT_EQ(rig.sync(store, time), 0U);
  rig.host.fleet().set_down(0);
  rig.sync(store, 4s);
  EXPECT_EQ(left_in(store, spec, 4s), 70U);
}

TEST(Exact, ConcurrentRequestsOnThreeHostsGetTheLimitAndThenCostNoCalls) {
  for (const Algorithm algorithm : all_algorithms) {
    ReferenceStore store;
    const Spec spec = daily(Scope::exact, 25, algorithm);
    int admitted = 0;
    for (int host = 0; host < 3; ++host) {
      Rig rig(spec);
      Core& core = rig.host.core(0);
      const Client client(1);
      const Question question{rig.quota, client};
      std::vector<WaitId> waits;
      for (uint32_t cookie = 0; cookie < 40; ++cookie) {
        ASSERT_EQ(rig.request(0s).status, Outcome::Status::ask);
        waits.push_back(core.ask({&question, 1}, cookie, at(0s)).value());
      }
      rig.sync(store, 0s);
      while (const auto cookie = core.next_woken(at(0s))) {
        admitted += core.resume(waits[*cookie], question, at(0s)).admitted() ? 1 : 0;
        core.end_wait(waits[*cookie]);
      }
      EXPECT_FALSE(core.waiting());
      EXPECT_TRUE(rig.request(500ms).refused());
      EXPECT_EQ(rig.sync(store, 500ms), 0U);
    }
    EXPECT_EQ(admitted, 25);
  }
}

TEST(Exact, SeveralRulesAreAllOrNothing) {
  for (const Algorithm algorithm : all_algorithms) {
    ReferenceStore store;
    Rig site(daily(Scope::exact, 10, algorithm));
    Core& core = site.host.core(0);
    const std::array clients{Client(1), Client(2)};
    const std::array<Question, 2> questions{
        {{site.quota, clients[0]}, {&site.host.quota(daily(Scope::exact, 2)), clients[1]}}};
    for (int i = 0; i < 8; ++i) {
      const WaitId wait = core.ask(questions, 7, at(0s)).value();
      site.sync(store, 0s);
      ASSERT_EQ(core.next_woken(at(0s)), 7U);
      const Outcome first = core.resume(wait, questions[0], at(0s));
      if (core.resume(wait, questions[1], at(0s)).refused()) {
        core.refund(*site.quota, clients[0], 1, at(0s), first);
      }
      core.end_wait(wait);
    }
    int admitted = 0;
    for (int i = 0; i < 20; ++i) admitted += site.request(store, 0s).admitted() ? 1 : 0;
    EXPECT_EQ(admitted, 8);
  }
}

TEST(Exact, TimeOutFollowsOnFailureAndALateAdmissionIsRefunded) {
  ReferenceStore store;
  Rig rig(daily(Scope::exact, 1));
  rig.host.fleet().configure({.on_failure = base::OnFailure::refuse});
  Core& core = rig.host.core(0);
  const Client client(1);
  const Question question{rig.quota, client};
  const WaitId wait = core.ask({&question, 1}, 7, at(0s)).value();
  Call call;
  ASSERT_EQ(rig.host.fleet().take_exact(at(0s), {&call, 1}), 1U);
  EXPECT_EQ(core.next_deadline(), at(250ms).mono);
  EXPECT_FALSE(core.next_woken(at(249ms)));
  EXPECT_EQ(core.next_woken(at(250ms)), 7U);
  EXPECT_EQ(core.resume(wait, question, at(250ms)).source, Outcome::Source::outage);
  core.end_wait(wait);

  rig.host.fleet().answer(call, store.apply(call, (test_epoch + 1s) / 1us), at(1s));
  EXPECT_FALSE(core.next_woken(at(1s)));
  EXPECT_TRUE(rig.request(store, 1s).admitted());
  EXPECT_EQ(rig.host.stats(at(1s)).exact_timeouts, 1U);
}

TEST(Exact, OneKeyCannotTakeAllTheRoomToWait) {
  Rig rig(daily(Scope::exact, 1000), {1000, 1, 16});
  const auto waiting_of = [&](int requests, uint64_t number) {
    const Client client(number);
    const Question question{rig.quota, client};
    int waiting = 0;
    for (int i = 0; i < requests; ++i) {
      waiting += rig.host.core(0).ask({&question, 1}, 0, at(0s)) ? 1 : 0;
    }
    return waiting;
  };
  EXPECT_EQ(waiting_of(100, 1), 4);
  int others = 0;
  for (int key = 2; key < 100; ++key) others += waiting_of(1, key);
  EXPECT_EQ(others, 12);
}

TEST(Exact, StatusChargesReachTheStore) {
  for (const Algorithm algorithm : all_algorithms) {
    ReferenceStore store;
    Rig rig(daily(Scope::exact, 2, algorithm));
    Core& core = rig.host.core(0);
    const Outcome outcome = core.check(*rig.quota, Client(1), 1, at(0s));
    for (int i = 0; i < 2; ++i) core.charge({*rig.quota, Client(1), 1, outcome}, at(0s));
    rig.sync(store, 0s);
    EXPECT_TRUE(Rig(rig.quota->spec).request(store, 0s).refused());
  }
}

}  // namespace
}  // namespace headgate::limit
