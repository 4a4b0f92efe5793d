#include <fmt/format.h>
#include <gtest/gtest.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <filesystem>

#include "appliance.hpp"
#include "client.hpp"
#include "headgate/redis/probe.hpp"
#include "topologies.hpp"

namespace headgate::redis::lab {
namespace {

/// A CA with certificates for a server (localhost), a client and an expired server, and a stranger.
class Tls : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    std::string name = "/tmp/headgate-tls-XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    folder = name;
    std::string script = "cd " + name + R"sh( && exec 2>log &&
      new="-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes" &&
      for ca in ca stranger; do
        openssl req -x509 $new -subj /CN=$ca -keyout $ca.key -out $ca.pem || exit
      done &&
      issue() {
        openssl req $new -subj /CN=$1 -addext subjectAltName=$2 -keyout $1.key |
          openssl x509 -req -copy_extensions copy -CA ca.pem -CAkey ca.key -days $3 -out $1.pem
      } &&
      issue server DNS:localhost 2 && issue client DNS:client 2 && issue old DNS:localhost 0 &&
      issue by-address IP:127.0.0.1 2)sh";
    std::string shell = "sh";
    std::string flag = "-c";
    const std::array<char*, 4> words{shell.data(), flag.data(), script.data()};
    pid_t child = 0;
    int status = -1;
    ASSERT_EQ(posix_spawnp(&child, "sh", nullptr, nullptr, words.data(), environ), 0);
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0) << "see " << name << "/log";
  }
  static void TearDownTestSuite() { std::filesystem::remove_all(folder); }

  static std::string file(const std::string& name) { return folder / name; }

  static std::string serving(const std::string& name) {
    return fmt::format(
        "tls-cert-file {}\ntls-key-file {}\ntls-ca-cert-file {}\ntls-replication yes\n",
        file(name + ".pem"), file(name + ".key"), file("ca.pem"));
  }

  static config::Redis secured(config::Redis settings) {
    settings.addresses[0].host = "localhost";
    settings.tls = {.ca = file("ca.pem"), .cert = file("client.pem"), .key = file("client.key")};
    return settings;
  }

  static void expect_one_limit(const config::Redis& settings) {
    const char* rules = "rules: [{name: r, key: 'header:X-Key', limit: 3/day, scope: exact}]";
    Appliance one(settings, rules);
    Appliance other(settings, rules);
    ASSERT_TRUE(one.comes_up() && other.comes_up()) << one.health().last_error;
    for (const char* key : {"a", "b", "c", "d", "e", "f"}) {
      EXPECT_EQ(one.admitted(2, key) + other.admitted(2, key), 3) << key;
    }
    EXPECT_EQ(one.health().errors, 0);
  }

  static std::string diagnosis(const config::Redis& settings) {
    const base::Finding first = probe(settings).front();
    return first.level == base::Finding::Level::error ? first.text + "; " + first.remedy : "ok";
  }

  static inline std::filesystem::path folder;
};

TEST_F(Tls, OneServerWithAPasswordAndLargeValues) {
  const Server redis(serving("server") + "user u on >p ~* +@all");
  config::Redis settings = secured(redis.settings());
  settings.user = "u";
  settings.password = "p";
  expect_one_limit(settings);
  const std::string large(3 << 20, 'x');
  EXPECT_TRUE(Client(settings).call({{"ECHO", large}}, base::never).text == large);
}

TEST_F(Tls, SentinelThatAnnouncesNames) {
  const Server primary(serving("server"));
  const Server sentinel(serving("server") +
                            "sentinel resolve-hostnames yes\nsentinel announce-hostnames yes\n"
                            "sentinel monitor main localhost " +
                            std::to_string(primary.port()) + " 1",
                        Server::Role::sentinel);
  config::Redis settings = secured(sentinel.settings());
  settings.topology = config::Redis::Topology::sentinel;
  settings.master = "main";
  expect_one_limit(settings);
}

