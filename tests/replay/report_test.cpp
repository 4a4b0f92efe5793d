#include <gtest/gtest.h>

#include <chrono>
#include <string>

#include "limited_counts.hpp"
#include "replaying.hpp"
#include "timeline.hpp"

namespace headgate::replay::testing {
namespace {

Report busy_minute() {
  std::string log;
  for (int request = 0; request < 5; ++request) log += log_line(0, "/", "2001:db8::1");
  for (int request = 0; request < 3; ++request) log += log_line(59);
  return replay_bytes(
             "rules:\n"
             "- {name: r, limit: 2/min}\n"
             "- {name: smooth, limit: 10/s, algorithm: leaky_bucket}\n"
             "- {name: trial, limit: 1/h, key: all, dry_run: true}",
             log)
      .report;
}

TEST(ReplayReport, JsonHoldsTheTotalsTheRulesAndTheMostLimited) {
  const nlohmann::json json = nlohmann::json::parse(to_json(busy_minute()));
  const std::pair<const char*, const char*> expected[] = {
      {"/version", "1"},
      {"/requests", R"({"allowed":2,"delayed":2,"refused":4,"seen":8})"},
      {"/rules/r/matched", "8"},
      {"/rules/r/refused", "4"},
      {"/rules/smooth/delayed", "2"},
      {"/rules/trial/dry_run", "true"},
      {"/uninspected/midstream", "0"},
      {"/most_limited/0", R"({"client":"2001:db8::/64","delayed":1,"refused":3})"},
      {"/most_limited/1/client", R"("192.0.2.7")"},
      {"/timeline/step", "5.0"},
      {"/timeline/slots/11/seen", "3"},
      {"/input/lines", "8"},
  };
  for (const auto& [pointer, value] : expected) {
    EXPECT_EQ(json.at(nlohmann::json::json_pointer(pointer)).dump(), value) << pointer;
  }
}

TEST(ReplayReport, TextShowsTheSameToAPerson) {
  const std::string text = to_text(busy_minute());
  for (const char* part : {"8 lines, 2023-11-15 00:00:00 to 2023-11-15 00:00:59 UTC",
                           "8 requests: 2 allowed, 2 delayed, 4 refused (50.0%)", "trial (dry run)",
                           "2001:db8::/64", "Every 5s", "......~~~~~~##################"}) {
    EXPECT_TRUE(holds(text, part));
  }
}

TEST(ReplayReport, TheProgressBarWorksWithAndWithoutATotal) {
  EXPECT_EQ(progress_bar({"Reading", 5'000'000, 10'000'000}),
            "Reading   [===============               ]  50%  5 MB");
  EXPECT_EQ(progress_bar({"Reading", 1'234'000'000, 0}), "Reading   1,234 MB");
}

TEST(ReplayTimeline, StaysSmallAndLosesNothingOverAnySpan) {
  Timeline timeline;
  uint64_t added = 0;
  for (int64_t second = 1; second < 7'000'000'000; second *= 2, ++added) {
    add_to_timeline(timeline, std::chrono::seconds(second), policy::Verdict::refuse);
    ASSERT_LE(timeline.slots.size(), max_timeline_slots);
  }
  uint64_t kept = 0;
  for (const policy::RequestTotals& slot : timeline.slots) kept += slot.refused;
  EXPECT_EQ(kept, added);
}

TEST(ReplayRanking, AHeavyClientKeepsItsCountAmongMoreClientsThanFit) {
  LimitedCounts counts;
  for (uint64_t client = 1; client <= 2 * LimitedCounts::capacity; ++client) {
    counts.add(client, policy::Verdict::refuse, [] { return "light"; });
    if (client % 64 == 0) counts.add(0, policy::Verdict::refuse, [] { return "heavy"; });
  }
  const std::vector<Limited> all = counts.top(SIZE_MAX);
  EXPECT_LE(all.size(), LimitedCounts::capacity);
  EXPECT_EQ(all.front().name, "heavy");
  EXPECT_EQ(all.front().refused, LimitedCounts::capacity / 32);
}

}  // namespace
}  // namespace headgate::replay::testing
