#include "simulation.hpp"

#include <gtest/gtest.h>

namespace headgate::limit {
namespace {

/// Every pair of fleet size, spread and algorithm, without every triple.
std::vector<Scenario> steady_scenarios(double load, Duration length) {
  constexpr std::array algorithms{Algorithm::token_bucket, Algorithm::fixed_window,
                                  Algorithm::sliding_window};
  std::vector<Scenario> scenarios;
  for (const unsigned hosts : {3, 20, 200}) {
    for (const Spread spread : {Spread::even, Spread::skewed, Spread::one_host, Spread::moving}) {
      const Algorithm algorithm = algorithms[scenarios.size() % algorithms.size()];
      scenarios.push_back({.spec = {.algorithm = algorithm, .scope = Scope::global, .count = 200},
                           .hosts = hosts,
                           .spread = spread,
                           .load = load,
                           .length = length,
                           .seed = scenarios.size()});
    }
  }
  return scenarios;
}

TEST(Simulation, SteadyOverloadIsWithinOnePercent) {
  for (const Scenario& scenario : steady_scenarios(3, 20s)) {
    EXPECT_NEAR(Simulation(scenario).run().error, 0, 0.01) << "seed " << scenario.seed;
  }
}

TEST(Simulation, ClientUnderItsLimitIsNeverRefused) {
  for (Scenario scenario : steady_scenarios(0.8, 6s)) {
    scenario.warm_up = 0s;
    const Figures figures = Simulation(scenario).run();
    EXPECT_EQ(figures.admitted, figures.offered) << "seed " << scenario.seed;
  }
}

TEST(Simulation, SlowLimitIsNotOvershotByAClientThatGoesFromHostToHost) {
  for (const unsigned hosts : {3, 20, 200}) {
    const Figures figures = Simulation({.spec = {.scope = Scope::global, .count = 10, .period = 1h},
                                        .hosts = hosts,
                                        .load = 360,  // A request a second.
                                        .warm_up = 0s,
                                        .length = 33min})
                                .run();
    EXPECT_EQ(figures.admitted, 10U + 5) << hosts << " hosts";
  }
}

TEST(Simulation, BurstOnAllHostsOvershootsByTheBoundAndIsRepaid) {
  const Figures figures = Simulation({.spec = {.scope = Scope::global, .count = 500},
                                      .hosts = 20,
                                      .load = 2,
                                      .first_burst = 500,
                                      .warm_up = 0s,
                                      .length = 10s})
                              .run();
  EXPECT_LE(figures.admitted_at_once, 20U * 100);
  EXPECT_NEAR(static_cast<double>(figures.admitted_at_once + figures.admitted), 5500, 55);
}

/// A key with 6000/min that was quiet on three hosts, and whose last use they have not reported.
Scenario after_a_quiet_minute(Algorithm algorithm, uint64_t seed) {
  return {.spec = {.algorithm = algorithm, .scope = Scope::global, .count = 6000, .period = 1min},
          .quiet_gap = 500ms,
          .warm_up = 0s,
          .seed = seed};
}

TEST(Simulation, QuietKeyThatBurstsStaysWithinTheBound) {
  for (uint64_t seed = 1; seed <= 5; ++seed) {
    for (const unsigned burst_hosts : {1, 3}) {
      Scenario scenario = after_a_quiet_minute(Algorithm::token_bucket, seed);
      scenario.first_burst = 6000;
      scenario.burst_hosts = burst_hosts;
      scenario.length = 1ms;
      const Figures figures = Simulation(scenario).run();
      EXPECT_EQ(figures.quiet_admitted, 3U * 120);
      EXPECT_LE(figures.quiet_calls, 3U * 9);
      EXPECT_LE(figures.admitted_at_once, burst_hosts * 2000 + 1);  // One is the refill meanwhile.
      EXPECT_GE(figures.admitted_at_once, burst_hosts * 1950);
    }
  }
}

TEST(Simulation, QuietKeyThatTurnsHotGetsItsLimit) {
  uint64_t seed = 0;
  for (const Spread spread : {Spread::one_host, Spread::even, Spread::moving}) {
    for (const auto& [algorithm, due] : {std::pair(Algorithm::token_bucket, 6000 + 4000),
                                         {Algorithm::fixed_window, 6000},
                                         {Algorithm::sliding_window, 6000 - 360 / 3}}) {
      Scenario scenario = after_a_quiet_minute(algorithm, ++seed);
      scenario.spread = spread;
      scenario.load = 4;
      scenario.length = 40s;
      EXPECT_NEAR(static_cast<double>(Simulation(scenario).run().admitted), due, due / 100.0)
          << "seed " << seed;
    }
  }
}

TEST(Simulation, ClientUnderALongLimitIsNeverRefusedThoughItsReportsWait) {
  for (Scenario scenario : steady_scenarios(0.8, 150s)) {
    if (scenario.hosts > 20) continue;
    scenario.spec.count = 1500;
    scenario.spec.period = 1min;
    scenario.warm_up = 0s;
    const Figures figures = Simulation(scenario).run();
    EXPECT_EQ(figures.admitted, figures.offered) << "seed " << scenario.seed;
  }
}

TEST(Simulation, KeyAtItsLimitStaysAccurateAmongMoreKeysThanTheBudget) {
  const Figures figures =
      Simulation({.warm_up = 2s, .length = 5s, .other_keys_per_second = 4000, .budget = 300}).run();
  EXPECT_NEAR(figures.error, 0, 0.01);
  EXPECT_LE(figures.calls, 3U * 300 * 5 * 105 / 100);
}

}  // namespace
}  // namespace headgate::limit
