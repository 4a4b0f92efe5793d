#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "headgate/base/error.hpp"
#include "headgate/config/check.hpp"
#include "headgate/config/load.hpp"

namespace headgate::config {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Config in_etc(std::string_view yaml) { return load_text(yaml, "/etc/headgate/edge.yaml"); }

TEST(Sections, DecideTakesSocketsAndPorts) {
  const Decide decide =
      *in_etc("decide: {http: [unix:/run/h.sock, '[::1]:81'], spoe: off, threads: 2}").decide;
  EXPECT_THAT(decide.http, ElementsAre(Decide::Address{.unix_socket = "/run/h.sock"},
                                       Decide::Address{.tcp = Endpoint{"::1", 81}}));
  EXPECT_TRUE(decide.spoe.empty());
  EXPECT_EQ(decide.threads, 2);
}

TEST(Sections, AGuardStandsInPlaceOfABridge) {
  const Config config = in_etc("ports: {guard: eth0}");
  EXPECT_THAT(config.guard, ElementsAre("eth0"));
  EXPECT_FALSE(config.ports);
  EXPECT_EQ(setting_that_needs_restart(config, in_etc("ports: {guard: eth1}")), "ports");
}

TEST(Sections, RelativePathsStartAtTheFile) {
  const Config config = in_etc("deny_files: [drop.txt, /srv/b.txt]\njwt: {keys: jwks.json}");
  EXPECT_THAT(config.deny_files, ElementsAre("/etc/headgate/drop.txt", "/srv/b.txt"));
  EXPECT_EQ(config.jwt->keys_file, "/etc/headgate/jwks.json");
}

TEST(Sections, HeaderNamesTakeAnyCase) {
  const Config config = in_etc("client_header: X-Real-IP\njwt: {secret: s, from: header:X-Token}");
  EXPECT_EQ(config.client_header, "x-real-ip");
  EXPECT_EQ(config.jwt->from_name, "x-token");
}

TEST(Sections, MistakesAreExplained) {
  for (const auto& [yaml, cause] : std::initializer_list<std::pair<const char*, const char*>>{
           {"decide: {http: /run/h.sock}", "unix:/PATH"},
           {"decide: {http: 'unix:/a', spoe: 'unix:/a'}", "listed twice"},
           {"decide: {threads: 2}", "give an address"},
           {"ports: {guard: eth0, inside: eth1}", "belongs to a bridge"},
           {"ports: {guard: []}", "at least one"},
           {"jwt: {issuer: a}", "give keys or a secret"},
           {"jwt: {keys: 'http://id.example/jwks'}", "https"},
           {"client_header: 'X Real'", "name of a header"}}) {
    const char* text = yaml;
    EXPECT_THAT([&] { in_etc(text); }, ThrowsMessage<base::BadInput>(HasSubstr(cause))) << yaml;
  }
}

}  // namespace
}  // namespace headgate::config
