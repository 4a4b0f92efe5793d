#include <fmt/format.h>
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <thread>

#include "appliance.hpp"
#include "headgate/base/error.hpp"
#include "headgate/base/sha256.hpp"

namespace headgate::redis::lab {
namespace {

using namespace std::chrono_literals;

constexpr const char* ten_a_day = "rules: [{name: r, key: 'header:X-Key', limit: 10/day}]";
constexpr const char* by_plan = R"(
plans: {limits: {small: 3/h, large: 50/h}, default: small, cache: 200ms}
rules: [{name: r, key: 'header:X-Key', limit: plan}])";

std::deque<Appliance> three_hosts(const config::Redis& settings, const std::string& yaml) {
  std::deque<Appliance> hosts;
  for (int i = 0; i < 3; ++i) hosts.emplace_back(settings, yaml);
  return hosts;
}

bool all_count(const std::deque<Appliance>& hosts, uint32_t count) {
  return eventually([&] {
    return std::ranges::all_of(hosts,
                               [&](const auto& host) { return host.health().hosts == count; });
  });
}

/// A client that sends at a steady rate, spread over three hosts by a repeating pattern.
struct SteadyClient {
  SteadyClient(const std::string& algorithm, std::string hosts, double rate)
      : name(fmt::format("{} {} {}", algorithm, hosts, rate)),
        request(name, '/' + algorithm),
        pattern(std::move(hosts)),
        per_second(rate),
        head_start(algorithm == "token_bucket") {}

  void send_for(std::chrono::duration<double> elapsed, std::deque<Appliance>& hosts) {
    for (due += per_second * elapsed.count(); due >= 1; --due) {
      Appliance& host = hosts[pattern[sent++ % pattern.size()] - '0'];
      admitted += host.begin(request) == policy::Verdict::allow;
    }
  }

