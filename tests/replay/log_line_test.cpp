#include "log_line.hpp"

#include <gtest/gtest.h>

#include <chrono>
#include <string>
#include <utility>

#include "log_time.hpp"
#include "replaying.hpp"

namespace headgate::replay::testing {
namespace {

using namespace std::chrono_literals;

TEST(LogTime, SpellingsOfOneInstantAgree) {
  for (const char* text :
       {"14/Nov/2023:22:13:20 +0000", "14/Nov/2023:15:13:20 -0700", "15/Nov/2023:03:58:20 +0545",
        "14/NOV/2023:22:13:20", "2023-11-14T23:13:20+01:00", "2023-11-14 22:13:20Z",
        "14/Nov/2023:22:13:20.000000000000 -0000"}) {
    EXPECT_EQ(parse_log_time(text), base::Duration(1'700'000'000s)) << text;
  }
  EXPECT_EQ(parse_log_time("14/Nov/2023:22:13:20.25 +0000"), base::Duration(1'700'000'000'250ms));
  EXPECT_EQ(parse_log_time("29/Feb/2024:00:00:00 +0000"), base::Duration(1'709'164'800s));
}

TEST(LogTime, ImpossibleTimesAreRefused) {
  for (const char* text :
       {"", "29/Feb/2023:00:00:00 +0000", "14/Nvm/2023:22:13:20 +0000", "14/Nov/2023:24:00:00",
        "14/Nov/2023:22:13", "14/Nov/9999:22:13:20 +0000", "14/Nov/23:22:13:20 +0000",
        "01/Jan/1970:00:00:00 +0100", "14/Nov/2023:22:13:20 CET", "01/02/2024:00:00:00"}) {
    EXPECT_FALSE(parse_log_time(text)) << text;
  }
}

/// The fields joined by bars, or the cause.
std::string fields_of(std::string_view text) {
  LogLine line;
  const std::string_view cause = LogLineParser().parse(trim_log_line(text), line);
  if (!cause.empty()) return std::string(cause);
  std::string fields = base::to_string(line.client) + '|' + std::to_string(line.status);
  const LoggedHeaders headers = headers_of(line);
  std::string buffer;
  for (const std::string_view field :
       {line.request, line.host, headers.referer, headers.user_agent, headers.forwarded_for}) {
    (fields += '|') += unescape(field, buffer);
  }
  return fields;
}

TEST(LogLineFields, EveryServersWayOfWritingIsRead) {
  const std::string at = " [14/Nov/2023:22:13:20 +0000] ";
  const std::pair<std::string, const char*> cases[] = {
      {"192.0.2.7 - -" + at + R"("GET / HTTP/1.0" 200 -)", "192.0.2.7|200|GET / HTTP/1.0||||"},
      {"2001:db8::1 - ann [x] lee" + at + R"("GET /" 404 1 "r" "a b")",
       "2001:db8::1|404|GET /||r|a b|"},
      {"fe80::1%eth0 - \"\"" + at + R"("GET /" 401 1)", "fe80::1|401|GET /||||"},
      {"::ffff:192.0.2.7 - -" + at + R"("GET /" 200 1 "-" "-" "10.0.0.1, 10.0.0.2")",
       "192.0.2.7|200|GET /||||10.0.0.1, 10.0.0.2"},
      {"a.example:80 192.0.2.7 - -" + at + R"("GET /" 200 1)",
       "192.0.2.7|200|GET /|a.example:80|||"},
      {"192.0.2.7 - -" + at + R"("GET /\x22\x5Cx\xc3\xA9" 200 1 "\" \\" "\\\" \q" rt=0.1)",
       "192.0.2.7|200|GET /\"\\x\xc3\xa9||\" \\|\\\" \\q|"},
      {"192.0.2.7 - -" + at + R"("GET /"a"b" 200 1 "-" "cut sho)", "192.0.2.7|200|GET /\"a\"b||||"},
      {std::string("\0\0\xef\xbb\xbf ", 6) + "192.0.2.7 - -" + at + "\"GET /\" 200 1 \r",
       "192.0.2.7|200|GET /||||"},
  };
  for (const auto& [text, fields] : cases) EXPECT_EQ(fields_of(text), fields) << text;
}

TEST(LogLineFields, AnUnreadableLineNamesItsFault) {
  const std::string at = " - - [14/Nov/2023:22:13:20 +0000] ";
  const std::pair<std::string, const char*> cases[] = {
      {"hello", "no [time]"},
      {"host.example" + at + R"("GET /" 200 1)", "IP address"},
      {R"(192.0.2.7 - - [noon] "GET /" 200 1)", "its time"},
      {"192.0.2.7" + at + R"("GET /sho)", "closing quote"},
      {"192.0.2.7" + at + R"("GET /" 2x0 1)", "status"},
      {"192.0.2.7" + at + "\"GET /\" 200 1\r192.0.2.8", "CR"},
  };
  for (const auto& [text, cause] : cases) EXPECT_TRUE(holds(fields_of(text), cause));
}

}  // namespace
}  // namespace headgate::replay::testing
