#include "headgate/control/controller.hpp"

#include <spdlog/sinks/ostream_sink.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include <future>
#include <nlohmann/json.hpp>
#include <sstream>

#include "control/ban_commands.hpp"
#include "headgate/config/load.hpp"
#include "headgate/control/client.hpp"
#include "headgatectl/access_view.hpp"
#include "headgatectl/answer_view.hpp"
#include "support.hpp"

namespace headgate::control {
namespace {

constexpr const char* by_api_key = "rules: [{name: api, key: 'header:X-Key', limit: 5/h}]";

/// A real policy under a real controller. The test's thread is the one worker.
class Controlled : public testing::Test {
 protected:
  void SetUp() override {
    spdlog::default_logger()->sinks() = {std::make_shared<spdlog::sinks::ostream_sink_mt>(log)};
  }
  void TearDown() override {
    controller.reset();
    spdlog::default_logger()->sinks().clear();
  }

  void write(const std::string& yaml, const std::string& socket = "sock", int keys = 1024) {
    std::ofstream(folder / "edge.yaml")
        << "tables: {keys: " << keys << "}\ncontrol_socket: " << folder / socket << "\n"
        << yaml;
  }

  void start(const std::string& yaml) {
    write(yaml);
    const config::Config config = config::load_file(folder / "edge.yaml");
    policy.emplace(config, policy::Policy::Options{});
    sync.emplace(config.redis, *policy);
    controller.emplace(open_outlets(config), *policy, *sync,
                       ProcessCallbacks{[] { return WireReport(); }});
  }

  Json ask(const std::string& command, const Json& fields = Json::object()) {
    return decode_reply(*controller->answer(encode_request(command, fields), 1234));
  }

  std::string refusal(const std::string& command, const Json& fields = Json::object()) {
    return error_of([&] { ask(command, fields); });
  }

  /// How many of these requests from 192.0.2.7 with the key "secret-key" pass.
  int admitted(int count) {
    http::RequestHead head;
    http::scan_request("GET /x HTTP/1.1\r\nHost: a\r\nX-Key: secret-key\r\n\r\n", head);
    const policy::Request request{
        .peer = *base::parse_address("192.0.2.7"), .head = &head, .port = 80, .proven = true};
    int passed = 0;
    while (count-- > 0) {
      policy::Decider& decider = policy->decider(0);
      decider.refresh(base::read_clocks());
      passed += decider.decide(request, base::read_clocks()).verdict == policy::Verdict::allow;
    }
    return passed;
  }

