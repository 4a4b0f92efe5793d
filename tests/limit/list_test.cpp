#include <gtest/gtest.h>

#include "list_check.hpp"

namespace headgate::limit {
namespace {

/// The time of a UTC midnight.
Duration midnight(std::chrono::year_month_day date) {
  return std::chrono::sys_days(date).time_since_epoch() - test_epoch;
}

int admitted_through(ReferenceStore& store, Rig& rig, int requests, Duration time) {
  int admitted = 0;
  for (int i = 0; i < requests; ++i) admitted += rig.request(store, time).admitted() ? 1 : 0;
  rig.host.fleet().flush();
  rig.sync(store, time);
  return admitted;
}

TEST(Lists, MonthsAndSettledCostsAgreeWithTheModelInEveryScope) {
  uint64_t seed = 0;
  for (const Algorithm algorithm : all_algorithms) {
    for (const Scope scope : {Scope::local, Scope::global, Scope::exact}) {
      const bool only_exact =
          algorithm == Algorithm::leaky_bucket || algorithm == Algorithm::sliding_log;
      if (scope == Scope::global && only_exact) continue;
      ReferenceStore store;
      ListCheck check(algorithm, scope, ++seed, [&](std::span<const Call> calls, int64_t now_us) {
        return store.apply_all(calls, now_us);
      });
      EXPECT_EQ(check.run(1800), "")
          << "algorithm " << static_cast<int>(algorithm) << ", scope " << static_cast<int>(scope);
    }
  }
}

TEST(Lists, LimitThatJoinsAListKeepsItsCounts) {
  for (const Algorithm algorithm : all_algorithms) {
    for (const Scope scope : {Scope::local, Scope::global, Scope::exact}) {
      ReferenceStore store;
      Spec spec{.algorithm = algorithm,
                .scope = scope,
                .count = 10,
                .period = 24h,
                .queue = 9,
                .max_delay = 24h};
      Rig rig(spec);
      ASSERT_EQ(admitted_through(store, rig, 6, 0s), 6);
      spec.variant = 77;
      rig.reload(spec);
      EXPECT_EQ(rig.host.usage(*rig.quota, Client(1, 77).hash(), at(0s)).used, 6U);
      if (scope != Scope::local) {
        ReferenceStore same = store;
        Rig newcomer(spec);
        const int first = admitted_through(same, newcomer, 1, 1s);
        EXPECT_EQ(first + admitted_through(same, newcomer, 9, 2s), 4);
      }
      EXPECT_EQ(admitted_through(store, rig, 9, 1s), 4);

      // The other limit of the list has another period, and starts afresh.
      spec.variant = 78;
      spec.period = 1h;
      spec.count = 8;
      spec.queue = 7;
      rig.reload(spec);
      if (algorithm != Algorithm::sliding_log) {
        EXPECT_EQ(admitted_through(store, rig, 9, 2s), 8);
      }
    }
  }
}

TEST(Months, EndWithTheCalendarsAlsoInLeapYears) {
  using namespace std::chrono;
  Rig rig({.monthly = true, .count = 1});
  for (const auto& [year, days] : {std::pair(2027y, 28), {2028y, 29}, {2100y, 28}}) {
    const Duration first = midnight(year / February / 1);
    ASSERT_TRUE(rig.request(first).admitted());
    EXPECT_EQ(rig.request(first).wait, days * 24h);
    EXPECT_EQ(rig.request(first + days * 24h - 1ns).wait, 1ns);
    EXPECT_TRUE(rig.request(first + days * 24h).admitted());
  }
}

TEST(Months, CountOutlastsASmallerPlanAndIsReadThroughTheNextMonth) {
  using namespace std::chrono;
  for (const Scope scope : {Scope::local, Scope::global, Scope::exact}) {
    ReferenceStore store;
    Spec spec{.scope = scope, .monthly = true, .count = 100};
    Rig rig(spec);
    ASSERT_EQ(admitted_through(store, rig, 60, midnight(2025y / June / 30)), 60);
    spec.count = 10;
    rig.reload(spec);
    EXPECT_EQ(admitted_through(store, rig, 1, midnight(2025y / June / 30) + 1h), 0);
    const auto usage_at = [&](Duration time) {
      std::optional<Answer> fleet;
      if (scope != Scope::local) {
        fleet = store.apply(Limiter::question_about(*rig.quota, Client(1).name()),
                            (test_epoch + time) / 1us);
      }
      const Usage usage = rig.host.usage(*rig.quota, Client(1).hash(), at(time), fleet);
      return std::array{usage.used, usage.used_before.value(), usage.balance.remaining};
    };
    EXPECT_EQ(usage_at(midnight(2025y / August / 1) - 1s), (std::array{0UL, 60UL, 10UL}));
    EXPECT_EQ(usage_at(midnight(2025y / August / 1)), (std::array{0UL, 0UL, 10UL}));
  }
}

TEST(Settling, LoweredLocalWindowIsNoDebt) {
  Rig rig({.algorithm = Algorithm::fixed_window, .count = 100, .period = 1h});
  ASSERT_EQ(rig.admitted_of(90, 0s), 90);
  rig.reload({.algorithm = Algorithm::fixed_window, .count = 10, .period = 1h});
  ASSERT_TRUE(rig.request(1s).refused());
  rig.host.core(0).settle({*rig.quota, Client(1), 1, {}}, 5, at(0s).mono, at(2s));
  EXPECT_EQ(rig.admitted_of(20, 1h), 10);
}

TEST(Settling, RefundsLeaveALogNoEmptyRuns) {
  Rig rig({.algorithm = Algorithm::sliding_log, .count = 5, .period = 1h}, {10, 1, 4});
  ASSERT_TRUE(rig.request(0s).admitted());
  for (Duration time = 1ms; time < 30s; time += 1ms) {
    ASSERT_TRUE(rig.request(time).admitted());
    rig.host.core(0).settle({*rig.quota, Client(1), 1, {}}, -1, at(time - 1ms).mono, at(time));
  }
  EXPECT_EQ(rig.host.stats(at(30s)).log_merges, 0U);
}

TEST(Settling, RefundFreesAKeyOnAHostThatKnewItAsSpent) {
  ReferenceStore store;
  const Spec spec{.scope = Scope::global, .monthly = true, .count = 5};
  Rig here(spec);
  Rig there(spec);
  const auto report = [&](Duration time) {
    here.sync(store, time);
    for (const Notice& notice : std::exchange(here.notices, {})) there.host.fleet().hear(notice);
    const bool admitted = there.request(time).admitted();
    there.sync(store, time);
    return admitted;
  };
  ASSERT_EQ(here.admitted_of(5, 0s), 5);
  ASSERT_FALSE(report(0s));
  here.host.core(0).settle({*here.quota, Client(1), 1, {}}, -2, at(0s).mono, at(1s));
  report(1s);
  EXPECT_EQ(there.admitted_of(5, 2s), 2);
}

TEST(Settling, ExactChargeWhoseCallFailsIsOfferedAgain) {
  ReferenceStore store;
  Rig rig({.scope = Scope::exact, .monthly = true, .count = 100});
  ASSERT_TRUE(rig.request(store, 0s).admitted());
  rig.host.core(0).settle({*rig.quota, Client(1), 1, {}}, 40, at(0s).mono, at(1s));
  Call call;
  ASSERT_EQ(rig.host.fleet().take_exact(at(1s), {&call, 1}), 1U);
  rig.host.fleet().fail(call, at(1s));
  rig.sync(store, 2s);
  EXPECT_EQ(
      store.apply(Limiter::question_about(*rig.quota, Client(1).name()), (test_epoch + 2s) / 1us).a,
      41);
}

}  // namespace
}  // namespace headgate::limit
