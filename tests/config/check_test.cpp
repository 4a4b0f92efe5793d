#include "headgate/config/check.hpp"

#include <gtest/gtest.h>

#include "headgate/config/load.hpp"

namespace headgate::config {
namespace {

TEST(Check, SaysWhichPortsEachRuleCovers) {
  EXPECT_EQ(
      describe(load_text(R"(
inspect: {http: [8080, 80]}
rules:
  - {name: a, limit: 100/s}
  - {name: b, limit: 5/15min, count: handshakes, key: ja4, dry_run: true}
  - {name: c, limit: 9, count: open_connections, except: {port: 22}}
)")),
      "config: valid, with 3 rules\n"
      "  a: requests on TCP ports 80, 8080; 100/s per ip, token_bucket, local, reply\n"
      "  b: handshakes on TCP port 443; 5/15min per ja4, token_bucket, local, drop (dry run)\n"
      "  c: open_connections on every TCP port but 22; 9 per ip, local, drop\n");
}

TEST(Check, WarnsOnlyOfRulesThatCannotDoWhatTheySay) {
  const std::pair<std::string, std::string> cases[] = {
      {"match: {port: 443}", "can never fire: requests are read only"},
      {"count: handshakes, match: {port: 80}", "inspect.tls"},
      {"match: {path: /api/x}, except: {path: /api/*}", "its except"},
      {"except: {port: 80}", "can never fire"},
      {"match: {client: 10.1.0.0/16}", "exempt"},
      {"scope: exact", "without redis"},
      {"count: bytes", "full packet"},
      {"count: packets, ban: {after: 1, within: 1s, for: 1s}", "can never ban"},
      {"match: {path: /api/*}, except: {path: /api/x}", ""},
      {"match: {path: /a}, except: {path: /a, method: GET}", ""},
      {"match: [{port: 443}, {path: /a}]", ""},
  };
  for (const auto& [fields, part] : cases) {
    const auto lines =
        warnings(load_text("exempt: 10.0.0.0/8\nrules: [{name: r, limit: 1/s, " + fields + "}]"));
    ASSERT_EQ(lines.size(), part.empty() ? 0U : 1U) << fields;
    EXPECT_TRUE(part.empty() ||
                (lines[0].starts_with("config:2: ") && lines[0].find(part) != part.npos))
        << fields;
  }
}

TEST(Check, SaysThatADryRunCannotBeExact) {
  const Config config =
      load_text("redis: {}\nrules: [{name: r, limit: 1/s, algorithm: sliding_log, dry_run: true}]");
  EXPECT_NE(describe(config).find("sliding_log, local"), std::string::npos);
  EXPECT_NE(warnings(config).at(0).find("each host alone"), std::string::npos);
}

TEST(Check, WarnsOfAnEighthRuleThatIsSettledLater) {
  std::string yaml = "rules:\n";
  for (const char name : {'a', 'b', 'c', 'd', 'e', 'f', 'g', 'h'}) {
    yaml += std::string("- {limit: 1/s, charge_on_status: 401, name: ") + name + "}\n";
    EXPECT_EQ(warnings(load_text(yaml)).size(), name == 'h' ? 1U : 0U);
  }
}

TEST(Check, NamesTheSettingThatNeedsARestart) {
  const std::pair<const char*, const char*> cases[] = {
      {"ports: {outside: a, inside: b}", "ports"},
      {"dpdk: {mtu: 9000}", "dpdk"},
      {"workers: 1", "workers"},
      {"tables: {keys: 99}", "tables.keys"},
      {"tables: {connections: 99}", "tables.connections"},
      {"tables: {idle: 1min, on_full: drop}", ""},
  };
  for (const auto& [yaml, setting] : cases) {
    EXPECT_EQ(setting_that_needs_restart({}, load_text(yaml)).value_or(""), setting);
  }
}

}  // namespace
}  // namespace headgate::config
