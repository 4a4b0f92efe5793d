#include <gtest/gtest.h>

#include <random>
#include <string>

#include "peaks.hpp"
#include "replaying.hpp"

namespace headgate::replay::testing {
namespace {

using namespace std::chrono_literals;

TEST(Suggest, ABurstAcrossTheEdgeOfAMinuteCountsWhole) {
  Peaks peaks(10);
  for (const auto time : {59s, 59s, 60s, 61s, 119s, 120s}) peaks.add(1, 1, time);
  const Suggestion suggestion = peaks.suggestion();
  EXPECT_EQ(suggestion.periods[0].most, 2);
  EXPECT_EQ(suggestion.periods[1].most, 4);
  EXPECT_EQ(suggestion.periods[2].most, 6);
}

TEST(Suggest, EachLimitLeavesItsShareOfKeysAbove) {
  Peaks peaks(1000);
  for (uint64_t key = 1; key <= 1001; ++key) peaks.add(key, key, 0s);
  const auto [p50, p90, p99, p999, most] = peaks.suggestion().periods[0];
  EXPECT_EQ(std::tuple(p50, p90, p99, p999, most), std::tuple(500, 900, 990, 999, 1000));
  EXPECT_TRUE(peaks.left_keys_out());
}

TEST(Suggest, TheLimitForNoKeyRefusesNoneAndOneLessRefusesSome) {
  std::mt19937 random(3);
  std::string log;
  for (int line = 0; line < 400; ++line)
    log += log_line(random() % 600, "/", "192.0.2." + std::to_string(random() % 5));
  const uint64_t most = replay_bytes(two_a_minute, log, {.suggest = true})
                            .report.rules[0]
                            .suggestion->periods[1]
                            .most;
  const auto refused = [&](uint64_t count, const std::string& algorithm) {
    return replay_bytes("rules: [{name: r, limit: " + limit_text(count, "min") +
                            ", algorithm: " + algorithm + "}]",
                        log)
        .report.requests.refused;
  };
  for (const char* algorithm : {"token_bucket", "fixed_window", "sliding_log"})
    EXPECT_EQ(refused(most, algorithm), 0) << algorithm;
  EXPECT_GT(refused(most - 1, "sliding_log"), 0);
}

TEST(Suggest, CostsAndStatusesAreWeighedAndShown) {
  const Report report =
      replay_bytes(
          "rules: [{name: r, limit: 9/s, cost: 3}, {name: l, limit: 9/s, charge_on_status: 401}]",
          log_line(0) + log_line(0, "/", "192.0.2.7", 401), {.suggest = true})
          .report;
  const nlohmann::json rules = nlohmann::json::parse(to_json(report))["rules"];
  EXPECT_EQ(rules["r"]["suggest"]["minute"]["limits"]["0%"], "6/min");
  EXPECT_EQ(rules["l"]["suggest"]["day"]["peak"]["max"], 1);
  EXPECT_TRUE(holds(to_text(report), "Suggested limits for r, from 1 key"));
}

}  // namespace
}  // namespace headgate::replay::testing
