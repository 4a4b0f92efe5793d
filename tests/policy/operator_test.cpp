#include <vector>

#include "gate.hpp"
#include "headgate/base/error.hpp"

namespace headgate::policy {
namespace {

using Operator = Gate;

TEST_F(Operator, ShowsAndClearsAKeyAsItIsTyped) {
  const struct {
    std::string key;
    Ask ask;
    std::string typed, shown;
  } cases[] = {
      {"ip", {}, "192.0.2.1", "192.0.2.1"},
      {"ip", {.peer = "2001:db8::1"}, "2001:db8::2", "2001:db8::/64"},
      {"'ip:24/48'", {}, "192.0.2.0/24", "192.0.2.0/24"},
      {"'header:X-Key'", with_key("abc"), "abc", "sha256:ba7816bf8f01"},
      {"'header:X-Key'", {}, "192.0.2.1", "192.0.2.1"},
      {"'header:X-Key'", {}, "ip:192.0.2.1", "192.0.2.1"},
      {"'header:X-Key'", with_key("192.0.2.9"), "192.0.2.9", "sha256:"},
      {"[host, ip, path]",
       {"/a,%1b"},
       "A.example,192.0.2.1,//a,%1b",
       "a.example,192.0.2.1,/a,\\x1b"},
      {"all", {}, "all", "all"},
  };
  for (const auto& c : cases) {
    load("rules: [{name: r, limit: 3/3min, key: " + c.key + "}]");
    passing(2, c.ask);
    const KeyState state = policy->show("r", c.typed, now);
    EXPECT_TRUE(state.key.starts_with(c.shown)) << state.key;
    EXPECT_EQ(state.remaining, 1) << c.typed;
    EXPECT_EQ(passing(5, c.ask), 1);
    EXPECT_EQ(policy->show("r", c.typed, now).retry_after, 1min);
    policy->clear("r", c.typed, now);
    pass(0s);
    EXPECT_EQ(passing(5, c.ask), 3) << c.typed;
  }
}

TEST_F(Operator, IsToldOfAnUnknownRuleOrAMalformedKey) {
  load("rules: [{name: r, limit: 3/h}]");
  EXPECT_TRUE(
      has(message_of<base::BadInput>([&] { policy->clear("x\x1b", "k", now); }), "\"x\\x1b\""));
  EXPECT_TRUE(
      has(message_of<base::BadInput>([&] { policy->clear("r", "k", now); }), "counts by ip"));
}

TEST_F(Operator, ExplainNamesRulesKeysAndPlansAndChargesNothing) {
  load(R"(
redis: {url: 'redis://127.0.0.1'}
plans: {limits: {free: 3/h, paid: 50/h}, default: free}
rules:
- {name: plan, limit: plan, key: 'header:X-Key'}
- {name: elsewhere, limit: 1/h, match: {path: /b}}
- {name: excepted, limit: 1/h, except: {path: /a}}
- {name: token, limit: 1/h, key: bearer, missing_key: refuse})");
  const Explanation found =
      policy->explain(Scanned({"//a", "X-Key: k"}).request, now,
                      [](std::string_view key) { return key == "k" ? "paid" : "free"; });
  std::string text = found.path + " " + std::string(name(found.verdict));
  for (const Explanation::Rule& rule : found.rules) {
    text += "; " + rule.state.rule + " " + std::string(name(rule.outcome)) + " " + rule.state.plan;
  }
  EXPECT_EQ(text, "/a refuse; plan admits paid; excepted excepted ; token refuses_missing_key ");
  EXPECT_EQ(found.rules[0].state.remaining, 50);
  EXPECT_EQ(policy->stats().rules[0].matched, 0);
}

TEST_F(Operator, ExplainGoesByTheCostOfTheRequest) {
  load("rules: [{name: r, limit: [5/s, 15/h], costs: [{match: {path: /report}, cost: 10}]}]");
  const auto explain = [&](const Ask& ask) { return policy->explain(Scanned(ask).request, now); };
  EXPECT_EQ(explain({"/report"}).verdict, Verdict::allow);
  EXPECT_EQ(explain({"/report"}).rules[0].cost, 10);
  EXPECT_TRUE(passes({"/report"}));
  pass(2s);
  EXPECT_EQ(explain({"/"}).verdict, Verdict::allow);
  EXPECT_EQ(explain({"/report"}).verdict, Verdict::refuse);
  EXPECT_EQ(explain({"/report"}).rules[0].state.retry_after,
            decide({"/report"}).reply.retry_after * 1s);
}

TEST_F(Operator, TopIsExactWhileTrafficIsLight) {
  load("rules: [{name: r, limit: 2/h, match: {path: /}}]");
  passing(9, {"/free"});
  passing(5, {.peer = "2001:db8::1"});
  pass(100ms);
  const Top top = policy->top(1);
  ASSERT_EQ(top.heaviest.size() + top.most_refused.size(), 2);
  EXPECT_TRUE(top.heaviest[0].client == prefix("192.0.2.1") && top.heaviest[0].requests == 9);
  EXPECT_TRUE(top.most_refused[0].client == prefix("2001:db8::/64") &&
              top.most_refused[0].refused == 3);
  pass(2min);
  EXPECT_TRUE(policy->top(1).heaviest.empty());
}

TEST_F(Operator, TopFindsAHeavyClientAmongManyAndTheLogIsSampled) {
  load("decision_log: /dev/null\nrules: [{name: r, limit: 1/day, key: all}]");
  Scanned scanned({});
  size_t logged = 0;
  for (uint32_t sent = 1; sent <= 100'000; ++sent) {
    scanned.request.peer = base::Address::v4(sent % 4 == 0 ? 0 : sent);
    decider().decide(scanned.request, now);
    if (sent % 5000 != 0) continue;
    pass(100ms);
    for (StoredRecord record; policy->next_refusal(record);) ++logged;
  }
  const TopClient heaviest = policy->top(1).heaviest.at(0);
  EXPECT_TRUE(heaviest.client == prefix("0.0.0.0"));
  EXPECT_NEAR(heaviest.requests, 25'000, 2500);
  EXPECT_NEAR(logged, 20 * 256, 1000);
  EXPECT_EQ(logged + event("refusal_not_logged"), 99'999);
}

TEST_F(Operator, LogHoldsRefusalsWithoutTheirQuery) {
  load("decision_log: /dev/null\nrules: [{name: api, limit: 10/min, burst: 1}]");
  pass(250ms);
  passing(2, {.target = "/api/x?key=secret", .peer = "192.0.2.7"});
  std::string lines;
  for (StoredRecord record; policy->next_refusal(record);) append_json_line(record.view(), lines);
  EXPECT_EQ(
      lines,
      R"({"time":1700000000.25,"client":"192.0.2.7","method":"GET","host":"a.example","target":"/api/x","verdict":"refuse","rule":"api","key":"192.0.2.7","retry_after":6})"
      "\n");
}

TEST(Records, AnyBytesStayOneLineOfValidJson) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"a\"\\\n\x7f", R"(a\"\\\u000a\u007f)"},
      {"\xc3\xa9\xf0\x9f\x98\x80", "\xc3\xa9\xf0\x9f\x98\x80"},
      {"\xc2\x9b", R"(\u009b)"},
      {"\xff\xc0\xaf", R"(\ufffd\ufffd\ufffd)"},
      {"\xed\xa0\x80", R"(\ufffd\ufffd\ufffd)"},
      {"\xe2\x82", R"(\ufffd\ufffd)"},
  };
  for (const auto& [raw, escaped] : cases) {
    std::string line;
    append_json_line(
        {.client = address("::1"), .target = raw, .delay = 1200ms, .verdict = Verdict::delay},
        line);
    EXPECT_EQ(line, R"({"time":0,"client":"::1","method":"","host":"","target":")" +
                        std::string(escaped) + R"(","verdict":"delay","delay":1.2})" + "\n");
  }
}