  std::string name;
  Appliance::Request request;
  std::string pattern;
  double per_second;
  int head_start;  // A bucket starts with one second's worth.
  double due = 0;
  unsigned sent = 0;
  unsigned admitted = 0;
};

TEST(Fleet, ThreeHostsAdmitWithinOnePercentAndNeverRefuseAClientUnderItsLimit) {
  constexpr double limit = 500;
  std::string yaml = "rules:\n";
  std::deque<SteadyClient> heavy;
  std::deque<SteadyClient> honest;
  for (const char* algorithm : {"token_bucket", "fixed_window", "sliding_window"}) {
    yaml += fmt::format(
        "- {{name: {0}, algorithm: {0}, match: {{path: /{0}}}, key: 'header:X-Key', limit: "
        "{1}/s}}\n",
        algorithm, limit);
    for (const char* pattern : {"012", "00000000010000000002", "0"}) {
      heavy.emplace_back(algorithm, pattern, 2.5 * limit);
      honest.emplace_back(algorithm, pattern, 0.8 * limit);
    }
  }
  const Server redis;
  auto hosts = three_hosts(redis.settings(), yaml);
  ASSERT_TRUE(all_count(hosts, 3));

  // The promise is for the long run: what is owed at the end, or lost while a busy machine does not
  // run this test, weighs less with each second. So it is judged each second from the eighth.
  using Clock = std::chrono::system_clock;
  const auto start = std::chrono::ceil<std::chrono::seconds>(Clock::now());
  std::this_thread::sleep_until(start);
  std::string misses;
  Clock::time_point last = start;
  for (int second = 1; second <= 8 || (second <= 40 && !misses.empty()); ++second) {
    for (auto now = Clock::now(); now < start + 1s * second; now = Clock::now()) {
      const auto elapsed = std::min<Clock::duration>(now - std::exchange(last, now), 100ms);
      for (SteadyClient& client : heavy) client.send_for(elapsed, hosts);
      for (SteadyClient& client : honest) client.send_for(elapsed, hosts);
      std::this_thread::sleep_for(1ms);
    }
    misses.clear();
    for (const SteadyClient& client : heavy) {
      const double error = client.admitted / (limit * (second + client.head_start)) - 1;
      if (std::abs(error) > 0.01) misses += fmt::format("{}: {:+.2f}%\n", client.name, 100 * error);
    }
  }
  EXPECT_EQ(misses, "");
  for (const SteadyClient& client : honest) EXPECT_EQ(client.admitted, client.sent) << client.name;
}

TEST(Fleet, ExactAdmitsTwentyFiveOfOneHundredAndTwentyConcurrentRequests) {
  const Server redis;
  for (const char* algorithm : {"token_bucket", "fixed_window", "sliding_window", "sliding_log",
                                "leaky_bucket, queue: 24, max_delay: 1d"}) {
    auto hosts = three_hosts(
        redis.settings(),
        fmt::format("rules: [{{name: r, limit: 25/day, scope: exact, algorithm: {}}}]", algorithm));
    const Appliance::Request request("k");
    std::atomic<unsigned> admitted = 0;
    {
      std::vector<std::jthread> workers;
      workers.reserve(hosts.size());
      for (Appliance& host : hosts) {
        workers.emplace_back([&] {
          for (int i = 0; i < 40; ++i) EXPECT_NE(host.begin(request), policy::Verdict::allow);
          admitted += host.finish();
        });
      }
    }
    EXPECT_EQ(admitted, 25) << algorithm;
    hosts[0].admitted(1, "k");
    EXPECT_EQ(hosts[0].begin(request), policy::Verdict::refuse) << "spent, yet held: " << algorithm;
  }
}

TEST(Fleet, ExactCallsAndLookupsDoNotWaitForTheSyncInterval) {
  const Server redis;
  config::Redis settings = redis.settings();
  settings.sync = 1s;
  Appliance host(settings, R"(
plans: {limits: {small: 3/h}, default: small, count_unknown_by: key}
rules: [{name: r, key: 'header:X-Key', limit: plan, scope: exact}])");
  // Each would wait for the next timer, at least 250 ms, if its call did not wake the thread.
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < 50; ++i) EXPECT_EQ(host.admitted(1, std::to_string(i)), 1);
  EXPECT_LT(std::chrono::steady_clock::now() - start, 10s);
}

TEST(Fleet, FiveRequestsOverFiveSyncsCountFive) {
  const Server redis;
  Appliance host(redis.settings(), ten_a_day);
  for (unsigned sent = 1; sent <= 5; ++sent) {
    EXPECT_EQ(host.admitted(1, "k"), 1);
    ASSERT_TRUE(eventually([&] { return host.health().keys >= sent; }));
  }
  EXPECT_EQ(tokens_used(redis), 5);
  EXPECT_EQ(host.admitted(10, "k"), 5);
}

TEST(Fleet, ACounterThatExpiresBetweenSyncsComesBackWithATtl) {
  const Server redis;
  Appliance host(redis.settings(), ten_a_day);
  host.admitted(1, "k");
  ASSERT_TRUE(eventually([&] { return host.health().keys == 1; }));
  const std::string counter = counters(redis).at(0);
  redis({"PEXPIRE", counter, "0"});
  host.admitted(1, "k");
  ASSERT_TRUE(eventually([&] { return tokens_used(redis) == 2; }));
  EXPECT_GT(redis({"TTL", counter}).integer, 2 * 8640 - 60);
}

TEST(Fleet, UseIsCountedOnceAcrossAScriptFlush) {
  const Server redis;
  Appliance host(redis.settings(), ten_a_day);
  host.admitted(1, "k");
  ASSERT_TRUE(eventually([&] { return host.health().keys == 1; }));
  redis({"SCRIPT", "FLUSH"});
  host.admitted(1, "k");
  ASSERT_TRUE(eventually([&] { return host.health().keys == 2; }));
  EXPECT_EQ(tokens_used(redis), 2);
  EXPECT_EQ(host.health().errors, 0);
}

