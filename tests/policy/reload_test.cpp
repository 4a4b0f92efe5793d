#include <atomic>
#include <thread>
#include <vector>

#include "gate.hpp"
#include "headgate/base/error.hpp"

namespace headgate::policy {
namespace {

using Reloads = Gate;

TEST_F(Reloads, KeepCountsWhileNameKeyCountAndAlgorithmStay) {
  const std::pair<std::string, int> cases[] = {
      {"{name: r, limit: 5/h}", 1},
      {"{name: first, limit: 99/h}, {name: r, limit: 5/h, action: drop, match: {method: GET}}", 1},
      {"{name: r, limit: 8/h}", 4},
      {"{name: renamed, limit: 5/h}", 5},
      {"{name: r, limit: 5/h, key: 'ip:24/48'}", 5},
      {"{name: r, limit: 5/h, algorithm: sliding_log}", 5},
  };
  for (const auto& [rules, left] : cases) {
    load("rules: [{name: r, limit: 5/h}]");
    EXPECT_EQ(passing(4), 4);
    reload("rules: [" + rules + "]");
    EXPECT_EQ(passing(10), left) << rules;
    const RuleStats rule = policy->stats().rules.back();
    EXPECT_EQ(rule.matched, rule.name == "r" ? 14 : 10);
  }
}

TEST_F(Reloads, LoweredLimitAppliesToWhatIsAlreadyUsed) {
  load("rules: [{name: r, limit: 5/min, algorithm: sliding_log}]");
  for (int second = 0; second < 5; ++second, pass(1s)) EXPECT_TRUE(passes());
  reload("rules: [{name: r, limit: 2/min, algorithm: sliding_log}]");
  pass(5s);
  EXPECT_EQ(decide().reply.retry_after, 53);
}

TEST_F(Reloads, ThatFailChangeNothing) {
  load("rules: [{name: r, limit: 1/h}]");
  const uint64_t generation = decider().generation();
  EXPECT_TRUE(has(
      message_of<base::BadInput>([&] { reload("workers: [0]\nrules: [{name: r, limit: 9/h}]"); }),
      "needs a restart"));

  config::Config bad = small_config("rules:\n- {name: r, limit: 9/h}");
  bad.rules[0].match.path_regex = {"(a)\\1"};
  EXPECT_TRUE(has(message_of<base::BadInput>([&] { policy->reload(bad); }),
                  "config:3: rule \"r\": path_regex"));
  pass(1s);
  EXPECT_EQ(decider().generation(), generation);
  EXPECT_EQ(passing(5), 1);
}

TEST_F(Reloads, FreeOldRulesOnlyOnceEveryWorkerHasMovedOn) {
  const config::Config config = small_config("rules: [{name: r, limit: 1/h}]");
  Policy two(config, {.workers = 2});
  const std::weak_ptr<const config::Config> old = two.config();
  two.reload(config);
  for (const unsigned worker : {0, 1}) {
    two.maintain(now);
    EXPECT_FALSE(old.expired());
    two.decider(worker).refresh(now);
  }
  EXPECT_FALSE(old.expired());
  two.maintain(now);
  EXPECT_TRUE(old.expired());
}

TEST_F(Reloads, UnderRunningWorkersAdmitNothingExtra) {
  const config::Config config = small_config(
      "decision_log: /dev/null\nrules: [{name: r, limit: 500/day, ban: {after: 9, within: 1h, for: "
      "1h}}, {name: wide, limit: 99999/s, match: {path_regex: ^/}}]");
  Policy shared(config, {.workers = 2});
  std::atomic<bool> stop = false;
  std::atomic<uint64_t> sent = 0;
  std::vector<std::jthread> workers;
  for (const unsigned worker : {0, 1}) {
    workers.emplace_back([&, worker] {
      const Scanned scanned({});
      Decider& own = shared.decider(worker);
      for (; !stop || sent < 2000; ++sent) {
        own.refresh(now);
        own.decide(scanned.request, now);
        EXPECT_EQ(own.block(address("192.0.2.99"), now), Block::none);
      }
    });
  }
  for (int round = 0; round < 20; ++round) {
    shared.reload(config);
    shared.maintain(now);
    shared.access().unban(prefix("192.0.2.1"), now);
    EXPECT_LE(shared.stats().requests.allowed, 500);
    for (StoredRecord record; shared.next_refusal(record);) ASSERT_EQ(record.view().rule, "r");
  }
  stop = true;
  workers.clear();
  EXPECT_EQ(shared.stats().requests.allowed, 500);
  EXPECT_EQ(shared.stats().rules[0].matched, sent);
}

}  // namespace
}  // namespace headgate::policy
