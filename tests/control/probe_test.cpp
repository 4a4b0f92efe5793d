#include "headgatectl/probe.hpp"

#include <algorithm>

#include "headgatectl/probe_view.hpp"
#include "support.hpp"

namespace headgate::ctl {
namespace {

using control::expect_parts;

/// A server that gives these responses in turn, and then the last for ever, on a clock of its own.
struct ScriptedProbe {
  explicit ScriptedProbe(const std::vector<Response>& script, const ProbeBounds& bounds = {}) {
    end = probe(bounds,
                {.send = [&](Seconds) { return script[std::min(sent++, script.size() - 1)]; },
                 .elapsed = [&] { return clock; },
                 .sleep =
                     [&](Seconds length) {
                       waits.push_back(length.count());
                       clock += length;
                     },
                 .report = [&](const Attempt& attempt) { summary.add(attempt); }},
                1);
  }

  size_t sent = 0;
  Seconds clock{};
  std::vector<double> waits;
  ProbeSummary summary;
  ProbeEnd end;
};

TEST(BackOff, IsUniformUpToADoublingCeilingOfAtMostThirtySeconds) {
  std::mt19937_64 random(1);
  for (const auto& [attempt, ceiling] :
       {std::pair{0U, 0.5}, {1U, 1.0}, {5U, 16.0}, {6U, 30.0}, {64U, 30.0}, {~0U, 30.0}}) {
    std::vector<double> shares(2000);
    for (double& share : shares) share = back_off(attempt, random).count() / ceiling;
    std::ranges::sort(shares);
    EXPECT_TRUE(shares.front() >= 0 && shares.back() <= 1) << attempt;
    for (const size_t rank : {0, 500, 1000, 1500, 1999}) {
      EXPECT_NEAR(shares[rank], rank / 2000.0, 0.04) << attempt;
    }
  }
}

TEST(RetryAfter, IsSecondsOrADateOnTheServersClock) {
  const std::pair<const char*, double> cases[] = {{"30", 30},
                                                  {"Sun, 06 Nov 1994 08:49:47 GMT", 10},
                                                  {"Sun, 06 Nov 1994 08:00:00 GMT", 0},
                                                  {"99999999999999999999999", 0x1p64},
                                                  {"-5", -1},
                                                  {"soon", -1}};
  for (const auto& [value, seconds] : cases) {
    const Response response{429,
                            {{"retry-after", value}, {"date", "Sun, 06 Nov 1994 08:49:37 GMT"}}};
    EXPECT_EQ(read_retry_after(response).value_or(Seconds(-1)).count(), seconds) << value;
  }
}

TEST(Quota, IsReadInEveryDialect) {
  const std::map<std::string, std::string> dialects[] = {
      {{"ratelimit-limit", "100"}, {"ratelimit-remaining", "7"}},
      {{"x-ratelimit-limit", "100"}, {"x-ratelimit-remaining", "7"}},
      {{"ratelimit-policy", R"("api";q=100;w=60)"}, {"ratelimit", R"("api";r=7;t=30)"}},
      {{"ratelimit-policy", R"("a\";q=1,";q=100;w=60, "b";q=2)"},
       {"ratelimit", R"("a";a=7;w=30)"}}};
  for (const auto& headers : dialects) {
    const Quota quota = read_quota({200, headers});
    EXPECT_EQ(quota.limit, 100);
    EXPECT_EQ(quota.remaining, 7);
  }
}

TEST(Probe, WaitsAsToldAndStopsOnceItPassesAgain) {
  const ScriptedProbe run(
      {{200}, {404}, {429, {{"retry-after", "7"}, {"ratelimit-limit", "2"}}}, {200}});
  EXPECT_EQ(run.waits, std::vector<double>{7});
  EXPECT_EQ(run.sent, 4);
  expect_parts(run.summary.text(run.end), {"3 admitted, 1 refused", "after 2 admitted",
                                           "Retry-After 7 s", "limit as 2", "passed again"});
}

TEST(Probe, StopsRatherThanRetryTooSoon) {
  const ScriptedProbe run({{429, {{"retry-after", "360"}}}});
  EXPECT_EQ(run.end, ProbeEnd::time);
  EXPECT_EQ(run.sent, 1);
  EXPECT_TRUE(run.waits.empty());
}

TEST(Probe, BacksOffWhereItIsNotToldHowLong) {
  for (const Response& response :
       {Response{429}, {503}, {429, {{"retry-after", "0"}}}, {.error = "reset"}}) {
    const ScriptedProbe run({response});
    std::mt19937_64 random(1);
    std::vector<double> expected(5);
    for (unsigned i = 0; i < expected.size(); ++i) expected[i] = back_off(i, random).count();
    EXPECT_EQ(run.waits, expected);
    EXPECT_EQ(run.end, ProbeEnd::retries);
  }
}

TEST(Probe, SuccessStartsTheBackOffAnew) {
  std::vector<Response> script;
  for (int i = 0; i < 20; ++i) script.insert(script.end(), {{429}, {200}});
  const ScriptedProbe run(script, {.requests = 40, .until_recovered = false});
  EXPECT_EQ(run.waits.size(), 20);
  EXPECT_LE(std::ranges::max(run.waits), 0.5);
}

TEST(Probe, IsBoundedWhereThereIsNoLimit) {
  const ScriptedProbe run({Response{200}});
  EXPECT_EQ(run.sent, 200);
  EXPECT_EQ(run.summary.json(run.end).at("limited"), false);
}

}  // namespace
}  // namespace headgate::ctl
