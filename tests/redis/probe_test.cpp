#include "headgate/redis/probe.hpp"

#include <gtest/gtest.h>

#include <cstring>
#include <fstream>
#include <iomanip>
#include <sstream>

#include "appliance.hpp"
#include "headgate/base/ascii.hpp"
#include "scripts.hpp"

namespace headgate::redis::lab {
namespace {

/// The probe's gravest finding, as one line.
std::string worst_finding(const config::Redis& settings) {
  const base::Finding worst = std::ranges::max(probe(settings), {}, &base::Finding::level);
  constexpr std::array levels{"ok ", "advice ", "warning ", "error "};
  return levels.at(static_cast<size_t>(worst.level)) + worst.text + "; " + worst.remedy;
}

TEST(Probe, PassesAHealthyRedisAndLeavesNothingThatLasts) {
  const Server redis;
  EXPECT_TRUE(worst_finding(redis.settings()).starts_with("ok " + redis.address()));
  EXPECT_TRUE(redis.keys("*hosts").empty());
  for (const std::string& key : redis.keys()) EXPECT_NE(redis({"TTL", key}).integer, -1) << key;
}

TEST(Probe, SaysHowToMendEachFault) {
  const std::vector<std::array<std::string, 3>> cases{
      {"requirepass x", "error", "password in redis.url"},
      {"maxmemory 1", "error", "raise maxmemory"},
      {"maxmemory 1gb\nmaxmemory-policy allkeys-lru", "warning", "maxmemory-policy"},
      {"user default on nopass ~* +@all -setex", "error", "commands and keys"},
      {"user default on nopass ~* +@all -xread", "error", "commands and keys"},
      {"user default on nopass ~* +@all -xadd", "error", "commands and keys"},
      {"user default on nopass ~other:* +@all", "error", "commands and keys"},
  };
  for (const auto& [directives, level, remedy] : cases) {
    const Server redis(directives);
    const std::string finding = worst_finding(redis.settings());
    EXPECT_TRUE(finding.starts_with(level) && finding.find(remedy) != std::string::npos) << finding;
  }
  Server gone;
  gone.kill();
  EXPECT_TRUE(worst_finding(gone.settings())
                  .starts_with("error " + gone.address() + ": Connection refused"));
}

TEST(Probe, WarnsOfLongQuotasWithoutPersistence) {
  const auto warns = [](const std::string& directives, base::Duration quota) {
    const Server redis(directives);
    return probe(redis.settings(), {quota}).back().text.find("persistence") != std::string::npos;
  };
  EXPECT_TRUE(warns("", std::chrono::days(1)));
  EXPECT_TRUE(warns("rename-command CONFIG \"\"", std::chrono::days(1)));
  EXPECT_FALSE(warns("", std::chrono::minutes(1)));
  EXPECT_FALSE(warns("appendonly yes", std::chrono::days(1)));
  EXPECT_FALSE(warns("save 60 1", std::chrono::days(1)));
}

TEST(Acl, TheDocumentedUserCanDoEverything) {
  std::stringstream manual;
  manual << std::ifstream(HEADGATE_REDIS_MANUAL).rdbuf();
  const size_t start = manual.str().find("ACL SETUSER");
  ASSERT_NE(start, std::string::npos);
  std::istringstream command(manual.str().substr(start, manual.str().find("```", start) - start));
  Words words;
  for (std::string word; command >> std::quoted(word, '\'');) {
    if (word != "\\") words.push_back(word);
  }
  const Server redis;
  ASSERT_EQ(redis(words).text, "OK");

  config::Redis settings = redis.settings();
  settings.user = "headgate";
  settings.password = "PASSWORD";
  settings.database = 2;
  EXPECT_TRUE(worst_finding(settings).starts_with("ok"));
  Appliance host(settings, R"(
plans: {limits: {small: 3/h}}
rules:
- {name: plan, key: 'header:X-Key', limit: plan}
- {name: log, key: 'header:X-Key', limit: 5/h, algorithm: sliding_log})");
  host.sync.set_plan("k", "small");
  EXPECT_EQ(host.admitted(5, "k"), 3);
  host.sync.clear("log", "k");
  EXPECT_TRUE(host.sync.get_plan("k").plan && host.sync.unset_plan("k"));
  EXPECT_TRUE(eventually([&] { return !redis.info("cmdstat_xread").empty(); }));
  host.policy.access().ban({}, std::chrono::hours(1), base::read_clocks(),
                           policy::Reach::everywhere);
  EXPECT_TRUE(eventually([&] { return !redis.info("cmdstat_xrange").empty(); }));
  EXPECT_EQ(host.sync.members().size(), 1);
  host.reload(std::nullopt);
  EXPECT_EQ(host.health().errors, 0);
  EXPECT_TRUE(redis({"ACL", "LOG"}).items.empty());

  // And no script has a branch that needs more.
  for (const Script* script :
       {&access_script(), &count_script(), &heartbeat_script(), &announce_script()}) {
    const std::string& lua = script->source();
    for (size_t at = lua.find("call('"); at != std::string::npos; at = lua.find("call('", at)) {
      at += std::strlen("call('");
      const std::string name = base::to_lower(lua.substr(at, lua.find('\'', at) - at));
      EXPECT_EQ(std::ranges::count(words, '+' + name), 1) << name;
    }
  }
}

}  // namespace
}  // namespace headgate::redis::lab
