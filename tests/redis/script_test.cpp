#include <fmt/format.h>
#include <gtest/gtest.h>

#include <random>
#include <set>

#include "appliance.hpp"
#include "batch.hpp"
#include "client.hpp"
#include "headgate/base/bytes.hpp"
#include "headgate/base/sha256.hpp"
#include "limit/list_check.hpp"
#include "scripts.hpp"

namespace headgate::redis::lab {
namespace {

using base::Algorithm;
using limit::Call;

// Gives the script the time that the test sets, and notes expiries in place of setting them.
constexpr const char* with_test_clock = R"(
local real = redis.call
local test_now = tonumber(real('GET', 'clock'))
local redis = {call = function(name, key, ...)
  if name == 'TIME' then return {math.floor(test_now / 1e6), test_now % 1e6} end
  if name ~= 'SETEX' and name ~= 'EXPIRE' then return real(name, key, ...) end
  local seconds, value = ...
  real('HSET', 'expiry', key, string.format('%d', test_now + seconds * 1e6))
  return value and real('SET', key, value)
end}
)";

class Counting : public testing::Test {
 protected:
  ServerReply ask(Words words) { return client_.call({std::move(words)}, base::never); }

  /// With a serial number, as the reconciler sends them.
  std::vector<limit::Answer> run(const std::vector<Call>& calls, uint64_t serial = 0,
                                 base::Duration lag = {}) {
    Batch batch(layout_);
    for (const Call& call : calls) batch.add(call, lag);
    Command command =
        serial == 0 ? std::move(batch).once() : std::move(batch).repeatable("receipt", serial);
    command.script = &script_;
    command.words[1] = script_.sha1();
    ask({"SET", "clock", std::to_string(now_us_)});
    const ServerReply reply = client_.call(std::move(command), base::never);
    auto answers = read_answers(reply, calls.size());
    if (!answers) throw std::runtime_error(reply.text);
    return *std::move(answers);
  }

  int64_t expiry_us(const limit::Name& name) {
    return std::stoll('0' + ask({"HGET", "expiry", layout_.counter(name)}).text);
  }

  Server redis_;
  Client client_{redis_.settings()};
  Layout layout_{"headgate"};
  Script script_{with_test_clock + count_script().source()};
  int64_t now_us_ = 1'700'000'000'250'000;
};

TEST_F(Counting, SeedOfABucketDrainsWhileItsBatchWaits) {
  const Call call{.terms = {.count = 1, .period = 1e6, .depth = 10e6}, .seed_a = 8e6};
  EXPECT_EQ(run({call}, 1, std::chrono::seconds(5)).front().a, 3e6);
}

class CallMaker {
 public:
  static constexpr int keys = 15;

  explicit CallMaker(uint32_t seed) : random_(seed) {}

  int64_t between(int64_t least, int64_t most) {
    return std::uniform_int_distribution<int64_t>(least, most)(random_);
  }
  bool one_in(int64_t count) { return between(1, count) == 1; }

