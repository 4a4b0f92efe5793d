#include "gate.hpp"

namespace headgate::policy {
namespace {

using Keys = Gate;

TEST_F(Keys, SpellingsOfOneKeyShareABucketAndOthersDoNot) {
  const struct {
    std::string key;
    Ask first, same, other;
  } cases[] = {
      {"ip", {.peer = "2001:db8::1"}, {.peer = "2001:db8::2"}, {.peer = "2001:db8:0:1::1"}},
      {"ip", {}, {"/other"}, {.peer = "192.0.2.2"}},
      {"'ip:24/48'", {}, {.peer = "192.0.2.200"}, {.peer = "192.0.3.1"}},
      {"'ip:24/48'",
       {.peer = "2001:db8::1"},
       {.peer = "2001:db8:0:9::1"},
       {.peer = "2001:db8:1::1"}},
      {"'header:X-Key'", with_key("k1"), {"/", "x-key:  k1 ", "192.0.2.9"}, with_key("K1")},
      {"bearer",
       {"/", "Authorization: Bearer k1"},
       {"/", "authorization: bearer  k1", "192.0.2.9"},
       {"/", "Authorization: Bearer k2"}},
      {"'cookie:id'",
       {"/", "Cookie: id=7"},
       {"/", "Cookie: a=b; id=7", "192.0.2.9"},
       {"/", "Cookie: id=8"}},
      {"'query:k'", {"/?k=a"}, {"/x?z=1&k=%61", "", "192.0.2.9"}, {"/?k=b"}},
      {"host", {}, {.peer = "192.0.2.9", .host = "A.Example.:80"}, {.host = "b.example"}},
      {"path", {"/a"}, {"/x/..//%61?q", "", "192.0.2.9"}, {"/b"}},
      {"method", {}, {.peer = "192.0.2.9"}, {.method = "PUT"}},
      {"[ip, path]", {"/a"}, {"/a?1"}, {"/b"}},
      {"['header:A', 'header:B']",
       {"/", "A: x\r\nB: yz"},
       {"/", "B: yz\r\nA: x"},
       {"/", "A: xy\r\nB: z"}},
      // Without a key the address stands in, and no key can spell that address.
      {"'header:X-Key'", {}, with_key(""), {.peer = "192.0.2.2"}},
      {"'header:X-Key'", {}, {}, with_key("192.0.2.1")},
  };
  for (const auto& c : cases) {
    load("rules: [{name: r, limit: 1/h, key: " + c.key + "}]");
    EXPECT_EQ((std::array{passes(c.first), passes(c.same), passes(c.other)}),
              (std::array{true, false, true}))
        << c.key << " " << c.same.fields;
  }
}

TEST_F(Keys, AllIsOneBucketForEveryone) {
  load("rules: [{name: r, limit: 1/h, key: all}]");
  EXPECT_TRUE(passes());
  EXPECT_FALSE(passes({.peer = "2001:db8::1"}));
}

TEST_F(Keys, MissingKeyIsSkippedOrRefusedAsConfigured) {
  load("rules: [{name: r, limit: 1/h, key: bearer, missing_key: skip}]");
  EXPECT_EQ(passing(3), 3);
  load(
      "rules: [{name: site, limit: 1/h}, {name: r, limit: 1/h, key: bearer, missing_key: refuse}]");
  const std::string text = text_of(decide().reply);
  EXPECT_TRUE(text.starts_with("HTTP/1.1 401 Unauthorized\r\n"));
  EXPECT_TRUE(has(text, "WWW-Authenticate: Bearer\r\n"));
  EXPECT_FALSE(has(text, "Retry-After"));
  EXPECT_TRUE(passes({"/", "Authorization: Bearer k"}));
}

TEST_F(Keys, ForwardedAddressesAreBelievedOnlyFromTrustedPeers) {
  const auto via = [](const std::string& list, const std::string& peer = "10.0.0.1") {
    return Ask{"/", "X-Forwarded-For: " + list, peer};
  };
  const struct {
    Ask first, second;
    bool same;
  } cases[] = {
      {via("192.0.2.7:4001"), via("192.0.2.7:4002"), true},
      {via("[2001:db8::1]:4001"), via("2001:db8::2"), true},
      {via("198.51.100.1\r\nX-Forwarded-For: 192.0.2.7"), {.peer = "192.0.2.7"}, true},
      {via("198.51.100.1, 192.0.2.7, 10.9.9.9"), {.peer = "192.0.2.7"}, true},
      {via("192.0.2.7"), via("192.0.2.8"), false},
      {via("192.0.2.7", "203.0.113.1"), via("192.0.2.8", "203.0.113.1"), true},
  };
  for (const auto& c : cases) {
    load("trusted_proxies: 10.0.0.0/8\nrules: [{name: r, limit: 1/h}]");
    EXPECT_TRUE(passes(c.first));
    EXPECT_EQ(passes(c.second), !c.same) << c.first.fields;
  }
}

TEST_F(Keys, ProxyHeaderIsBelievedOnlyFromTrustedPeers) {
  load("trusted_proxies: 10.0.0.0/8\nrules: [{name: r, limit: 1/h, action: drop}]");
  const auto claim = [&](const std::string& peer, std::string_view client) {
    Scanned scanned({.peer = peer});
    const base::Address claimed = address(client);
    scanned.request.proxied = &claimed;
    return decider().decide(scanned.request, now);
  };
  EXPECT_EQ(claim("10.0.0.1", "192.0.2.7").verdict, Verdict::allow);
  EXPECT_EQ(claim("10.0.0.1", "192.0.2.8").verdict, Verdict::allow);
  EXPECT_EQ(claim("203.0.113.1", "192.0.2.7").verdict, Verdict::allow);
  EXPECT_EQ(claim("203.0.113.1", "192.0.2.9").action, config::Action::drop);

  const Decision behind_proxy = claim("10.0.0.2", "192.0.2.7");
  EXPECT_EQ(behind_proxy.verdict, Verdict::refuse);
  EXPECT_EQ(behind_proxy.action, config::Action::reply);
}

TEST_F(Keys, PathsMatchAsTheBackendReadsThem) {
  load("rules: [{name: r, limit: 1/h, match: {path: /login}}]");
  EXPECT_TRUE(passes({"/login"}));
  for (const char* path : {"//login", "/x/../login", "/%6cogin", "/./login?a", "http://h/login"}) {
    EXPECT_FALSE(passes({path})) << path;
  }
  for (const char* path : {"/Login", "/login/", "/%256cogin", "/logi"})
    EXPECT_TRUE(passes({path})) << path;
}

TEST_F(Keys, HeadLongerThanAnyOnTheWireIsStillRead) {
  load("rules: [{name: r, limit: 1/h, key: path}]");
  const std::string tail(300 << 10, 'a');
  EXPECT_TRUE(passes({"//" + tail}));
  EXPECT_FALSE(passes({"/" + tail}));
}

TEST_F(Keys, HandshakesAreMatchedByNameAndKeyedByFingerprint) {
  load("rules: [{name: r, count: handshakes, limit: 1/h, key: ja4, match: {host: '*.example'}}]");
  const auto greet = [&](std::string_view name, char fingerprint) {
    tls::ClientHello hello;
    hello.name_size = name.copy(hello.name_text.data(), name.size());
    hello.ja4_text.fill(fingerprint);
    return decider()
        .decide({.hello = &hello, .port = 443, .kind = Request::Kind::handshake}, now)
        .verdict;
  };
  EXPECT_EQ(greet("a.example", 'x'), Verdict::allow);
  EXPECT_EQ(greet("B.EXAMPLE.", 'x'), Verdict::refuse);
  EXPECT_EQ(greet("a.example", 'y'), Verdict::allow);
  EXPECT_EQ(greet("a.test", 'x'), Verdict::allow);
  EXPECT_EQ(policy->stats().requests.seen, 0);
}

}  // namespace
}  // namespace headgate::policy
