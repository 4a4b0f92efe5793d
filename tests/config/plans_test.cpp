#include <gtest/gtest.h>

#include "headgate/base/error.hpp"
#include "headgate/config/check.hpp"
#include "headgate/config/load.hpp"
#include "headgate/config/names.hpp"

namespace headgate::config {
namespace {

Config with_rule(const std::string& fields, const std::string& before = "") {
  return load_text(before + "rules: [{name: r, " + fields + "}]", "edge.yaml");
}

Rule first_rule(const std::string& fields, const std::string& before = "") {
  return with_rule(fields, before).rules.at(0);
}

std::string complaint(const std::string& fields, const std::string& before = "") {
  try {
    with_rule(fields, before);
  } catch (const base::BadInput& error) {
    return error.what();
  }
  return "accepted";
}

const std::string redis = "redis: {url: 'redis://h'}\n";

TEST(Lists, EachEntryHasItsOwnBurstAlgorithmAndScope) {
  const Rule r = first_rule(
      "limit: [{limit: 100/s, burst: 200}, {limit: 9/h, algorithm: sliding_log}, 1M/month]", redis);
  EXPECT_EQ(to_string(r.limits), "100/s and 9/h and 1000000/month");
  EXPECT_EQ(burst_of(r.limits[0], r), 200U);
  EXPECT_EQ(scope_of(r.limits[0], r, false), Scope::global);
  EXPECT_EQ(scope_of(r.limits[1], r, false), Scope::exact);
  EXPECT_EQ(scope_of(r.limits[1], r, true), Scope::local);
  EXPECT_EQ(algorithm_of(r.limits[2], r.algorithm), Algorithm::fixed_window);
}

TEST(Lists, APlanMayBeARateAMappingOrAList) {
  const Config config = with_rule(
      "limit: plan",
      "plans: {limits: {a: 1/s, b: {limit: 2/s, burst: 3}, c: [3/s, 4/month], d: {limit: [5/s]}, "
      "e: unlimited}}\n");
  std::string all;
  for (const Plan& plan : config.plans.limits) all += to_string(plan.limits) + ";";
  EXPECT_EQ(all, "1/s;2/s;3/s and 4/month;5/s;;");
}

TEST(Rules, ReserveIsTheDefaultOnlyUnderExactScope) {
  const std::string login = "limit: 5/min, charge_on_status: 401";
  EXPECT_FALSE(first_rule(login, redis).reserve);
  EXPECT_TRUE(first_rule(login + ", reserve: true").reserve);
  EXPECT_TRUE(first_rule(login + ", scope: exact", redis).reserve);
  EXPECT_TRUE(first_rule(login + ", scope: exact").reserve);
  EXPECT_FALSE(first_rule(login + ", scope: exact, reserve: false", redis).reserve);
}

TEST(Rules, EnforceIsAPercentage) {
  EXPECT_EQ(first_rule("limit: 1/s").enforce, all_keys);
  EXPECT_EQ(first_rule("limit: 1/s, enforce: 25%").enforce, 2500U);
  EXPECT_EQ(first_rule("limit: 1/s, enforce: 0.01 %").enforce, 1U);
  EXPECT_TRUE(first_rule("limit: 1/s, enforce: 0%").dry_run);
}

TEST(Rules, SettingsThatMakeNoSenseAreExplained) {
  for (const auto& [fields, part] : std::initializer_list<std::pair<std::string, const char*>>{
           {"limit: []", "the list is empty"},
           {"limit: [1/min, 9/60s]", "same period"},
           {"limit: [1/s, unlimited]", "stands alone"},
           {"limit: [1/1s, 1/2s, 1/3s, 1/4s, 1/5s, 1/6s, 1/7s, 1/8s, 1/9s]", "8 entries"},
           {"limit: [1/s, 9/h], burst: 3", "move it to its entry"},
           {"limit: 9/month, burst: 3", "not fixed_window"},
           {"limit: {limit: 9/month, algorithm: sliding_window}", "always a fixed window"},
           {"limit: [{limit: 9/h, burst: 2}], algorithm: fixed_window", "belongs to token_bucket"},
           {"limit: 1/s, enforce: 25", "a percentage"},
           {"limit: 1/s, enforce: 101%", "a percentage"},
           {"limit: 1/s, reserve: true", "belongs to charge_on_status"},
           {"limit: 1/s, count: in_flight", "bare number"},
           {"limit: 1, count: in_flight, cost_header: X-A", "belongs to count: requests"},
           {"limit: 9/s, costs: [{cost: 2}]", "\"match\" is missing"},
           {"limit: 1/s, ban: {after: 1, within: 1s, for: 1s, scope: exact}", "local or global"}}) {
    EXPECT_NE(complaint(fields).find(part), std::string::npos)
        << fields << ": " << complaint(fields);
  }
  EXPECT_NE(
      complaint("limit: plan", "plans: {limits: {a: 1/s}, from: 'query:p'}\n").find("its own plan"),
      std::string::npos);
}

TEST(Check, SaysThatKeysOnTheDefaultPlanShareTheirAddress) {
  const auto says_so = [](const std::string& more) {
    const std::string plans = "plans: {limits: {free: 1/s}, default: free" + more + "}\n";
    return describe(with_rule("key: 'header:X-Tenant', limit: plan", plans))
               .find("share one count for each client address") != std::string::npos;
  };
  EXPECT_TRUE(says_so(""));
  EXPECT_FALSE(says_so(", count_unknown_by: key"));
}

TEST(Check, WarnsOfTokensThatCanBeForgedOrLentToInventedKeys) {
  const auto warned = [](const std::string& key, size_t secret_bytes) {
    return warnings(with_rule("limit: plan, key: '" + key + "'",
                              "plans: {from: 'jwt:tier', limits: {a: 5/s}}\njwt: {secret: " +
                                  std::string(secret_bytes, 's') + "}\n"));
  };
  EXPECT_TRUE(warned("jwt:tenant", 32).empty());
  EXPECT_NE(warned("jwt:tenant", 31).at(0).find("32 random bytes"), std::string::npos);
  EXPECT_NE(warned("header:X-Key", 32).at(0).find("each key that it invents"), std::string::npos);
}

TEST(Check, WarnsOfACostThatAWindowCanNeverAdmit) {
  const auto lines = warnings(with_rule("limit: plan, costs: [{match: {path: /a}, cost: 10}]",
                                        "plans: {limits: {a: 5/s, b: 9/month}}\n"));
  ASSERT_EQ(lines.size(), 1U);
  EXPECT_TRUE(lines[0].ends_with("costs 10 on plan \"b\", which is more than 9/month")) << lines[0];
}

}  // namespace
}  // namespace headgate::config