TEST(Fleet, AHostThatStopsReportsItsLastUseAndLeavesTheCount) {
  const Server redis;
  config::Redis settings = redis.settings();
  settings.sync = 1s;
  auto hosts = three_hosts(settings, ten_a_day);
  ASSERT_TRUE(all_count(hosts, 3));
  hosts.back().admitted(1, "k");
  hosts.pop_back();
  EXPECT_EQ(tokens_used(redis), 1);
  EXPECT_EQ(redis({"ZCARD", redis.keys("*:hosts").at(0)}).integer, 2);
}

TEST(Fleet, AClearReachesHostsThatAreRefusing) {
  const Server redis;
  for (const char* kind : {"scope: global", "scope: exact", "algorithm: sliding_log"}) {
    redis({"FLUSHALL"});
    auto hosts = three_hosts(
        redis.settings(),
        fmt::format("rules: [{{name: r, key: 'header:X-Key', limit: 10/day, {}}}]", kind));
    EXPECT_EQ(hosts[1].admitted(12, "k") + hosts[1].admitted(12, "other"), 20) << kind;
    ASSERT_TRUE(
        eventually([&] { return hosts[1].health().exact_calls > 0 || tokens_used(redis) == 20; }));
    hosts[0].sync.clear("r", "k");
    ASSERT_TRUE(eventually([&] { return hosts[1].admitted(1, "k") == 1; })) << kind;
    EXPECT_EQ(hosts[1].admitted(12, "k"), 9) << kind;
    EXPECT_EQ(hosts[1].admitted(1, "other"), 0) << kind;
    EXPECT_THROW(hosts[0].sync.clear("unknown", "k"), base::BadInput);
  }
}

TEST(Notices, TwoHostsAdmitTenBetweenThemInAnyOrder) {
  const Server redis;
  Appliance first(redis.settings(), ten_a_day);
  Appliance second(redis.settings(), ten_a_day);
  for (const char* turns : {"01", "00000000001111111111", "01111111110000000000"}) {
    EXPECT_EQ(admitted_in_turn({&first, &second}, turns, turns), 10) << turns;
  }
  EXPECT_EQ(tokens_used(redis), 30);
  EXPECT_EQ(first.health().errors + second.health().errors, 0);
}

TEST(Notices, AHostThatJoinsLaterKnowsWhatIsSpentAndWhatWasClearedSince) {
  const Server redis;
  {
    Appliance early(redis.settings(), ten_a_day);
    EXPECT_EQ(early.admitted(10, "spent") + early.admitted(10, "cleared"), 20);
    ASSERT_TRUE(eventually([&] { return early.health().notices_sent == 2; }));
    early.sync.clear("r", "cleared");
  }
  Appliance late(redis.settings(), ten_a_day);
  ASSERT_TRUE(eventually([&] { return late.health().notices_heard == 3; }));
  EXPECT_EQ(late.admitted(1, "spent"), 0);
  EXPECT_EQ(late.admitted(12, "cleared"), 10);
}

TEST(Notices, AFloodOfSpentKeysIsHeldToTheBudget) {
  constexpr unsigned keys = 10'000;
  const Server redis;
  const auto start = std::chrono::steady_clock::now();
  Appliance host(redis.settings(), "rules: [{name: r, key: 'header:X-Key', limit: 1/day}]");
  for (unsigned key = 0; key < keys; ++key) host.admitted(1, std::to_string(key));
  ASSERT_TRUE(eventually([&] {
    const Health health = host.health();
    return health.notices_sent + health.notices_dropped == keys;
  }));
  EXPECT_GE(host.health().notices_sent, 32);
  EXPECT_LE(host.health().notices_sent, 33 + (std::chrono::steady_clock::now() - start) / 1ms);
  EXPECT_EQ(tokens_used(redis), keys);
}

