#include <gtest/gtest.h>

#include <string>
#include <utility>

#include "replaying.hpp"

namespace headgate::replay::testing {
namespace {

TEST(LogReplay, DecisionsFollowTheLogsOwnClock) {
  const Replayed replayed =
      replay_bytes(two_a_minute, log_line(0) + log_line(0) + log_line(10, "/x?token=secret") +
                                     log_line(10, "/", "192.0.2.8") + log_line(30));
  ASSERT_EQ(replayed.column("verdict"), "allow allow refuse allow allow");
  const nlohmann::json& refusal = replayed.decisions[2];
  EXPECT_EQ(refusal["time"], log_day_start + 10);
  EXPECT_EQ(refusal["client"], "192.0.2.7");
  EXPECT_EQ(refusal["target"], "/x");
  EXPECT_EQ(refusal["rule"], "r");
  EXPECT_EQ(refusal["retry_after"], 20);
}

TEST(LogReplay, APipeIsPutInOrderLikeAFile) {
  const std::string log = log_line(7200, "/c") + log_line(0, "/a") + log_line(0, "/b");
  EXPECT_EQ(replay_bytes(two_a_minute, log).column("target"), "/a /b /c");
  EXPECT_EQ(replay_path(two_a_minute, Pipe(log).path()).column("target"), "/a /b /c");
}

TEST(LogReplay, WindowsAreAlignedToTheEpochAndNotToTheFirstLine) {
  EXPECT_EQ(replay_bytes("rules: [{name: r, limit: 1/min, algorithm: fixed_window}]",
                         log_line(58) + log_line(59) + log_line(60))
                .column("verdict"),
            "allow refuse allow");
}

TEST(LogReplay, EveryScopeCountsAsOneHostWithoutRedis) {
  EXPECT_EQ(replay_bytes("redis: {url: 'unix:///nonexistent/redis.sock'}\n"
                         "rules: [{name: r, limit: 1/min, scope: exact}]",
                         log_line(0) + log_line(0))
                .column("verdict"),
            "allow refuse");
}

TEST(LogReplay, LoggedStatusesChargeTheRulesThatCountThem) {
  const auto login = [](int status) { return log_line(0, "/login", "192.0.2.7", status); };
  EXPECT_EQ(replay_bytes("rules: [{name: r, limit: 2/h, charge_on_status: 401}]",
                         login(200) + login(401) + login(200) + login(401) + login(200))
                .column("verdict"),
            "allow allow allow allow refuse");
}

TEST(LogReplay, ABanStartsAndEndsOnTheLogsClock) {
  EXPECT_EQ(replay_bytes("rules: [{name: r, limit: 1/s, ban: {after: 1, within: 1s, for: 1min}}]",
                         log_line(0) + log_line(0) + log_line(30) + log_line(61))
                .column("rule"),
            "- r ban -");
}

TEST(LogReplay, RulesSeeTheAgentTheVirtualHostAndATrustedProxysClient) {
  const std::string line = R"(a.example:443 10.0.0.1 - - [15/Nov/2023:00:00:00 +0000] )"
                           R"("GET / HTTP/2.0" 200 1 "-" "bot" "192.0.2.9")";
  const Replayed replayed = replay_bytes(
      "trusted_proxies: 10.0.0.0/8\n"
      "rules: [{name: r, limit: 1/h, match: {host: a.example, header: {User-Agent: bot}}}]",
      line + "\r\n" + line);
  EXPECT_EQ(replayed.column("verdict"), "allow refuse");
  EXPECT_EQ(replayed.column("client"), "192.0.2.9 192.0.2.9");
  EXPECT_TRUE(replayed.report.notes.empty());
}

TEST(LogReplay, ARuleThatNeedsWhatTheLogLacksGetsANote) {
  const std::string text = warnings_text(
      replay_bytes("rules:\n"
                   "- {name: a, limit: 1/s, key: 'header:X-Key'}\n"
                   "- {name: b, limit: 1/s, count: packets}\n"
                   "- {name: c, limit: 1/s, match: [{path: /x}, {header: {X-Bot: a}}]}\n"
                   "- {name: d, limit: 1/s, match: {port: 8080}}\n"
                   "inspect: {http: [80, 8080]}",
                   log_line(0))
          .report);
  EXPECT_TRUE(holds(text, "rule a reads header:x-key"));
  EXPECT_TRUE(holds(text, "rule b counts packets"));
  EXPECT_TRUE(holds(text, "rule c reads header:x-bot"));
  EXPECT_TRUE(holds(text, "rule d does not cover port 80"));
}

TEST(LogReplay, UnreadableLinesAreCountedAndTheFirstFewLocated) {
  std::string log = log_line(0) + "\n" +
                    R"(192.0.2.7 - - [15/Nov/2023:00:00:00 +0000] "\x16\x03\x01" 400 0)" + "\n";
  for (int line = 0; line < 7; ++line) log += "rubbish\n";
  const Report report = replay_bytes(two_a_minute, log + log_line(1)).report;
  EXPECT_EQ(report.requests.seen, 2);
  EXPECT_EQ(report.records, 11);
  EXPECT_EQ(report.problems.count, 8);
  ASSERT_EQ(report.problems.first.size(), 5);
  EXPECT_EQ(report.problems.first.front().number, 3);
  EXPECT_EQ(report.problems.first.back().number, 7);
}

TEST(LogReplay, WholeBlocksOfUnreadableLinesAreCountedOnce) {
  std::string unreadable;
  for (int line = 0; line < 2000; ++line) unreadable += log_line(0, "/", "host.example");
  EXPECT_TRUE(holds(refusal_of(unreadable), ":1: it is in no known format"));

  const std::string untimed = std::string(200'000, 'x') + '\n';
  const Report report =
      replay_bytes(two_a_minute, unreadable + log_line(5) + unreadable + untimed + untimed).report;
  EXPECT_EQ(report.requests.seen, 1);
  EXPECT_EQ(report.problems.count, 4002);
}

TEST(ReplayInput, AWrongKindOfFileIsRefusedWithAWayOut) {
  const std::pair<std::string, const char*> cases[] = {
      {"[{\"time\": 1}]", "JSON array"},
      {"PK\x03\x04", "unzip -p"},
      {"\xff\xfe"
       "1",
       "iconv"},
      {"{\"time\": 1}\n", ":1: it has no time"},
      {"\x7f"
       "ELF\x02",
       "--log-format"},
      {"\xd4\xc3\xb2\xa1\x02", "not a readable capture"},
  };
  for (const auto& [content, advice] : cases) EXPECT_TRUE(holds(refusal_of(content), advice));
}

TEST(ReplayInput, AMissingFileAFolderAndEndlessZerosAreRefused) {
  for (const char* path : {"/nonexistent/access.log", "/", "/dev/zero"}) {
    EXPECT_THROW(replay_path(two_a_minute, path), base::BadInput) << path;
  }
}

TEST(ReplayInput, AnEmptyFileIsReportedAsSuch) {
  EXPECT_TRUE(holds(to_text(replay_bytes(two_a_minute, "").report), "the input is empty"));
}

TEST(ReplayOutput, DecisionsNeverOverwriteTheInput) {
  const MemoryFile log(log_line(0));
  EXPECT_THROW(run(config::load_text(two_a_minute), {{log.path()}, log.path()}), base::BadInput);
  EXPECT_EQ(replay_path(two_a_minute, log.path()).report.requests.seen, 1);
}

TEST(ReplayOutput, AFullDiskIsAFailure) {
  const MemoryFile log(log_line(0));
  EXPECT_THROW(run(config::load_text(two_a_minute), {{log.path()}, "/dev/full"}), base::Failure);
}

}  // namespace
}  // namespace headgate::replay::testing
