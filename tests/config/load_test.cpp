#include "headgate/config/load.hpp"

#include <glob.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include "headgate/config/check.hpp"
#include "headgate/config/names.hpp"
#include "headgate/config/pattern.hpp"

namespace headgate::config {
namespace {

using namespace std::chrono_literals;
using Texts = std::vector<std::string>;

TEST(Load, EveryExampleLoadsWithoutAWarning) {
  glob_t found{};
  ASSERT_EQ(glob(HEADGATE_SOURCE "/config/*.yaml", 0, nullptr, &found), 0);
  const Texts paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  for (const std::string& path : paths) {
    if (read_bounded_file(path).find("\ngroups:") != std::string::npos) continue;  // Prometheus's.
    EXPECT_EQ(warnings(load_file(path)), Texts{}) << path;
  }
}

TEST(Load, EverySectionReachesItsField) {
  const Config c = load_text(R"(
ports: {outside: {interface: eth0, driver: AF_PACKET}, inside: {pci: "3B:00.1,a=B"}, on_exit: block}
dpdk: {mtu: 9000, descriptors: 512, eal_args: --no-huge}
workers: [0, 2-3]
metrics: "[::1]:9464"
decision_log: off
tables: {connections: 2M, keys: 1_000, idle: 5 min, on_full: drop}
inspect: {http: 443, proxy_protocol: 443, max_head: 8KiB, opaque: reset}
deny: 198.51.100.7/24
plans: {limits: {free: 10/min, paid: {limit: 9/s, burst: 50}, staff: Unlimited}, keys: {k: paid}, default: free}
response: {headers: draft-12, keep_alive: yes, jitter: 2s, cors: "HTTPS://App.example:443/", body: "${x}"}
rules:
  - name: api
    match: {host: "*.Example.com.", method: get, path: //a/./%62/*, header: {X-Client: mobile}}
    except: [{path: /a/b/c}, {client: 10.0.0.0/8}]
    key: [header:X-API-Key, ip:24/48, {cookie: Sid}]
    limit: plan
    ban: {after: 20, within: 1min, for: 10min}
    charge_on_status: [403, 5xx]
)");
  EXPECT_EQ(c.ports, (Ports{{Port::Kind::af_packet, "eth0"},
                            {Port::Kind::pci, "0000:3b:00.1,a=B"},
                            Ports::OnExit::block}));
  EXPECT_EQ(c.dpdk, (Dpdk{9000, 512, {"--no-huge"}}));
  EXPECT_EQ(c.workers, (std::vector<unsigned>{0, 2, 3}));
  EXPECT_EQ(c.metrics, (Endpoint{"::1", 9464}));
  EXPECT_FALSE(c.decision_log);
  EXPECT_TRUE(c.tables.connections == 2'000'000 && c.tables.keys == 1000 && c.tables.idle == 5min);
  EXPECT_TRUE(c.inspect.tls.empty() && c.inspect.max_head == 8192);
  EXPECT_EQ(base::to_string(c.deny.at(0)), "198.51.100.0/24");
  EXPECT_TRUE(c.plans.limits.at(1).limits.at(0).burst == 50U &&
              c.plans.limits.at(2).limits.empty());
  EXPECT_EQ(c.response.cors, Texts{"https://app.example"});
  EXPECT_EQ(c.response.body, "${x}");
  const Rule& rule = c.rules.at(0);
  EXPECT_EQ(rule.line, 13);
  EXPECT_EQ(rule.match.host.at(0) + rule.match.method.at(0) + rule.match.path.at(0),
            "*.example.comGET/a/b/*");
  EXPECT_EQ(to_string(rule.key), "header:x-api-key + ip:24/48 + cookie:Sid");
  EXPECT_TRUE(rule.limits.empty() && rule.except.size() == 2 && rule.ban->length == 10min);
  EXPECT_EQ(rule.charge_on_status.size(), 101U);
}

TEST(Load, ScopeAndActionFollowFromTheRest) {
  const std::string rules = R"(rules:
  - {name: a, limit: 1/s}
  - {name: b, limit: 1/s, algorithm: sliding_log, scope: global}
  - {name: c, limit: 1/s, count: connections}
  - {name: d, limit: 1/s, count: packets, scope: global}
)";
  const auto outcome = [](const std::string& yaml) {
    std::string text;
    for (const Rule& r : load_text(yaml).rules)
      text.append(name(r.scope)).append(" ").append(name(r.action)) += ',';
    return text;
  };
  EXPECT_EQ(outcome(rules), "local reply,local reply,local drop,local drop,");
  EXPECT_EQ(outcome(rules + "redis: {}"), "global reply,exact reply,global drop,local drop,");
}

TEST(Load, RedisUrlsGiveCredentialsPlaceAndDatabase) {
  setenv("HEADGATE_TEST_PASSWORD", "a/b@c", 1);
  const std::pair<std::string, std::string> cases[] = {
      {"url: redis://h", "||h:6379|0"},
      {"url: 'redis://me:p%40ss@[::1]:7000/3'", "me|p@ss|[::1]:7000|3"},
      {"url: 'redis://:${HEADGATE_TEST_PASSWORD}@h/'", "|a/b@c|h:6379|0"},
      {"url: 'unix://me:pw@/run/r.sock?db=2'", "me|pw|/run/r.sock|2"},
      {"url: 'redis://:pw@/1', sentinel: {master: m, addresses: s}", "|pw|s:26379|1"},
      {"password: pw, cluster: [n:7000]", "|pw|n:7000|0"},
  };
  for (const auto& [settings, expected] : cases) {
    const Redis r = *load_text("redis: {" + settings + "}").redis;
    const std::string place = r.addresses.empty() ? r.unix_socket : to_string(r.addresses[0]);
    EXPECT_EQ(r.user + '|' + r.password + '|' + place + '|' + std::to_string(r.database), expected);
  }
}

TEST(Load, EveryKindOfLineBreakEndsACommentOrTheLastValue) {
  for (const std::string end : {"\n", "\r\n", "\r"}) {
    const std::string first = "workers: 1 # One." + end;
    const std::string last = "deny: 192.0.2.7" + end;
    EXPECT_EQ(load_text(first + last).deny.size(), 1U);
  }
}

TEST(Load, OwnKeysWinOverMergedOnes) {
  const Config c = load_text("rules: [&a {name: a, limit: 7/s}, {<<: *a, name: b}]");
  EXPECT_EQ(c.rules.at(1).name + to_string(c.rules.at(1).limits), "b7/s");
}

TEST(Load, PathsAreSpelledAsRequestsAre) {
  for (const char* text : {"//login", "/x/../login", "/%6cogin"})
    EXPECT_EQ(normalise_path_pattern(text), "/login");
  for (const char* text : {"/", "*", "*.php", "/a/", "/100%"})
    EXPECT_EQ(normalise_path_pattern(text), text);
}

TEST(Load, ThousandsOfRulesAndAddressesLoad) {
  std::string rules = "rules:\n";
  std::string deny = "deny:\n";
  for (int i = 0; i < 2000; ++i) {
    rules += "- {name: r" + std::to_string(i) + ", limit: 1/s}\n";
    deny += "- 2001:db8::" + std::to_string(i) + '\n';
  }
  const Config c = load_text(rules + deny);
  EXPECT_EQ(c.rules.size() + c.deny.size(), 4000U);
}

}  // namespace
}  // namespace headgate::config