  Call make(int key, bool only_add) {
    Call call{.name = {static_cast<uint8_t>(key)}, .algorithm = static_cast<Algorithm>(key % 5)};
    const bool bucket = call.algorithm <= Algorithm::leaky_bucket;
    const bool window = !bucket && call.algorithm != Algorithm::sliding_log;
    const int64_t count = (key < 5 ? 4 : key < 10 ? 25 : 3000) * (one_in(key < 5 ? 30 : 4) ? 2 : 1);
    const int64_t period = one_in(30) ? 700'000 : 1'000'000;
    const auto depth = static_cast<double>(bucket ? count * period : count);
    call.terms = {static_cast<double>(count), static_cast<double>(period), depth};
    call.op = only_add ? Call::Op::add : static_cast<Call::Op>(one_in(2) ? 1 : between(0, 3));
    call.use = between(1, one_in(10) ? count + 1 : count / 4);
    if (call.op == Call::Op::add) {
      if (one_in(5)) call.use = between(-2, 0);
      call.age_us = between(0, one_in(4) ? 3 * period : 20'000);
      if (window && one_in(3)) call.earlier_use = between(1, count);
      call.earlier_age_us = call.age_us + between(0, period);
    }
    call.stamp_us = stamps[key] + (one_in(3) ? between(-300'000, 300'000) : 0);
    call.reseed = one_in(10);
    call.keeps_use = key >= 5 && !one_in(50);
    if (one_in(3)) {
      call.seed_a = static_cast<double>(between(0, 2 * static_cast<int64_t>(depth)));
      call.seed_b = static_cast<double>(window ? between(0, count) : 0);
      call.seed_age_us = between(window ? -period : 0, 2 * period);
    }
    return call;
  }

  std::vector<Call> make_batch(bool repeatable) {
    std::vector<Call> calls;
    std::set<int> used;
    for (int64_t left = between(1, 12); left > 0; --left) {
      const int key = static_cast<int>(between(0, keys - 1));
      if (used.insert(key).second || !repeatable) calls.push_back(make(key, repeatable));
    }
    return calls;
  }

  std::array<int64_t, keys> stamps{};  // Of each key's last admission.

 private:
  std::mt19937 random_;
};

std::string spell(const Call& call, const limit::Answer& answer) {
  const bool bucket = call.algorithm <= Algorithm::leaky_bucket;
  return fmt::format("now {} a {} b {} wait {} admitted {}", answer.now_us, answer.a + 0.0,
                     bucket ? 0 : answer.b + 0.0, answer.wait_us, answer.admitted);
}

TEST_F(Counting, TheScriptEqualsTheReferenceStoreOnSeededCalls) {
  limit::ReferenceStore reference;
  CallMaker maker(1);
  std::array<int64_t, CallMaker::keys> latest_expiry_us{};  // With all the time that may be spare.
  for (uint64_t round = 1; round <= 3000; ++round) {
    now_us_ += maker.one_in(50) ? maker.between(-1'500'000, 6'000'000) : maker.between(0, 150'000);
    const bool repeatable = maker.one_in(3);
    std::vector<Call> calls = maker.make_batch(repeatable);
    for (const Call& call : calls) {
      if (maker.one_in(100)) {
        reference.clear(call.name, now_us_);
        ask({"SET", layout_.counter(call.name), empty_counter()});
        ask({"HSET", "expiry", layout_.counter(call.name),
             std::to_string(*reference.expires_us(call.name))});
      }
    }
    // The reference keeps an expired key for a clock that steps back, and so must Redis here.
    std::set<std::string> hidden;
    for (const Call& call : calls) {
      const std::string key = layout_.counter(call.name);
      if (reference.expires_us(call.name).value_or(INT64_MAX) <= now_us_ &&
          hidden.insert(key).second) {
        ask({"RENAME", key, key + ":expired"});
      }
    }
    for (int sent = 0, times = repeatable && maker.one_in(4) ? 2 : 1; sent < times; ++sent) {
      const auto answers = run(calls, repeatable ? round : 0);
      for (size_t i = 0; i < calls.size(); ++i) {
        Call call = calls[i];
        if (sent > 0) call.use = call.earlier_use = 0;
        ASSERT_EQ(spell(call, answers[i]), spell(call, reference.apply(call, now_us_)))
            << "round " << round << ", key " << int{call.name[0]} << ", op "
            << static_cast<int>(call.op);
        const int64_t life_us = reference.expires_us(call.name).value_or(0) - now_us_;
        int64_t& latest_us = latest_expiry_us[call.name[0]];
        latest_us = std::max(latest_us, now_us_ + life_us + life_us / 2 + 2'000'000);
        if (answers[i].admitted) maker.stamps[call.name[0]] = answers[i].now_us;
      }
    }
    for (const std::string& key : hidden) ask({"RENAMENX", key + ":expired", key});
    for (const Call& call : calls) {
      const int64_t expires_us = expiry_us(call.name);
      ASSERT_GE(expires_us + 1000, reference.expires_us(call.name).value_or(0))
          << "round " << round;
      ASSERT_LE(expires_us, latest_expiry_us[call.name[0]]) << "round " << round;
    }
  }
}

TEST_F(Counting, ListsMonthsAndSettledCostsAgreeWithTheModel) {
  uint64_t seed = 0;
  for (const auto& [algorithm, scope] : {std::pair(Algorithm::token_bucket, base::Scope::exact),
                                         {Algorithm::leaky_bucket, base::Scope::exact},
                                         {Algorithm::fixed_window, base::Scope::exact},
                                         {Algorithm::sliding_log, base::Scope::exact},
                                         {Algorithm::sliding_window, base::Scope::global}}) {
    limit::ListCheck check(algorithm, scope, ++seed,
                           [&](std::span<const Call> calls, int64_t now_us) {
                             now_us_ = now_us;
                             return run({calls.begin(), calls.end()});
                           });
    EXPECT_EQ(check.run(450), "") << "seed " << seed;
  }
}

TEST_F(Counting, EveryMonthOfACenturyStartsOnItsFirstDayAndIsKeptThroughTheNext) {
  using namespace std::chrono;
  const auto start_us = [](year_month month) {
    return microseconds(sys_days(month / 1).time_since_epoch()).count();
  };
  const Call take{.op = Call::Op::take, .monthly = true, .terms = {9, 31 * 86400e6, 9}, .use = 2};
  for (year_month month = 2023y / January; month < 2102y / January;
       month += months(month.year() < 2029y || month.year() > 2098y ? 1 : 7)) {
    now_us_ = start_us(month) - 1;
    const double before = run({take})[0].a;
    ++now_us_;
    const limit::Answer answer = run({take})[0];
    ASSERT_TRUE(answer.a == 2 && answer.b == before) << now_us_;
    ASSERT_GE(expiry_us(take.name), start_us(month + months(2)));
  }
}

TEST_F(Counting, CounterOfAListGoesOnFromTheOneThatVersionOneWrote) {
  // As in VersionOneIsWrittenByteForByte: each has 3 of 10 used.
  const auto store = [this](const limit::Name& name, std::array<double, 5> numbers) {
    ask({"SET",
         layout_.counter(name),
         {reinterpret_cast<const char*>(numbers.data()), sizeof numbers}});
  };
  store({64, 1}, {1700000000250000, 18000000, 6000000, 60000000, 1700000019250000});
  store({1, 2}, {1699999980000000, 3, 0, 10, 1700000101250000});
  ask({"RPUSH", layout_.counter({1, 3}), "1700000000250000", "1700000000250000",
       "1700000000250000"});
  const auto take = [](const limit::Name& name, Algorithm algorithm, limit::Terms terms,
                       uint32_t variant) {
    return Call{.name = limit::variant_name(name, variant),
                .op = Call::Op::take,
                .algorithm = algorithm,
                .variant = variant,
                .terms = terms,
                .use = 1};
  };
  const std::vector<Call> calls{take({64, 1}, Algorithm::token_bucket, {1, 6e6, 6e7}, 5),
                                take({1, 2}, Algorithm::sliding_window, {10, 6e7, 10}, 5),
                                take({1, 3}, Algorithm::sliding_log, {10, 6e7, 10}, 5),
                                take({64, 1}, Algorithm::token_bucket, {1, 36e7, 36e8}, 6),
                                take({1, 2}, Algorithm::sliding_window, {10, 36e8, 10}, 6)};
  for (const double taken : {1, 2}) {
    std::vector<double> counts;
    for (const limit::Answer& answer : run(calls)) counts.push_back(answer.a);
    EXPECT_EQ(counts, (std::vector{(3 + taken) * 6e6, 3 + taken, 3 + taken, taken * 36e7, taken}));
  }
}

TEST_F(Counting, NoTokensAppearWhenRedissClockStepsBack) {
  const Call take{.op = Call::Op::take, .terms = {1, 1e6, 1e6}, .use = 1};  // One a second.
  std::vector<bool> admitted;
  for (const int64_t second : {100, 99, 100, 101}) {
    now_us_ = second * 1'000'000;
    admitted.push_back(run({take})[0].admitted);
  }
  EXPECT_EQ(admitted, (std::vector{true, false, false, true}));
}

TEST_F(Counting, AnOldBatchThatArrivesLateIsNotApplied) {
  const Call add{.algorithm = Algorithm::fixed_window, .terms = {100, 1e6, 100}, .use = 7};
  EXPECT_EQ(run({add}, 9)[0].a, 7);
  EXPECT_EQ(run({add}, 10)[0].a, 14);
  EXPECT_EQ(run({add}, 9)[0].a, 14);
}

// Fleets have this in their Redis. If one of these two tests must change, so must the version.
TEST_F(Counting, VersionOneIsWrittenByteForByte) {
  std::string tags;
  for (unsigned group = 0; group < limit::group_count; ++group) {
    const std::string key = layout_.hosts(group);
    tags += key.substr(key.find('{') + 1, key.find('}') - key.find('{') - 1) + ' ';
    EXPECT_EQ(layout_.slot(group) / 256, group);
  }
  EXPECT_EQ(tags,
            "10 18 113 342 29 21 3 122 69 61 72 162 50 58 153 43 11 19 112 343 28 20 2 123 68 60 "
            "73 163 51 59 152 42 12 102 111 119 133 23 1 9 173 63 70 78 52 142 49 41 13 103 110 "
            "118 132 22 0 8 172 62 71 79 53 143 48 40 ");
  EXPECT_EQ(layout_.receipt(1, "id", 2), "headgate:v1:{18}:receipt:id:2");
  EXPECT_EQ(layout_.hosts(1), "headgate:v1:{18}:hosts");
  EXPECT_EQ(layout_.cleared(), "headgate:v1:{10}:cleared");
  EXPECT_EQ(base::to_hex(base::as_bytes(empty_counter())),
            "00000000000000000000000000000000000000000000f03f00000000000000000000000000000000");

  run({{.name = {64, 1}, .op = Call::Op::take, .terms = {1, 6e6, 6e7}, .use = 3},
       {.name = {1, 2},
        .op = Call::Op::take,
        .algorithm = Algorithm::sliding_window,
        .terms = {10, 6e7, 10},
        .use = 3},
       {.name = {1, 3},
        .op = Call::Op::take,
        .algorithm = Algorithm::sliding_log,
        .terms = {10, 6e7, 10},
        .use = 2}});
  const auto stored = [this](const char* key) {
    return base::to_hex(base::as_bytes(ask({"GET", key}).text));
  };
  // 1700000000250000, 18000000, 6000000, 60000000, 1700000019250000.
  EXPECT_EQ(stored("headgate:v1:{10}:40010000000000000000000000000000"),
            "404288609028184300000000882a71410000000060e3564100000000389c8c4140ed0f6590281843");
  // 1699999980000000, 3, 0, 10, 1700000101250000.
  EXPECT_EQ(stored("headgate:v1:{18}:01020000000000000000000000000000"),
            "004cb45b9028184300000000000008400000000000000000000000000000244040cf9c7890281843");
  const ServerReply log =
      ask({"LRANGE", "headgate:v1:{18}:01030000000000000000000000000000", "0", "-1"});
  EXPECT_TRUE(log.items.size() == 2 && log[0].text == "1700000000250000" &&
              log[1].text == log[0].text);
}

TEST(StoredData, VersionOneIsFoundAndObeyed) {
  const Server redis;
  const double now_us = std::stod(redis({"TIME"})[0].text) * 1e6;
  constexpr double token = 86'400e6 / 10;
  const std::array<double, 5> seven_used{now_us, 7 * token, token, 10 * token, now_us + 1e9};
  const std::string key = "headgate:v1:{119}:a32a4265c7e2e0876ee307888ff1cee2";
  redis({"SETEX",
         key,
         "1000",
         {reinterpret_cast<const char*>(seven_used.data()), sizeof seven_used}});
  Appliance host(redis.settings(),
                 "rules: [{name: api, key: 'header:X-Key', limit: 10/day, scope: exact}]");
  EXPECT_EQ(host.admitted(10, "demo-key"), 3);
  EXPECT_EQ(counters(redis), Words{key});
}

TEST(StoredData, VersionOneOfANoticeIsWrittenAsDocumented) {
  const Server redis;
  Appliance host(redis.settings(), "rules: [{name: api, key: 'header:X-Key', limit: 10/day}]");
  host.admitted(10, "demo-key");
  ASSERT_TRUE(eventually([&] { return host.health().notices_sent == 1; }));
  const ServerReply fields = redis({"XRANGE", "headgate:v1:{10}:spent", "-", "+"})[0][1];
  ASSERT_TRUE(fields[0].text == "keys" && fields[1].text.size() == 72 && fields[2].text == "by");
  const std::string& notice = fields[1].text;
  constexpr double token = 86'400e6 / 10;
  const auto at_us = static_cast<double>(base::load<int64_t>(&notice[16]));
  EXPECT_EQ(base::to_hex(base::as_bytes(notice).first(16)), "a32a4265c7e2e0876ee307888ff1cee2");
  EXPECT_NEAR(at_us, std::stod(redis({"TIME"})[0].text) * 1e6, 60e6);
  EXPECT_NEAR(static_cast<double>(base::load<int64_t>(&notice[24])), at_us + token, 60e6);
  EXPECT_NEAR(base::load<double>(&notice[32]), 10 * token, 60e6);
  EXPECT_EQ((base::load<std::array<double, 4>>(&notice[40])),
            (std::array<double, 4>{token, 1, token, 10 * token}));
}

TEST(StoredData, EverythingButPlansExpiresAndNoApiKeyIsLegible) {
  const Server redis;
  std::string yaml =
      "plans: {limits: {p: 9/h}}\nrules:\n- {name: p, key: 'header:X-Key', limit: plan}\n";
  for (const char* algorithm :
       {"token_bucket", "leaky_bucket", "fixed_window", "sliding_log", "sliding_window"}) {
    yaml += fmt::format("- {{name: {0}, algorithm: {0}, key: 'header:X-Key', limit: 9/h}}\n",
                        algorithm);
  }
  redis({"CONFIG", "SET", "rdbcompression", "no"});
  Appliance host(redis.settings(), yaml);
  host.sync.set_plan("s3cret", "p");
  EXPECT_EQ(host.admitted(1, "s3cret"), 1);
  ASSERT_TRUE(eventually([&] { return counters(redis).size() == 6; }));
  host.sync.clear("p", "s3cret");
  const ServerReply cleared = redis({"XRANGE", "headgate:v1:{10}:cleared", "-", "+"})[0][1];
  EXPECT_TRUE(cleared[0].text == "name" && name_from_hex(cleared[1].text) &&
              cleared[2].text == "by");
  for (const std::string& key : redis.keys()) {
    EXPECT_EQ(redis({"TTL", key}).integer == -1, key == "headgate:plans") << key;
    EXPECT_EQ((key + redis({"DUMP", key}).text).find("s3cret"), std::string::npos) << key;
  }
}

}  // namespace
}  // namespace headgate::redis::lab
