#include <gtest/gtest.h>

#include <random>

#include "headgate/base/error.hpp"
#include "model.hpp"
#include "rig.hpp"

namespace headgate::limit {
namespace {

struct Shape {
  uint64_t count;
  Duration period;
  uint64_t cost;
};

constexpr std::array<Shape, 13> shapes{{{1, 24h, 1},
                                        {1, 31 * 24h, 1},
                                        {3, 1s, 1},
                                        {7, 15min, 2},
                                        {10, 1min, 1},
                                        {100, 1s, 3},
                                        {997, 50ms, 1},
                                        {3001, 100ms, 2},
                                        {999'983, 24h, 70'001},
                                        {100'000'000, 1s, 1},
                                        {100'000'000, 1s, 900'001},
                                        {100'000'000'000, 1s, 1'999'999'999},
                                        {7'999'999'999'999, 24h, 4'000'000'000}}};

Spec random_spec(Algorithm algorithm, Shape shape, std::mt19937_64& random) {
  if (algorithm == Algorithm::sliding_log && shape.count > 10'000) shape = {9'999, 1h, 251};
  // The model's windows start at time zero, and one of 31 days does not.
  const bool window =
      algorithm == Algorithm::fixed_window || algorithm == Algorithm::sliding_window;
  if (window && shape.period == 31 * 24h) shape.period = 40 * 24h;
  return {.algorithm = algorithm,
          .count = shape.count,
          .period = shape.period,
          .burst = std::min(shape.cost * (1 + random() % 300), shape.count),
          .queue = random() % 12,
          .max_delay = shape.period / static_cast<int64_t>(1 + random() % 3),
          .cost = shape.cost};
}

/// Bursts, steady runs near the limit and pauses, in whole steps.
class Arrivals {
 public:
  Arrivals(const Spec& spec, int64_t step_ns, std::mt19937_64& random)
      : spec_(spec), step_ns_(step_ns), random_(random) {}

  int64_t next() {
    const auto period = static_cast<uint64_t>(spec_.period.count());
    const auto interval = static_cast<uint64_t>(Wide{period} * spec_.cost / spec_.count) + 1;
    if (random_() % 200 == 0)
      spread_ = std::array{1UL, interval / 4 + 1, 2 * interval}[random_() % 3];
    uint64_t gap = random_() % spread_;
    if (random_() % 400 == 0) gap = random_() % (3 * period);
    return now_ += static_cast<int64_t>(gap) / step_ns_ * step_ns_;
  }
  void skip_to(int64_t time) { now_ = (time + step_ns_ - 1) / step_ns_ * step_ns_; }

 private:
  Spec spec_;
  int64_t step_ns_;
  std::mt19937_64& random_;
  uint64_t spread_ = 1;
  int64_t now_ = 0;
};

/// Returns the first difference.
std::string compare_with_model(const Spec& spec, unsigned workers, std::mt19937_64& random) {
  const bool exact = spec.scope == Scope::exact;
  Rig rig(spec, {1000, workers, 4});
  ReferenceStore store;
  Model model(spec);
  Arrivals arrivals(spec, exact ? 1000 : 1, random);
  for (int request = 0; request < (exact ? 400 : 1500); ++request) {
    const int64_t now = arrivals.next();
    const auto fault = [&](const char* what) { return what + (" at " + std::to_string(now)); };
    const Outcome outcome = rig.request(store, Duration(now));
    const int64_t wait = outcome.wait.count();
    if (outcome.admitted() != model.admits(now)) return fault("verdict");
    if (outcome.refused()) {
      if (!model.admits(now + wait) || model.admits(now + wait - 1)) return fault("wait");
      if (random() % 20 == 0) arrivals.skip_to(now + wait);
    } else if (!exact && random() % 10 == 0) {
      rig.host.core(0).refund(*rig.quota, Client(1), static_cast<uint32_t>(spec.cost),
                              at(Duration(now)), outcome);
    } else if (wait != model.admit(now)) {
      return fault("delay");
    }
    if (spec.algorithm != Algorithm::leaky_bucket && outcome.admitted() &&
        rig.remaining(Duration(now)) != model.remaining(now)) {
      return fault("remaining");
    }
  }
  return "";
}

void expect_agreement(Scope scope, std::span<const Shape> some) {
  for (const Algorithm algorithm : all_algorithms) {
    for (size_t seed = 0; seed < 2 * some.size(); ++seed) {
      std::mt19937_64 random(seed);
      Spec spec = random_spec(algorithm, some[seed / 2], random);
      spec.scope = scope;
      EXPECT_EQ(compare_with_model(spec, 1 + seed % 2, random), "")
          << "algorithm " << static_cast<int>(algorithm) << ", seed " << seed;
    }
  }
}

TEST(Algorithms, AgreeWithTheModelToTheNanosecond) { expect_agreement(Scope::local, shapes); }

TEST(Algorithms, AgreeWithTheModelThroughTheStore) {
  expect_agreement(Scope::exact, std::span(shapes).first(8));
}

TEST(Algorithms, PollingDoesNotStopTheRefill) {
  Rig rig({.count = 1, .period = 4s});
  ASSERT_TRUE(rig.request(0s).admitted());
  int passed = 0;
  for (Duration time = 1s; time <= 20s; time += 1s) passed += rig.admitted_of(1, time);
  EXPECT_EQ(passed, 5);
}

TEST(Algorithms, StateOutlastsItsRefill) {
  for (const Algorithm algorithm : all_algorithms) {
    Rig rig({.algorithm = algorithm, .count = 1, .period = 20s});
    ASSERT_TRUE(rig.request(0s).admitted());
    EXPECT_TRUE(rig.request(3s).refused());
  }
}

TEST(Algorithms, ClockStepsMakeNoTokens) {
  for (const Algorithm algorithm : all_algorithms) {
    Rig rig({.algorithm = algorithm, .count = 1, .period = 1s});
    EXPECT_EQ(rig.admitted_of(3, 100s), 1);
    EXPECT_EQ(rig.admitted_of(3, 99s) + rig.admitted_of(3, 100s), 0);
    EXPECT_EQ(rig.admitted_of(3, 70s) + rig.admitted_of(3, 100s), 0);
  }
}

TEST(Algorithms, WallClockSetFarBackLocksNoKeyOut) {
  Rig rig({.algorithm = Algorithm::fixed_window, .count = 1, .period = 1s});
  ASSERT_TRUE(rig.request(0s).admitted());
  const auto admitted = [&](Duration time) {
    const base::Now now{at(time).mono, at(time).unix_offset - 1h};
    return rig.host.core(0).reserve(*rig.quota, Client(1), 1, now).admitted();
  };
  EXPECT_FALSE(admitted(100ms));
  EXPECT_TRUE(admitted(1100ms));
}

TEST(Algorithms, LeakyBucketReleasesEvenly) {
  Rig rig({.algorithm = Algorithm::leaky_bucket, .count = 5, .queue = 9});
  for (int i = 0; i < 10; ++i) EXPECT_EQ(rig.request(0s).wait, i * 200ms);
  EXPECT_TRUE(rig.request(0s).refused());
}

TEST(Reload, LoweredLogWaitsForTheRightEntry) {
  Rig rig({.algorithm = Algorithm::sliding_log, .count = 5, .period = 60s});
  for (Duration time = 0s; time <= 4s; time += 1s) ASSERT_TRUE(rig.request(time).admitted());
  rig.reload({.algorithm = Algorithm::sliding_log, .count = 2, .period = 60s});
  EXPECT_EQ(rig.request(10s).wait, 53s);
}

TEST(Reload, KeepsWhatWasUsedWhateverTheLimitOrScope) {
  for (const Algorithm algorithm :
       {Algorithm::token_bucket, Algorithm::fixed_window, Algorithm::sliding_window}) {
    Rig rig({.algorithm = algorithm, .count = 5, .period = 1h});
    ASSERT_EQ(rig.admitted_of(4, 0s), 4);
    rig.reload({.algorithm = algorithm, .scope = Scope::global, .count = 5, .period = 1h});
    EXPECT_EQ(rig.admitted_of(3, 0s), 1);
    rig.reload({.algorithm = algorithm, .count = 50, .period = 24h});
    EXPECT_EQ(rig.admitted_of(99, 0s), 45);
  }
}

TEST(Reload, LoweredBucketIsEmptyButNotInDebt) {
  Rig rig({.count = 1000, .period = 1min});
  ASSERT_EQ(rig.admitted_of(900, 0s), 900);
  rig.reload({.count = 10, .period = 1min});
  EXPECT_EQ(rig.request(0s).wait, 6s);
}

TEST(Quota, OutOfRangeIsRefusedAndEqualSpecsAreOne) {
  Limiter host({.keys = 10, .exact_calls = 4});
  EXPECT_EQ(&host.quota({.count = 9}), &host.quota({.count = 9, .burst = 9}));
  for (const Spec& spec : {Spec{.count = 0}, Spec{.period = 0s},
                           Spec{.algorithm = Algorithm::sliding_log, .count = 10'001},
                           Spec{.algorithm = Algorithm::fixed_window, .period = 10us}}) {
    EXPECT_THROW(host.quota(spec), base::BadInput);
  }
}

}  // namespace
}  // namespace headgate::limit