  TemporaryFolder folder;
  std::ostringstream log;
  std::optional<policy::Policy> policy;
  std::optional<redis::Sync> sync;
  std::optional<Controller> controller;
};

TEST_F(Controlled, StatsCountWhatWasDecided) {
  start(by_api_key);
  admitted(7);
  expect_parts(to_text(call(folder / "sock", "stats", Json::object())),
               {R"({"version":1,)", R"("requests":{"seen":7,"allowed":5,"delayed":0,"refused":2})",
                R"("rules":{"api":{"matched":7,"refused":2,)",
                R"("uninspected":{"tunnel":0,"h2c":0,"midstream":0,"table_full":0)",
                R"("connected":false)"});
}

TEST_F(Controlled, ClearFreesAKeyAndLogsTheCallerButNotTheKey) {
  start(by_api_key);
  admitted(5);
  const Json key{{"rule", "api"}, {"key", "secret-key"}};
  expect_parts(ctl::show_text(ask("show", key)), {"5 per 1 h", "Remaining    0", "Refused for"});
  const std::string cleared = ctl::clear_text(ask("clear", key));
  EXPECT_EQ(admitted(6), 5);
  expect_parts(log.str(), {"uid 1234: clear api "});
  EXPECT_EQ((log.str() + cleared).find("secret-key"), std::string::npos);
}

TEST_F(Controlled, ShowAndClearSayWhenAnUnknownKeyIsCountedByAddress) {
  const auto file = [](const std::string& plans) {
    return "rules: [{name: api, key: 'header:X-Key', limit: plan}]\n"
           "plans: {limits: {free: 2/h}, keys: {known: free}" +
           plans + "}";
  };
  const auto key = [](const char* text) { return Json{{"rule", "api"}, {"key", text}}; };
  start(file(", default: free"));
  EXPECT_EQ(admitted(3), 2);
  expect_parts(ctl::show_text(ask("show", key("secret-key"))), {"ip:ADDRESS"});
  expect_parts(ctl::clear_text(ask("clear", key("secret-key"))), {"ip:ADDRESS"});
  EXPECT_EQ(admitted(1), 0);
  EXPECT_TRUE(ask("show", key("known")).at("notes").empty());
  EXPECT_TRUE(ask("clear", key("ip:192.0.2.7")).at("notes").empty());
  EXPECT_EQ(admitted(1), 1);

  write(file(", default: free, count_unknown_by: key"));
  ask("reload");
  EXPECT_TRUE(ask("show", key("secret-key")).at("notes").empty());
}

TEST_F(Controlled, ExplainNamesEveryRuleMetAndChargesNothing) {
  start(R"(
plans: {limits: {paid: 5/h}, keys: {secret-key: paid}}
rules:
  - {name: api, key: 'header:X-Key', limit: plan, match: {path: /x}}
  - {name: other, limit: 1/h, match: {path: /y}}
  - {name: opens, count: connections, limit: 9/s}
  - {name: hellos, count: handshakes, limit: 9/s, match: {host: a.example}})");
  const Json request{{"url", "http://A.example//b/../%78?q"}, {"headers", {"x-key: secret-key"}}};
  const Json result = ask("explain", request);
  EXPECT_EQ(result.at("rules").size(), 2);
  expect_parts(ctl::explain_text(result),
               {"/x on port 80", "allowed", "opens", "api", "paid", "5 per 1 h", "admits"});
  EXPECT_EQ(admitted(6), 5);
  expect_parts(ctl::explain_text(ask("explain", request)),
               {"refused", "api", "refuses for 12 min"});
  expect_parts(ctl::explain_text(ask("explain", {{"url", "https://A.example/x"}})),
               {"port 443", "opens", "hellos", "inside TLS are not read"});
  expect_parts(ctl::explain_text(ask("explain", {{"url", "[::1]:81/x"}})), {"not in inspect.http"});
}

TEST_F(Controlled, BadArgumentsAreNamedAndChangeNothing) {
  start(by_api_key);
  const std::tuple<const char*, const char*, const char*> cases[] = {
      {"shutdown", "{}", "command: unknown"},
      {"show", R"({"rule":"nope","key":"k"})", "nope"},
      {"clear", R"({"rule":"nope","key":"k"})", "nope"},
      {"ban", R"({"address":"192.0.2.7","everywhere":"yes"})", "everywhere"},
      {"exempt", R"({"address":"192.0.2.7"})", "--for"},
      {"ban", R"({"address":"1.2.3"})", "not an address"},
      {"ban", R"({"address":"192.0.2.7","for":"soon"})", "--for"},
      {"ban", R"({"address":"192.0.2.7","for":"0s"})", "--for"},
      {"explain", R"({"url":"ftp://a/"})", "not http or https"},
      {"explain", R"({"url":"http://a:65536/"})", "port"},
      {"explain", R"({"url":"/","client":"a"})", "--client"},
      {"explain", R"({"url":"/","headers":["a: b\r\nc: d"]})", "line break"},
      {"explain", R"({"url":"/","headers":["ab"]})", "-H"},
      {"plan_set", R"({"key":"k","plan":"gold"})", "no such plan"},
      {"plan_get", R"({"key":""})", "empty"}};
  for (const auto& [command, fields, cause] : cases) {
    expect_parts(refusal(command, Json::parse(fields)), {"2: ", cause});
  }
  EXPECT_EQ(log.str(), "");
}

TEST_F(Controlled, PlanGetTellsWhereAPlanComesFrom) {
  start(
      "plans: {limits: {free: 1/s, paid: 9/s}, keys: {k: paid}, default: free}\n"
      "rules: [{name: api, key: bearer, limit: plan}]");
  expect_parts(ctl::plan_text(ask("plan_get", {{"key", "k"}})), {"paid, from the file"});
  expect_parts(ctl::plan_text(ask("plan_get", {{"key", "j"}})), {"free, the default"});
  expect_parts(refusal("plan_set", {{"key", "k"}, {"plan", "free"}}), {"1: ", "plans.keys"});
  expect_parts(refusal("plan_set", {{"key", "j"}, {"plan", "free"}}), {"1: ", "redis"});
}

TEST_F(Controlled, UnbanSaysWhenAnotherBanStillHolds) {
  start(by_api_key);
  expect_parts(ctl::ban_text(ask("ban", {{"address", "192.0.2.0/24"}, {"for", "10min"}})),
               {"192.0.2.0/24", "for 10 min"});
  ask("ban", {{"address", "192.0.2.7"}});
  expect_parts(ctl::unban_text(ask("unban", {{"address", "192.0.2.7"}})),
               {"Lifted", "Another ban"});
  expect_parts(log.str(), {"uid 1234: ban 192.0.2.0/24 for 10min", "uid 1234: unban 192.0.2.7"});
}

TEST_F(Controlled, BareIpv6AddressStandsForItsNetwork) {
  start(by_api_key);
  EXPECT_EQ(ask("ban", {{"address", "2001:db8::1"}}).at("address"), "2001:db8::/64");
  EXPECT_EQ(ctl::unban_text(ask("unban", {{"address", "2001:db8::2"}})),
            "Lifted the ban on 2001:db8::/64.\n");
}

TEST_F(Controlled, RefusalsEarnABanAtTheNextTick) {
  start("rules: [{name: r, limit: 1/h, ban: {after: 3, within: 1min, for: 1h}}]");
  admitted(5);
  controller->tick();
  expect_parts(ctl::bans_row(ask("bans").at("bans").at(0)), {"192.0.2.7", "rule r"});
  expect_parts(log.str(), {"rule r banned 192.0.2.7"});
}

TEST_F(Controlled, PagesListEachBanOnceThoughAnotherListingStarts) {
  start(by_api_key);
  for (uint32_t i = 0; i < entries_per_page + 2; ++i) {
    policy->access().ban({base::Address::v4(0x0a00'0000 + i)}, std::nullopt, base::read_clocks());
  }
  const Json first = ask("bans");
  ask("unban", {{"address", "10.0.0.0"}});
  ask("bans");
  const Json second = ask("bans", {{"after", first.at("next")}});
  EXPECT_EQ(first.at("bans").size(), entries_per_page);
  EXPECT_EQ(second.at("bans").size(), 2);
  EXPECT_TRUE(second.at("next").is_null());
}

TEST_F(Controlled, ReloadNeitherForgetsNorInflatesCounts) {
  start(by_api_key);
  admitted(4);
  expect_parts(ctl::reload_text(ask("reload")), {"edge.yaml: 1 rule in force"});
  controller->hang_up();
  EXPECT_EQ(admitted(5), 1);
  expect_parts(log.str(), {"uid 1234: reload", "SIGHUP: reload"});
}

TEST_F(Controlled, FailedReloadTellsWhyAndChangesNothing) {
  start(by_api_key);
  const std::string looser = "rules: [{name: loose, limit: 100/s}]";
  write("rules: [{name: r, limt: 1/s}]", "moved");
  expect_parts(refusal("reload"), {"2: ", "edge.yaml:3", "limit"});
  write(looser, "moved", 2048);
  expect_parts(refusal("reload"), {"2: ", "tables.keys", "restart"});
  write(looser + "\ndecision_log: " + folder / "edge.yaml/log", "moved");
  expect_parts(refusal("reload"), {"1: decision_log"});

  EXPECT_EQ(admitted(9), 5);
  EXPECT_FALSE(std::filesystem::exists(folder / "moved"));
  EXPECT_EQ(to_text(call(folder / "sock", "stats", Json::object()).at("reloads")),
            R"({"succeeded":0,"failed":3,"last_ok":false})");
}

TEST_F(Controlled, OtherCommandsAreAnsweredDuringAReload) {
  start(by_api_key);
  const std::string file = folder / "edge.yaml";
  const std::string text = read_file(file);
  std::filesystem::remove(file);
  ASSERT_EQ(::mkfifo(file.c_str(), 0600), 0);  // The reload lasts until the test has written it.
  std::future<Json> reload = std::async(
      std::launch::async, [&] { return call(folder / "sock", "reload", Json::object()); });
  {
    std::ofstream pipe(file);
    EXPECT_EQ(call(folder / "sock", "stats", Json::object()).at("reloads").at("succeeded"), 0);
    EXPECT_EQ(call(folder / "sock", "ban", {{"address", "192.0.2.7"}}).at("scope"), "local");
    pipe << text;
  }
  EXPECT_EQ(reload.get().at("reloaded"), true);
}

TEST_F(Controlled, ReloadMovesTheSocketAndStartsTheLog) {
  start(by_api_key);
  write(std::string(by_api_key) + "\ndecision_log: " + folder / "log", "moved");
  EXPECT_EQ(call(folder / "sock", "reload", Json::object()).at("reloaded"), true);
  EXPECT_TRUE(eventually([&] { return !std::filesystem::exists(folder / "sock"); }));
  admitted(6);
  EXPECT_TRUE(eventually([&] {
    return call(folder / "moved", "stats", Json::object())["decision_log"]["written"] == 1;
  }));
  expect_parts(read_file(folder / "log"), {R"("client":"192.0.2.7")", R"("rule":"api")"});
}

}  // namespace
}  // namespace headgate::control
