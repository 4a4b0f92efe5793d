#include "dpdk/pacing.hpp"

#include <gtest/gtest.h>

#include <random>

namespace headgate::dpdk {
namespace {

using namespace std::chrono_literals;

TEST(CycleClock, StaysInStepAndNeverGoesBackThoughTheFrequencyIsOffByAPercent) {
  for (const double cycles_per_ns : {2.97, 3.0, 3.03}) {
    CycleClock clock(3'000'000'000);
    std::mt19937 random(1);
    base::Instant truth(1h);
    base::Instant last;
    for (int turn = 0; turn < 100'000; ++turn) {
      truth += base::Duration(random() % 5000);
      const auto cycles = static_cast<uint64_t>(truth.time_since_epoch().count() * cycles_per_ns);
      const base::Instant told = clock.at(cycles, [&] { return base::Now{truth}; }).mono;
      ASSERT_GE(told, last);
      ASSERT_LT(std::chrono::abs(told - truth), 11us);
      last = told;
    }
  }
}

TEST(CycleClock, SurvivesACounterThatStepsBack) {
  CycleClock clock(1'000'000'000);
  clock.at(5'000'000'000, [] { return base::Now{base::Instant(5s)}; });
  EXPECT_EQ(clock.at(7, [] { return base::Now{base::Instant(6s)}; }).mono, base::Instant(6s));
}

TEST(CycleClock, TheUnixOffsetFollowsAStepButNotJitter) {
  CycleClock clock(1'000'000'000);
  uint64_t cycles = 0;
  const auto offset_after = [&](std::vector<base::Duration> readings) {
    size_t next = 0;
    const auto read = [&] { return base::Now{{}, readings.at(next++)}; };
    return clock.at(cycles += 2'000'000, read).unix_offset;
  };
  EXPECT_EQ(offset_after({100s, 100s}), 100s);
  EXPECT_EQ(offset_after({100s - 40ns}), 100s);
  EXPECT_EQ(offset_after({100s + 8ms, 100s}), 100s);
  EXPECT_EQ(offset_after({40s, 40s}), 40s);
}

TEST(Nap, GrowsWithTheSilenceAndEndsAtTheDeadline) {
  const base::Instant now(1h);
  EXPECT_EQ(nap_length(60us, now, base::never), 50us);
  EXPECT_EQ(nap_length(8ms, now, base::never), 500us);
  EXPECT_EQ(nap_length(1h, now, base::never), 2ms);
  EXPECT_EQ(nap_length(1h, now, now + 30us), 30us);
  EXPECT_EQ(nap_length(1h, now, now - 1s), 0ms);
}

}  // namespace
}  // namespace headgate::dpdk