TEST(Records, StoredOnesAreCutToSize) {
  const std::string text(5000, 'x');
  const StoredRecord stored({.method = text, .host = text, .target = text, .rule = "r"});
  EXPECT_EQ(stored.view().rule, "r");
  EXPECT_EQ(stored.view().target.size(), 864 - 1 - 32 - 255);
}

TEST_F(Operator, ObserverSeesEveryDecisionAndBansStartAtOnce) {
  struct Diary : Observer {
    void on_decision(const Record& record, std::span<const RuleOutcome> rules,
                     const KeyNames& keys) override {
      std::string& line =
          lines.emplace_back(std::string(name(record.verdict)).append(" ").append(record.rule));
      for (const RuleOutcome& rule : rules)
        line.append("; ").append(name(rule.verdict)).append(" ").append(keys.text(rule));
    }
    std::vector<std::string> lines;
  } diary;
  load(
      "rules: [{name: a, limit: 9/h}, {name: b, limit: 1/h, key: 'header:X-Key', ban: {after: 1, "
      "within: 1h, for: 1h}}]",
      &diary);
  passing(3, with_key("abc"));
  EXPECT_EQ(diary.lines,
            (std::vector<std::string>{"allow ; allow 192.0.2.1; allow sha256:ba7816bf8f01",
                                      "refuse b; allow 192.0.2.1; refuse sha256:ba7816bf8f01",
                                      "refuse ban"}));
}

}  // namespace
}  // namespace headgate::policy
