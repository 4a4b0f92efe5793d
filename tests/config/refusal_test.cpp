#include <gtest/gtest.h>

#include "headgate/base/error.hpp"
#include "headgate/config/bounds.hpp"
#include "headgate/config/load.hpp"

namespace headgate::config {
namespace {

using Refusals = std::initializer_list<std::pair<std::string, const char*>>;

std::string refusal(const std::string& yaml) {
  try {
    load_text(yaml, "edge.yaml");
  } catch (const base::BadInput& error) {
    return error.what();
  }
  return "accepted";
}

void expect_refusal(const std::string& yaml, std::string_view part) {
  const std::string message = refusal(yaml);
  EXPECT_TRUE(message.starts_with("edge.yaml:") && message.find(part) != message.npos &&
              message.find('\n') == message.npos)
      << yaml.substr(0, 200) << "\n"
      << message;
}

TEST(Refusal, NamesThePlaceTheCauseAndTheWayOut) {
  EXPECT_EQ(refusal("rules:\n- {name: a, limit: 1/s}\n- name: b\n  algoritm: x\n"),
            "edge.yaml:4: rules[1].algoritm: unknown key; did you mean \"algorithm\"?");
}

TEST(Refusal, BadSettingsAreExplained) {
  for (const auto& [yaml, part] :
       Refusals{{"deny: []\ndeny: []", "2: deny: repeated key, first on line 1"},
                {"rules: []\n---\nrules: []", "second YAML document"},
                {"rules: [{match: {host: *.example.com}}]", "in quotes"},
                {"- a", "expected keys and values"},
                {"ports: {outside: eth0, inside: eth0}", "same device"},
                {"ports: {outside: {pci: '3b:00.1,a=1'}, inside: {pci: '3B:00.1'}}", "same device"},
                {"ports: {outside: {pci: '3b:00.1, a=1'}}", "without spaces"},
                {"ports: {outside: {interface: a, pci: b}}", "exactly one"},
                {"workers: [1, 1]", "listed twice"},
                {"inspect: {http: 80, tls: 80}", "also in inspect.http"},
                {"inspect: {http: '8,080'}", "a list such as"},
                {"inspect: {proxy_protocol: 81}", "not inspected"},
                {"deny: [10.0.0.0/33]", "deny[0]"},
                {"redis: {url: 'rediss://h', tls: off}", "rediss://"},
                {"redis: {tls: {key: a.key}}", "needs cert"},
                {"redis: {url: '${HEADGATE_UNSET}'}", "${HEADGATE_UNSET} is not set"},
                {"redis: {url: 'redis://h/1', cluster: n}", "only database 0"},
                {"plans: {limits: {free: 1/s}, default: fre}", "did you mean \"free\""},
                {R"(response: {content_type: "a\r\nSet-Cookie: b"})", "one line"},
                {R"(rules: [{name: "a\nb", limit: 1/s}])", "goes into headers"},
                {"rules: [{name: a, limit: 1/s}, {name: a, limit: 1/s}]", "is repeated"},
                {"plans: {limits: {f: 2/s}}\nrules: [{name: a, limit: plan, cost: 3}]",
                 "on plan \"f\""}}) {
    expect_refusal(yaml, part);
  }
}

TEST(Refusal, RulesThatMakeNoSenseAreExplained) {
  for (const auto& [fields, part] :
       Refusals{{"key: ip", "\"limit\" is missing"},
                {"limit: plan", "there are no plans"},
                {"limit: 9/s, burst: 2, cost: 3", "never holds more than 2"},
                {"limit: 10001/s, algorithm: sliding_log", "10,000"},
                {"limit: 1/s, algorithm: fixed_window, burst: 2", "belongs to token_bucket"},
                {"limit: 1/s, queue: 2", "belongs to leaky_bucket"},
                {"limit: 1/day, burst: 1e9", "longer to refill"},
                {"limit: 1/s, count: open_connections", "bare number"},
                {"limit: 1/s, count: connections, match: {path: /}", "sees no path"},
                {"limit: 1/s, count: packets, key: bearer", "sees no bearer"},
                {"limit: 1/s, count: handshakes, action: reply", "only a request"},
                {"limit: 1/s, key: ja4", "count: handshakes"},
                {"limit: 1/s, key: header", "header:NAME"},
                {"limit: 1/s, key: ip:33", "up to 32"},
                {"limit: 1/s, match: {path: []}", "has no value"},
                {"limit: 1/s, match: {path: login}", "starts with /"},
                {"limit: 1/s, match: {path: '/a?b'}", "without the query"},
                {"limit: 1/s, match: {host: 'a:80'}", "without their port"},
                {"limit: 1/s, match: {path_regex: '(?!a)'}", "look-around"},
                {"limit: 1/s, except: {}", "hold for everything"}}) {
    expect_refusal("rules: [{name: r, " + fields + "}]", part);
  }
}

TEST(Refusal, NeverQuotesAPasswordOrAnApiKey) {
  for (const char* yaml :
       {"redis: {url: 'redis://:s3cret@h:x'}", "redis: 'rediss://:s3cret@h:x'",
        "redis: {url: 'redis://:s3cret'}", "redis: {url: redis://:a,s3cret@h}",
        "plans: {keys: {s3cret: paid}}", "plans: {keys: {s3cret: a, s3cret: b}}",
        "plans: {limits: {a: 1/s}, keys: {a: s3cret}}", "plans: {s3cret: paid}"}) {
    const std::string message = refusal(yaml);
    EXPECT_TRUE(message != "accepted" && message.find("s3cret") == message.npos) << message;
  }
}

TEST(Refusal, OversizedInputNamesTheLimit) {
  std::string bomb = "a0: &a0 [x, x, x, x, x, x, x, x]\n";
  for (int i = 1; i < 12; ++i) {
    bomb += "a" + std::to_string(i) + ": &a" + std::to_string(i) + " [";
    for (int copy = 0; copy < 8; ++copy) bomb += "*a" + std::to_string(i - 1) + ", ";
    bomb += "]\n";
  }
  std::string many = "rules: [&r {name: r, limit: 1/s}";
  for (size_t i = 0; i < max_rules; ++i) many += ", *r";
  expect_refusal(bomb, "aliases expand");
  expect_refusal(many + "]", "limit of 10000 rules");
  expect_refusal("rules: &a [*a]", "inside what it names");
  expect_refusal(std::string(max_file_bytes + 1, ' '), "limit of 16 MiB");
  expect_refusal(std::string(1'000'000, '['), "limit of 16");
  expect_refusal(std::string(50, '[') + std::string(50, ']'), "limit of 16");
}

TEST(Refusal, RulesTimesPlansAreBounded) {
  const auto file = [](int rules) {
    std::string text = "plans: {limits: {open: unlimited";
    for (int i = 1; i <= 257; ++i) text += ", p" + std::to_string(i) + ": 1/s";
    text += "}}\nrules:\n";
    for (int i = 0; i < rules; ++i) text += "- {limit: plan, name: r" + std::to_string(i) + "}\n";
    return text;
  };
  static_assert(size_t{255} * 257 == max_limits);
  EXPECT_EQ(load_text(file(255)).rules.size(), 255U);
  expect_refusal(file(255) + "- {name: last, limit: 1/s}", "rules[255]: rules times plans");
  expect_refusal(file(128) + "redis: {url: 'redis://127.0.0.1'}", "rules[127]: rules times plans");
}

}  // namespace
}  // namespace headgate::config