TEST_F(Tls, ClusterNodesAreReachedByTheNamesThatTheyAnnounce) {
  for (const std::string preferred : {"ip", "hostname"}) {
    Cluster cluster(2, serving("server") +
                           "tls-cluster yes\ncluster-announce-hostname localhost\n"
                           "cluster-preferred-endpoint-type " +
                           preferred);
    expect_one_limit(secured(cluster.settings()));
    // Given one node as if it were the only server, a client first hears of the other in MOVED.
    for (const unsigned node : {0, 1}) {
      Client client(secured(cluster[node].settings()));
      EXPECT_EQ(client.call(Command::on_key({"SET", "key", "1"}), base::never).text, "OK");
    }
  }
}

TEST_F(Tls, DoctorExplainsEachFault) {
  const Server redis(serving("server"));
  const auto expect = [&](const auto& change, const char* cause, const char* remedy) {
    config::Redis settings = secured(redis.settings());
    change(settings, settings.tls.value());
    const std::string said = diagnosis(settings);
    EXPECT_TRUE(said.find(cause) != said.npos && said.find(remedy) != said.npos) << said;
  };
  expect([](auto&, auto& tls) { tls.ca = ""; }, "not trusted", "redis.tls.ca");
  expect([](auto&, auto& tls) { tls.ca = file("stranger.pem"); }, "not trusted", "redis.tls.ca");
  expect([](auto&, auto& tls) { tls.ca = file("none"); }, "No such file", "PEM certificates");
  expect([](auto&, auto& tls) { tls.key = file("server.key"); }, "mismatch", "certificate's key");
  expect([](auto&, auto& tls) { tls.cert = ""; }, "requires a client cert", "redis.tls.cert");
  expect(
      [](auto&, auto& tls) {
        tls.cert = file("stranger.pem");
        tls.key = file("stranger.key");
      },
      "refuses the client certificate", "a CA that the server trusts");
  expect([](auto&, auto& tls) { tls.server_name = "other.example"; },
         "is for localhost, not for other.example", "server_name");
  expect([](auto& all, auto&) { all.addresses[0].host = "127.0.0.1"; },
         "is for localhost, not for 127.0.0.1", "server_name");
  expect([](auto& all, auto&) { all.tls.reset(); }, "localhost", "rediss://");

  const Server expired(serving("old"));
  EXPECT_TRUE(eventually(
      [&] { return diagnosis(secured(expired.settings())).find("expired") != std::string::npos; }));
  const Server plain;
  config::Redis impatient = secured(plain.settings());
  impatient.timeout = std::chrono::milliseconds(300);
  EXPECT_TRUE(
      eventually([&] { return diagnosis(impatient).find("use redis://") != std::string::npos; }));
}

TEST_F(Tls, AnAddressIsCheckedAgainstTheCertificateOrServerNameStandsIn) {
  const Server by_address(serving("by-address"));
  const Server by_name(serving("server"));
  config::Redis settings = secured(by_address.settings());
  settings.addresses = by_address.settings().addresses;
  EXPECT_EQ(diagnosis(settings), "ok");
  settings.addresses = by_name.settings().addresses;
  settings.tls.value().server_name = "localhost";
  EXPECT_EQ(diagnosis(settings), "ok");
}

TEST_F(Tls, AReplacedFileIsUsedWithoutAReload) {
  const Server redis(serving("server"));
  config::Redis settings = secured(redis.settings());
  settings.tls.value().ca = file("current.pem");
  std::filesystem::create_symlink("stranger.pem", file("current.pem"));
  std::filesystem::last_write_time(
      file("stranger.pem"),
      std::filesystem::last_write_time(file("ca.pem")) - std::chrono::hours(1));
  Client client(settings);
  EXPECT_TRUE(client.call({{"PING"}}, base::never).failed());
  std::filesystem::remove(file("current.pem"));
  std::filesystem::create_symlink("ca.pem", file("current.pem"));
  EXPECT_EQ(client.call({{"PING"}}, base::never).text, "PONG");
}

}  // namespace
}  // namespace headgate::redis::lab
