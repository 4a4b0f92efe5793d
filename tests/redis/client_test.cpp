#include "client.hpp"

#include <gtest/gtest.h>
#include <netdb.h>

#include <atomic>

#include "backoff.hpp"
#include "relay.hpp"
#include "topologies.hpp"

namespace {
std::atomic<const char*> address_of_moving_name = "127.0.0.1";
}

// The linker's --wrap brings the client's look-ups here, and fixes both names.
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
extern "C" decltype(getaddrinfo) __real_getaddrinfo;
extern "C" int __wrap_getaddrinfo(const char* host, const char* port, const addrinfo* hints,
                                  addrinfo** found) {
  if (std::string_view(host) == "moving.test" && (hints->ai_flags & AI_NUMERICHOST) == 0) {
    host = address_of_moving_name;
  }
  return __real_getaddrinfo(host, port, hints, found);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)

namespace headgate::redis::lab {
namespace {

using namespace std::chrono_literals;

ServerReply ask(Client& client, Words words) {
  return client.call(Command::on_key(std::move(words)), base::never);
}

bool has(const std::string& text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

TEST(Backoff, WaitsAreSpreadOverACeilingThatDoublesUpToACap) {
  std::vector<base::Duration> least(10, base::Duration::max());
  std::vector<base::Duration> most(10);
  for (uint32_t seed = 1; seed <= 1000; ++seed) {
    Backoff backoff(seed * 7919);
    for (size_t attempt = 0; attempt < most.size(); ++attempt) {
      const base::Duration wait = backoff.next();
      least[attempt] = std::min(least[attempt], wait);
      most[attempt] = std::max(most[attempt], wait);
    }
  }
  for (size_t attempt = 0; attempt < most.size(); ++attempt) {
    const base::Duration ceiling = std::min<base::Duration>(25ms * (1 << attempt), 2s);
    EXPECT_TRUE(least[attempt] < ceiling / 20 && most[attempt] > ceiling * 19 / 20 &&
                most[attempt] <= ceiling)
        << attempt;
  }
}

TEST(Client, PipelinedRepliesComeInOrderAndBinaryStaysWhole) {
  const Server redis;
  Client client(redis.settings());
  const std::string awkward = std::string("\r\n\0%s *1\r\n", 10) + std::string(3 << 20, '\xff');
  std::vector<int64_t> counts;
  client.send(Command::on_key({"SET", "big", awkward}), [](const ServerReply&) {});
  for (int i = 0; i < 1000; ++i) {
    client.send(Command::on_key({"INCR", "n"}),
                [&](const ServerReply& reply) { counts.push_back(reply.integer); });
  }
  EXPECT_TRUE(ask(client, {"GET", "big"}).text == awkward);
  EXPECT_TRUE(counts.size() == 1000 && std::ranges::is_sorted(counts) && counts.back() == 1000);
}

TEST(Client, ReachesRedisByNameAndByUnixSocket) {
  const Server redis;
  config::Redis settings = redis.settings();
  settings.addresses[0].host = "localhost";
  Client by_name(settings);
  EXPECT_EQ(ask(by_name, {"INCR", "n"}).integer, 1);
  settings.unix_socket = redis.socket_path();
  Client by_path(settings);
  EXPECT_EQ(ask(by_path, {"INCR", "n"}).integer, 2);
}

TEST(Client, ANameIsResolvedAgainForEachConnection) {
  Server first;
  const Server second("bind 127.0.0.2\nport " + std::to_string(first.port()));
  config::Redis settings = first.settings();
  settings.addresses[0].host = "moving.test";
  Client client(settings);
  address_of_moving_name = "127.0.0.1";
  EXPECT_EQ(ask(client, {"INCR", "n"}).integer, 1);
  address_of_moving_name = "127.0.0.2";
  first.kill();
  EXPECT_TRUE(eventually([&] { return !ask(client, {"INCR", "n"}).failed(); }));
  EXPECT_EQ(second({"GET", "n"}).text, "1");
}

TEST(Client, ACommandThatBlocksHoldsUpNoOther) {
  const Server redis;
  Client client(redis.settings());
  std::optional<ServerReply> popped;
  client.send({.words = {"BLPOP", "list", "10"}, .blocks = true},
              [&](ServerReply reply) { popped = std::move(reply); });
  EXPECT_EQ(ask(client, {"RPUSH", "list", "x"}).integer, 1);
  while (!popped) client.wait(base::never);
  EXPECT_EQ((*popped)[1].text, "x");
}

TEST(Client, LogsInAndSelectsTheDatabase) {
  const Server redis("requirepass s3cret\nuser gate on >other ~* +@all");
  config::Redis settings = redis.settings();
  const auto increment = [&](const char* user, const char* password, unsigned database) {
    settings.user = user;
    settings.password = password;
    settings.database = database;
    Client client(settings);
    return ask(client, {"INCR", "n"});
  };
  EXPECT_TRUE(has(increment("", "", 0).text, "NOAUTH"));
  EXPECT_TRUE(has(increment("gate", "s3cret", 0).text, "WRONGPASS"));
  EXPECT_TRUE(has(increment("", "s3cret", 99).text, "out of range"));
  EXPECT_EQ(increment("", "s3cret", 0).integer, 1);  // None of those ran in database 0.
  EXPECT_EQ(increment("", "s3cret", 3).integer, 1);
  EXPECT_EQ(increment("gate", "other", 3).integer, 2);
}

TEST(Client, APasswordIsNotEchoedInAnError) {
  const Server redis("rename-command AUTH \"\"");
  config::Redis settings = redis.settings();
  settings.password = "s3cret";
  Client client(settings);
  const ServerReply reply = ask(client, {"GET", "n"});
  EXPECT_TRUE(reply.failed() && !has(reply.text, "s3cret")) << reply.text;
}

TEST(Client, AFrozenServerTimesOutAndItsLateReplyIsNotMistaken) {
  const Server redis;
  config::Redis settings = redis.settings();
  settings.timeout = 100ms;
  Client client(settings);
  redis({"MSET", "a", "first", "b", "second"});
  redis.freeze();
  EXPECT_EQ(ask(client, {"GET", "a"}).kind, ServerReply::Kind::lost);
  redis.thaw();
  ServerReply reply;
  ASSERT_TRUE(eventually([&] { return !(reply = ask(client, {"GET", "b"})).failed(); }));
  EXPECT_EQ(reply.text, "second");
}

TEST(Client, AFlushedScriptIsSentAgainAndRunsOnce) {
  const Server redis;
  Client client(redis.settings());
  const Script script("return redis.call('INCR', KEYS[1])");
  for (int expected = 1; expected <= 4; ++expected) {
    if (expected == 3) redis({"SCRIPT", "FLUSH"});
    EXPECT_EQ(client.call(Command::run(script, {"n"}, {}), base::never).integer, expected);
  }
  EXPECT_TRUE(redis.info("cmdstat_eval").starts_with("calls=2,"));
}

TEST(Client, ALoadingServerIsTriedAgainUntilItServes) {
  Server redis(
      "key-load-delay 2000\nloading-process-events-interval-bytes 1024\nrdbcompression no");
  redis({"EVAL", "for i = 1, 300 do redis.call('SET', i, string.rep('x', 1024)) end", "0"});
  redis({"SAVE"});
  redis.kill();
  redis.start();
  Client client(redis.settings());
  EXPECT_TRUE(ask(client, {"INCR", "n"}).is_error("LOADING"));
  EXPECT_TRUE(eventually([&] { return ask(client, {"INCR", "n"}).integer == 1; }));
}

TEST(Client, ASilentSentinelIsSkippedAndAnUnknownMasterIsNamed) {
  const Server redis;
  const std::string monitor = "sentinel monitor main 127.0.0.1 " + std::to_string(redis.port());
  const Server silent("", Server::Role::sentinel);
  const Server sentinel("requirepass watch\n" + monitor + " 1", Server::Role::sentinel);
  silent.freeze();
  config::Redis settings{
      .topology = config::Redis::Topology::sentinel,
      .addresses = {{"127.0.0.1", silent.port()}, {"127.0.0.1", sentinel.port()}},
      .master = "main",
      .sentinel_password = "watch"};
  Client client(settings);
  EXPECT_TRUE(eventually([&] { return !ask(client, {"INCR", "n"}).failed(); }));
  settings.master = "other";
  Client lost(settings);
  EXPECT_TRUE(eventually([&] { return has(ask(lost, {"GET", "n"}).text, "no master \"other\""); }));
}

TEST(Client, FollowsAskAndMovedWhileASlotChangesHands) {
  Cluster cluster(2);
  for (const char* key : {"a", "}b", "{a}b", "{}a", "a{b", "x{{a}}", "{a}{b}", "\xff{\x80}"}) {
    EXPECT_EQ(slot_of(key), cluster[0]({"CLUSTER", "KEYSLOT", key}).integer) << key;
  }
  Client client(cluster.settings());
  const uint16_t slot = slot_of("t");
  const size_t from = cluster.first_owner_of(slot);
  const size_t to = 1 - from;
  const Script script("return redis.call('INCR', KEYS[1])");
  const auto increment = [&](const char* key) {
    return client.call(Command::run(script, {key}, {}), base::never).integer;
  };
  EXPECT_EQ(increment("{t}old"), 1);
  cluster.begin_move(slot, from, to);
  EXPECT_EQ(increment("{t}old"), 2);
  EXPECT_EQ(increment("{t}new"), 1);
  EXPECT_EQ(cluster[to].keys(), Words{"{t}new"});
  EXPECT_EQ(client.server_of(slot), cluster[from].address());
  cluster.finish_move(slot, from, to);
  EXPECT_EQ(increment("{t}old"), 3);
  EXPECT_EQ(client.server_of(slot), cluster[to].address());
}

}  // namespace
}  // namespace headgate::redis::lab