TEST(Notices, EntriesOfAnotherFormAreSkipped) {
  const Server redis;
  Appliance first(redis.settings(), ten_a_day);
  Appliance second(redis.settings(), ten_a_day);
  for (const size_t bytes : {0, 5, 72}) {
    redis({"XADD", "headgate:v1:{10}:spent", "*", "keys", std::string(bytes, '\x7f')});
  }
  ASSERT_TRUE(eventually([&] { return first.health().notices_heard == 1; }));
  EXPECT_EQ(admitted_in_turn({&first, &second}, "k", "01"), 10);
}

TEST(Fleet, AReloadMovesTheCountsToAnotherRedisOrDoesWithout) {
  const Server first;
  const Server second;
  Appliance host(first.settings(), ten_a_day);
  host.admitted(4, "k");
  host.reload(second.settings());
  EXPECT_EQ(tokens_used(first), 4);
  EXPECT_TRUE(eventually([&] { return tokens_used(second) == 4; }));
  host.reload(std::nullopt);
  EXPECT_FALSE(host.health().configured);
  EXPECT_EQ(host.admitted(10, "k"), 6);
  EXPECT_THROW(host.sync.get_plan("k"), base::Failure);
}

TEST(Plans, AreSetReadAndUnsetOnTheDocumentedHash) {
  const Server redis;
  Appliance host(redis.settings(), by_plan);
  host.sync.set_plan("abc", "large");
  const std::string sha256_of_abc =
      "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
  EXPECT_EQ(redis({"HGET", "headgate:plans", sha256_of_abc}).text, "large");
  EXPECT_EQ(host.sync.get_plan("abc").plan, "large");
  EXPECT_EQ(host.admitted(60, "abc"), 50);  // From its first request.
  EXPECT_TRUE(host.sync.unset_plan("abc"));
  EXPECT_FALSE(host.sync.unset_plan("abc"));
  EXPECT_EQ(host.sync.get_plan("abc").plan, std::nullopt);
}

TEST(Plans, AKeySpentOnASmallPlanPassesOnceABillingSystemMovesIt) {
  const Server redis;
  Appliance host(redis.settings(), by_plan);
  const std::string field = base::to_hex(base::sha256("k"));
  redis({"HSET", "headgate:plans", field, "small"});
  EXPECT_EQ(host.admitted(5, "k"), 3);
  redis({"HSET", "headgate:plans", field, "large"});
  EXPECT_TRUE(eventually([&] { return host.admitted(1, "k") == 1; }));
}

TEST(Plans, AreStillReadFromAFullRedisAndOutliveADeadOne) {
  Server redis;
  Appliance host(redis.settings(), by_plan);
  host.sync.set_plan("k", "large");
  redis({"CONFIG", "SET", "maxmemory", "1"});
  ASSERT_TRUE(host.goes_down());
  EXPECT_EQ(host.admitted(10, "k"), 10);
  redis.kill();
  std::this_thread::sleep_for(300ms);  // Past the cache time.
  EXPECT_EQ(host.admitted(10, "k"), 10);
  EXPECT_EQ(host.admitted(10, "new"), 3);
  EXPECT_THROW(host.sync.set_plan("k", "small"), base::Failure);
}

TEST(Plans, AHashOfTheWrongTypeIsReportedAndLeavesCountingAlone) {
  const Server redis;
  redis({"SET", "headgate:plans", "text"});
  Appliance host(redis.settings(), by_plan);
  EXPECT_EQ(host.admitted(5, "k"), 3);
  EXPECT_TRUE(
      eventually([&] { return host.health().last_error.starts_with("reading plans: WRONGTYPE"); }));
  EXPECT_TRUE(eventually([&] { return tokens_used(redis) == 3; }));
  redis({"DEL", "headgate:plans"});
  EXPECT_TRUE(host.comes_up());
}

}  // namespace
}  // namespace headgate::redis::lab
