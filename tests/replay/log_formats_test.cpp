#include <gtest/gtest.h>

#include <chrono>
#include <string>
#include <utility>

#include "log_prefix.hpp"
#include "log_reader.hpp"
#include "log_time.hpp"
#include "replaying.hpp"

namespace headgate::replay::testing {
namespace {

using namespace std::chrono_literals;

TEST(LogTime, SpellingsOfOneInstantAgree) {
  for (const char* text :
       {"14/Nov/2023:22:13:20 +0000", "14/Nov/2023:15:13:20 -0700", "15/Nov/2023:03:58:20 +0545",
        "14/NOV/2023:22:13:20", "2023-11-14T23:13:20+01:00", "2023-11-14 22:13:20Z",
        "14/Nov/2023:22:13:20.000000000000 -0000", "1700000000", "1700000000.000", "1700000000000",
        "1700000000000000000"}) {
    EXPECT_EQ(parse_log_time(text), base::Duration(1'700'000'000s)) << text;
  }
  EXPECT_EQ(parse_log_time("14/Nov/2023:22:13:20.25 +0000"), base::Duration(1'700'000'000'250ms));
  EXPECT_EQ(parse_log_time("29/Feb/2024:00:00:00 +0000"), base::Duration(1'709'164'800s));
}

TEST(LogTime, ImpossibleTimesAreRefused) {
  for (const char* text :
       {"", "29/Feb/2023:00:00:00 +0000", "14/Nvm/2023:22:13:20 +0000", "14/Nov/2023:24:00:00",
        "14/Nov/2023:22:13", "14/Nov/9999:22:13:20 +0000", "14/Nov/23:22:13:20 +0000",
        "01/Jan/1970:00:00:00 +0100", "14/Nov/2023:22:13:20 CET", "01/02/2024:00:00:00",
        "20231114221320", "9700000000"}) {
    EXPECT_FALSE(parse_log_time(text)) << text;
  }
}

/// The fields joined by bars, or the cause.
std::string fields_of(std::string_view text) {
  static const config::Config config =
      config::load_text("rules: [{name: r, limit: 1/s, key: [header:Referer, header:User-Agent]}]");
  LogReader reader(config, std::nullopt);
  const std::string_view cause = reader.read(0, trim_log_line(text));
  if (!cause.empty()) return std::string(cause);
  const LogFields& fields = reader.fields();
  std::string joined = base::to_string(*fields.peer);
  for (const LogField role :
       {LogField::status, LogField::request, LogField::host,
        meaning_of("http_referer", reader.parts()).role,
        meaning_of("http_user_agent", reader.parts()).role, LogField::trailing_hop}) {
    append_unescaped(fields[role], joined += '|');
  }
  return joined;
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
      {"a.example:80 192.0.2.7 - -" + at + R"("GET /" 200 1)", "192.0.2.7|200|GET /|a.example|||"},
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
      {"hello", "no IP address"},
      {"host.example" + at + R"("GET /" 200 1)", "IP address"},
      {R"(192.0.2.7 - - [noon] "GET /" 200 1)", "no time"},
      {"192.0.2.7" + at + R"("GET /sho)", "no whole \"request\""},
      {"192.0.2.7" + at + R"("GET /" 2x0 1)", "status"},
      {"192.0.2.7" + at + "\"GET /\" 200 1\r192.0.2.8", "CR"},
  };
  for (const auto& [text, cause] : cases) EXPECT_TRUE(holds(fields_of(text), cause));
}

const std::string behind_proxy =
    "trusted_proxies: 10.0.0.0/8\nrules: [{name: r, limit: 1/min, match: {path: /login}}]";

/// The line for 192.0.2.7 twice and then for 192.0.2.8, which stand where it has "CLIENT".
std::string three_lines(const std::string& line) {
  std::string log;
  for (const char* client : {"192.0.2.7", "192.0.2.7", "192.0.2.8"})
    log += std::string(line).replace(line.find("CLIENT"), 6, client) + '\n';
  return log;
}

void expect_read(const std::string& line, const std::string& format, const Options& options = {}) {
  SCOPED_TRACE(line);
  const Replayed replayed = replay_bytes(behind_proxy, three_lines(line), options);
  EXPECT_EQ(replayed.column("verdict"), "allow refuse allow");
  EXPECT_EQ(replayed.column("client"), "192.0.2.7 192.0.2.7 192.0.2.8");
  EXPECT_EQ(replayed.report.first_time, base::Duration(1'700'000'000s));
  EXPECT_EQ(replayed.report.inputs[0].log_format, format);
  EXPECT_EQ(warnings_text(replayed.report), "");
}

const std::string rest = R"( - - [14/Nov/2023:22:13:20 +0000] "GET /login HTTP/1.1" 200 3 "-" "x")";

const std::pair<std::string, std::string> known_lines[] = {
    {"CLIENT" + rest, "combined"},
    {"CLIENT" + rest + R"( 7 "web@file" "http://10.1.0.4:80" 3ms)", "combined"},
    {"10.0.0.9" + rest + R"( "CLIENT")", "combined"},
    {"10.0.0.9" + rest + " 203.0.113.5, CLIENT 0.003", "combined"},
    {"CLIENT" + rest + R"( "10.1.0.4:80")", "combined"},
    {"10.1.1.1:443 CLIENT" + rest, "vhost_combined"},
    {"a.example CLIENT" + rest + R"( "10.1.0.4:5000")", "combined, host first"},
    {"10.0.0.9 CLIENT" + rest, "combined, peer then forwarded"},
    {"10.0.0.9 - \"unknown, CLIENT, 10.0.0.8\"" + rest, "combined, peer then forwarded"},
    {"CLIENT 10.0.0.9" + rest, "combined, forwarded then peer"},
    {"203.0.113.5, CLIENT 10.0.0.9" + rest, "combined, forwarded then peer"},
    {"- CLIENT" + rest, "combined, forwarded then peer"},
    {"CLIENT, 10.0.0.9" + rest, "combined, forwarded only"},
    {"a.example 10.0.0.9 [CLIENT]" + rest, "combined, host, peer, forwarded"},
    {"a.example CLIENT 10.0.0.9" + rest, "combined, host, forwarded, peer"},
    {R"(CLIENT:4711 [14/Nov/2023:22:13:20.000] web~ app/one 1/0/0/2/3 200 75 - - ---- 2/2/0/0/0 )"
     R"(0/0 {a.example|Some Agent} "GET https://a.example/login HTTP/2.0")",
     "HAProxy"},
    {R"([2023-11-14T22:13:20.000Z] "POST /login HTTP/2" 200 - 5 6 7 - "CLIENT,10.0.0.3" "x y" )"
     R"("5f" "a.example" "10.1.0.4:80")",
     "Envoy"},
    {R"([2023-11-14T22:13:20.000Z] "GET /login HTTP/1.1" 200 - via_upstream - "-" 0 9 4 4 "-" "x" )"
     R"("5f" "a.example" "10.1.0.4:80" outbound|80||a 10.2.0.1:5 10.2.0.1:80 CLIENT:4711 - default)",
     "Istio"},
    {R"(h2 2023-11-14T22:13:20.000000Z app/a/5 CLIENT:4711 - -1 -1 -1 503 - 34 366 )"
     R"("GET https://a.example:443/login HTTP/2.0" "x y" ECDHE TLSv1.2)",
     "AWS ALB"},
    {R"(2023-11-14T22:13:20.000000Z a CLIENT:4711 10.1.0.4:80 0.1 0.1 0.1 200 200 0 9 )"
     R"("GET http://a.example:80/login HTTP/1.1" "x" - -)",
     "AWS ELB"},
    {R"({"time_local":"14/Nov/2023:22:13:20 +0000","remote_addr":"10.0.0.9","status":"200",)"
     R"("http_x_forwarded_for":"CLIENT","request_method":"GET","request_uri":"\/login?a"})",
     "JSON"},
    {R"({"ts":1700000000.0,"request":{"remote_ip":"10.0.0.9","method":"GET","uri":"/login",)"
     R"("headers":{"X-Forwarded-For":["CLIENT","10.0.0.8"],"Status":["1"]}},"status":200})",
     "JSON"},
    {R"({"ClientAddr":"10.0.0.9:4711","ClientHost":"CLIENT","DownstreamStatus":200,)"
     R"("RequestMethod":"GET","RequestPath":"/login","StartUTC":"2023-11-14T22:13:20Z",)"
     R"("time":"2023-11-14T22:13:29Z"})",
     "JSON"},
    {R"({"@timestamp":"2023-11-14T22:13:20Z","client":{"ip":"CLIENT"},"url":{"path":"/login"}})",
     "JSON"},
    {R"({"timestamp":"2023-11-14T22:13:20+00:00","httpRequest":{"requestMethod":"GET",)"
     R"("requestUrl":"a.example/login","remoteIp":"CLIENT, 10.0.0.9"}})",
     "JSON"},
    {R"({"@timestamp":"2023/11/14 22:13:20","@fields":{"remote_addr":"10.0.0.9",)"
     R"("proxy_protocol_addr":"CLIENT","request":"GET /login HTTP/1.1"}})",
     "JSON"},
    // What nginx writes from a template is not always JSON.
    {R"({"msec":1700000000.000,"remote_addr":"CLIENT","agent":"\x22\xC3\" a:,","status":000,)"
     R"("request":"GET /login HTTP/1.1","upstream_time":0.1, 0.2,"size": ,"cache":-},)",
     "JSON"},
};

TEST(LogFormats, EachKnownOneIsRecognisedAndNamed) {
  for (const auto& [line, format] : known_lines) expect_read(line, format);
}

TEST(LogFormats, AnyOfThemMayStandBehindAPrefix) {
  const config::Config config = config::load_text(behind_proxy);
  LogReader reader(config, std::nullopt);
  for (const auto& [pattern, format] : known_lines) {
    const std::string line = std::string(pattern).replace(pattern.find("CLIENT"), 6, "192.0.2.7");
    ASSERT_EQ(reader.read(0, line), "") << line;
    const auto peer = reader.fields().peer;
    std::vector<std::string> wrapped{
        nlohmann::json{{"log", line + "\n"}, {"time", "1800000000"}}.dump()};
    for (const char* prefix :
         {"Nov  4 09:00:00 web1 nginx: ", "<134>Nov 14 09:00:00 haproxy[7]: ",
          "2024-01-01T09:00:00.123456+01:00 web1 nginx[7]: ", "2024-01-01T09:00:00.123456789Z ",
          "<190>1 2024-01-01T09:00:00Z web1 nginx 7 - [a b=\"c\"] ", "web-1  | ",
          "\x1b[36mweb_1  |\x1b[0m ", "\x1b[0;33;1mnginx.1 | \x1b[0m",
          "Nov 14 09:00:00 web1 local7.info nginx: ", "2024-01-01T09:00:00.123456789Z stdout F ",
          "[pod/web-5/nginx] 2024-01-01T09:00:00Z "}) {
      wrapped.push_back(prefix + line);
    }
    for (const std::string_view text : wrapped) {
      const LogReader::Choice choice = reader.choose({&text, 1});
      EXPECT_FALSE(choice.is_ambiguous) << text;
      EXPECT_EQ(reader.read(choice.format, text), "") << text;
      EXPECT_EQ(reader.fields().peer, peer) << text;
      const base::Duration bound = reader.time_of(choice.format, text).value_or(base::Duration());
      EXPECT_TRUE(bound <= 1'700'000'000s && bound >= 1'700'000'000s - 1us) << text;
    }
  }
}

TEST(LogFormats, ATimeThatAClientSentDoesNotHoldItsLineBack) {
  const config::Config config = config::load_text(behind_proxy);
  LogReader text(config, R"($remote_addr "$http_referer" [$time_local] $uri)");
  EXPECT_EQ(text.time_of(0, R"(192.0.2.7 "[01/Jan/2030:00:00:00]" [14/Nov/2023:22:13:20 +0000] /)"),
            base::Duration(1'700'000'000s));

  LogReader json(config, std::nullopt);
  const std::string line =
      R"({"agent":"\"msec\":1900000000,","msec":"1700000000","ip":"192.0.2.7","uri":"/"})";
  for (int round = 0; round < 2; ++round)
    EXPECT_EQ(json.time_of(json.json_format(), line), base::Duration(1'700'000'000s));
}

TEST(LogFormats, ADescriptionReadsAnyOther) {
  const std::pair<std::string, std::string> cases[] = {
      {R"($time_local $http_x_forwarded_for $upstream_addr "$request" ${remote_addr}:$remote_port)",
       R"(14/Nov/2023:23:13:20 +0100 CLIENT 10.1.0.4:80 "GET /login HTTP/1.1" 10.0.0.9:4711)"},
      {R"($msec\t$remote_addr\t$request_method\t$scheme://$host$uri$is_args$args\t$status)",
       "1700000000.000\tCLIENT\tPOST\thttps://a.example/login?a=b\t200"},
      {R"({"at":"$time_iso8601","who":"$remote_addr","agent":"$http_user_agent","what":"$request"})",
       R"({"at":"2023-11-14T22:13:20+00:00","who":"CLIENT","agent":"\",\"","what":"GET /login HTTP/1.1"})"},
  };
  for (const auto& [description, line] : cases)
    expect_read(line, "--log-format", {.log_format = description});
}

TEST(LogFormats, ADescriptionThatCannotWorkSaysWhy) {
  for (const auto& [description, cause] : {std::pair{"combined", "no $variable"},
                                           {"$remote_addr $request", "no $time_local"},
                                           {"$msec $request", "no $remote_addr"},
                                           {"$msec $remote_addr$status $uri", "nothing parts"}}) {
    EXPECT_TRUE(holds(refusal_of(log_line(0), {.log_format = description}), cause));
  }
}

TEST(LogFormats, ALineThatCouldNameEitherOfTwoClientsIsNotGuessed) {
  const std::string line = "198.51.100.1 192.0.2.7" + rest + '\n';
  EXPECT_TRUE(holds(refusal_of(line), "does not tell which is the proxy"));
  const std::string many = [] {
    std::string log;
    while (log.size() < 70'000) log += log_line(0);
    return log;
  }();
  const Report report = replay_bytes(two_a_minute, many + line).report;
  ASSERT_EQ(report.problems.count, 1);
  EXPECT_EQ(report.problems.first[0].cause, LogReader::ambiguity);
}

TEST(LogFormats, OtherLinesShowThatAnAddressInFrontIsAHost) {
  EXPECT_EQ(
      replay_bytes(two_a_minute, "198.51.100.1 192.0.2.7" + rest + "\na.example 192.0.2.8" + rest)
          .column("client"),
      "192.0.2.7 192.0.2.8");
}

TEST(LogFormats, AClientThatIsPutDownToItsProxyGetsANote) {
  EXPECT_TRUE(
      holds(warnings_text(replay_bytes(two_a_minute, "10.0.0.9" + rest + R"( "192.0.2.7")").report),
            "which is not in trusted_proxies; the first is 10.0.0.9"));
  EXPECT_TRUE(holds(
      warnings_text(
          replay_bytes(behind_proxy, "a.example 10.0.0.9" + rest + R"( "172.18.0.2:80")").report),
      "do not have its x-forwarded-for"));
}

TEST(LogFormats, AnAddressThatMayBeTheUpstreamsIsNotTakenForTheClientSilently) {
  const Replayed quoted = replay_bytes(behind_proxy, "10.0.0.9" + rest + R"( "192.0.2.7:8080")");
  EXPECT_EQ(quoted.column("client"), "192.0.2.7");
  EXPECT_TRUE(holds(warnings_text(quoted.report), "if it is $upstream_addr"));
  EXPECT_EQ(replay_bytes(behind_proxy, "10.0.0.9" + rest + " 192.0.2.7:8080").column("client"),
            "10.0.0.9");
}

TEST(LogFormats, TheHostIsTheOneThatTheClientNamed) {
  const std::string json = R"({"msec":"1700000000","clientip":"192.0.2.7","url":"/",)";
  for (const std::string& line :
       {json + R"("host":"10.1.0.4","http_host":"a.example"})", json + R"("server_name":"_"})",
        "\"a.example\" 192.0.2.7" + rest, "nginx.1 | \x1b[0ma.example 192.0.2.7" + rest}) {
    EXPECT_EQ(replay_bytes(two_a_minute, line, {.host = "a.example"}).column("host"), "a.example")
        << line;
  }
}

TEST(LogFormats, BytesThatAreNotUtf8DoNotHideAJsonLine) {
  const std::string line = R"({"msec":"1700000000","remote_addr":"192.0.2.7","request_uri":"/caf)"
                           "\xe9\"}";
  EXPECT_EQ(replay_bytes(two_a_minute, line).column("target"), "/caf%E9");
}

TEST(LogFormats, CaddysErrorLogDoesNotCountARequestTwice) {
  const std::string request = R"(","ts":1700000000,"request":{"remote_ip":"192.0.2.7","uri":"/"}})";
  const std::string log = R"({"logger":"http.log.error.log0)" + request + '\n' +
                          R"({"logger":"http.log.access.log0)" + request;
  EXPECT_EQ(replay_bytes(two_a_minute, log).report.requests.seen, 1);
}

TEST(LogFormats, EnvoysLogWithoutAForwardedAddressSaysWhatItLacks) {
  EXPECT_TRUE(holds(refusal_of(R"([2023-11-14T22:13:20.000Z] "GET / HTTP/2" 200 - 5 6 7 - "-" "x" )"
                               R"("5f" "a.example" "10.1.0.4:80")"),
                    "it names no client"));
}

TEST(LogFormats, ALogThatIsNotRecognisedGetsItsFirstLineAndAnExample) {
  const std::string message = refusal_of("\n2023-11-14 22:13:20 \x1b GET /login 192.0.2.7\nmore\n");
  EXPECT_TRUE(
      holds(message, ":2: it is in no known format:\n  2023-11-14 22:13:20 \\x1b GET /login"));
  EXPECT_TRUE(holds(message, "--log-format '$remote_addr"));
}

TEST(LogFormats, TheLoggedUserIsTheBasicUser) {
  const std::string ann = "CLIENT - ann" + rest.substr(4);
  const Replayed replayed =
      replay_bytes("rules: [{name: r, limit: 1/h, key: basic_user}]", three_lines(ann));
  EXPECT_EQ(replayed.column("verdict"), "allow refuse refuse");
  EXPECT_EQ(warnings_text(replayed.report), "");
}

TEST(LogFormats, RulesReadLoggedHeadersCookiesAndTheGivenHost) {
  const std::string rules =
      "rules: [{name: r, limit: 1/h, match: {host: a.example}, missing_key: skip,\n"
      "         key: [header:api_key, cookie:SID]}]";
  const std::string by_format = "1700000000 CLIENT /a k1 s1";
  const std::string caddy = R"({"ts":1700000000,"request":{"remote_ip":"CLIENT","uri":"/a",)"
                            R"("headers":{"Api_key":["k1"],"Cookie":["x=y; SID=s1"]}}})";
  const std::string traefik =
      R"({"StartUTC":"2023-11-14T22:13:20Z","ClientAddr":"CLIENT:1",)"
      R"("RequestPath":"/a","request_Api_key":"k1","request_Cookie":"SID=s1"})";
  for (const std::string& line : {by_format, caddy, traefik}) {
    Options options{.host = "a.example"};
    if (line == by_format) options.log_format = "$msec $remote_addr $uri $http_api_key $cookie_SID";
    const Replayed replayed = replay_bytes(rules, three_lines(line), options);
    EXPECT_EQ(replayed.column("verdict"), "allow refuse refuse") << line;
    EXPECT_EQ(warnings_text(replayed.report), "") << line;
  }
}

}  // namespace
}  // namespace headgate::replay::testing
