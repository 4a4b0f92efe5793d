#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "headgate/http/credentials.hpp"
#include "headgate/http/fields.hpp"
#include "headgate/http/forwarded.hpp"
#include "headgate/http/request_builder.hpp"
#include "headgate/http/target.hpp"
#include "http/invariants.hpp"

namespace headgate::http {
namespace {

using Rows = std::initializer_list<std::pair<std::string, std::string>>;

class Lookup : public testing::Test {
 protected:
  const RequestHead& get(const std::string& target, const std::string& lines = "") {
    text_ = "GET " + target + " HTTP/1.1\r\n" + lines + (lines.empty() ? "\r\n" : "\r\n\r\n");
    EXPECT_EQ(scan_request(text_, head_), Scan::complete) << text_;
    EXPECT_EQ(checks::check_request(text_, 1000), "") << text_;
    return head_;
  }

  /// Each value and a bar, after "~" if its name is spelled loosely and "!" if it has no "=".
  std::string values(const RequestHead& head, const ValueName& name) {
    std::string text;
    name.each(head, [&](const SentValue& sent) {
      text.append(sent.is_exact ? "" : "~").append(sent.is_bare ? "!" : "");
      text.append(name.decode(sent.text, buffer)).append("|");
    });
    return text;
  }

  std::vector<char> buffer = std::vector<char>(1024);

 private:
  std::string text_;
  RequestHead head_;
};

TEST_F(Lookup, FieldIsFoundByItsWholeNameInAnyCase) {
  const RequestHead& head = get("/",
                                "X-Keys: 0\r\nx-key: \t k 1 \r\nX-Key: k2\r\nA:b\r\nBare\r\n"
                                "Y-Long-Field-Name-Of-Ours: 1\r\nX-Long-Field-Name-Of-Ours: 2\r\n"
                                "a~b: 3\r\nEmpty:  ");
  for (const auto& [name, value] : Rows{{"X-KEY", "k 1"},
                                        {"a", "b"},
                                        {"key", ""},
                                        {"x-ke", ""},
                                        {"bare", ""},
                                        {"empty", ""},
                                        {"a^b", ""},
                                        {"a~b", "3"},
                                        {"x-long-field-name-of-ours", "2"}}) {
    EXPECT_EQ(find_field(head, FieldName(name)), value) << name;
  }
}

TEST_F(Lookup, EveryRepeatIsFoundInHeadsOfAnySize) {
  const FieldName name("x-n");
  for (const auto& [count, padding] :
       {std::pair(46, 0), {47, 0}, {48, 0}, {49, 0}, {20'000, 0}, {8, 30'000}, {2, 65'490}}) {
    std::string lines = "X-N: 0";
    for (int i = 1; i < count; ++i) {
      lines += std::string(padding, ' ') + "\r\nX-N: " + std::to_string(i);
    }
    FieldValues values(get("/", lines), name);
    for (int i = 0; i < count; ++i) ASSERT_EQ(values.next(), std::to_string(i)) << count;
    EXPECT_EQ(values.next(), std::nullopt);
  }
}

TEST_F(Lookup, PathIsWhatTheBackendReads) {
  for (const auto& [target, path] : Rows{{"//login", "/login"},
                                         {"/x/../login", "/login"},
                                         {"/%6cogin", "/login"},
                                         {"/x%2f%2E%2e%2Flogin?/..", "/login"},
                                         {"/login#/..", "/login"},
                                         {"/a/b/..", "/a/"},
                                         {"/a/.", "/a/"},
                                         {"/a//../b", "/b"},
                                         {"/.../.a/..b", "/.../.a/..b"},
                                         {"/%252e%252e/a", "/%2e%2e/a"},
                                         {"/a%3fb+c", "/a?b+c"},
                                         {"/../../a", "/a"},
                                         {"/%zz%4", "/%zz%4"},
                                         {"http://a.example//login?x", "/login"},
                                         {"http://a.example", "/"},
                                         {"http://a.example?x=/y", "/"}}) {
    EXPECT_EQ(normal_path(get(target), buffer), path) << target;
  }
}

TEST_F(Lookup, PlainPathAndHostAreNotCopied) {
  const RequestHead& head = get("/a.b/c?x=%20//.", "Host: a.example:80");
  EXPECT_EQ(normal_path(head, {}).data(), head.target.data());
  EXPECT_EQ(normal_host(head, {}).data(), head.host.data());
}

TEST_F(Lookup, HostHasNoPortTrailingDotOrCapital) {
  for (const auto& [value, host] : Rows{{"A.Example", "a.example"},
                                        {"a.example.", "a.example"},
                                        {"a.example.:80", "a.example"},
                                        {"[2001:DB8::1]:80", "[2001:db8::1]"},
                                        {" a.example ", "a.example"},
                                        {"", ""}}) {
    EXPECT_EQ(normal_host(get("/", "Host: " + value), buffer), host) << value;
  }
  EXPECT_EQ(normal_host(get("http://B.example:1/", "Host: a.example"), buffer), "b.example");
  EXPECT_EQ(normal_host(get("http://u:p@b.example/", "Host: a.example"), buffer), "b.example");
}

TEST_F(Lookup, BearerSpellingsGiveOneToken) {
  for (const auto& [value, token] : Rows{{"Bearer k1", "k1"},
                                         {"bearer  k1", "k1"},
                                         {"BEARER\tk1 ", "k1"},
                                         {"Bearer ", ""},
                                         {"Bearerk1", ""},
                                         {"Basic k1", ""}}) {
    EXPECT_EQ(bearer_token(base::trim(value)), token) << value;
  }
}

TEST_F(Lookup, BasicSpellingsGiveOneUser) {
  // "ann:pw", "ann:p", "a?>:x", "ann" and ":pw".
  for (const auto& [value, user] : Rows{{"Basic YW5uOnB3", "ann"},
                                        {"basic  YW5uOnA=", "ann"},
                                        {"BASIC YW5uOnA", "ann"},
                                        {"Basic YW.5u~OnB3", "ann"},
                                        {"Basic YT8+Ong=", "a?>"},
                                        {"Basic YT8-Ong", "a?>"},
                                        {"Basic YW5u", ""},
                                        {"Basic OnB3", ""},
                                        {"Bearer YW5uOnB3", ""},
                                        {"Basic", ""}}) {
    EXPECT_EQ(basic_user(value, buffer), user) << value;
  }
}

TEST_F(Lookup, CookiesAreFoundInOrderAndDecoded) {
  for (const auto& [line, found] : Rows{{"id=k+1", "k+1|"},
                                        {"a=b;id = k+1 ;c=d", "k+1|"},
                                        {"id=\"k+1\"", "k+1|"},
                                        {"id=%6b%2B1", "k+1|"},
                                        {"ID=1; id=2; id=3", "~1|2|3|"},
                                        {"id=1\r\nCookie:\r\nCookie: id=2", "1|2|"},
                                        {"a=b, id=1,id=2; id=3", "~1,id=2|3|"},
                                        {"xid=1; id; a=id=1; ids=2", ""}}) {
    EXPECT_EQ(values(get("/", "Cookie: " + line), {ValueName::Place::cookie, "id"}), found) << line;
  }
}

TEST_F(Lookup, ParametersAreFoundInOrderAndDecoded) {
  for (const auto& [target, found] : Rows{{"/?id=k+1", "k 1|"},
                                          {"/?a&id=k%201&b=2", "k 1|"},
                                          {"/?%69d=%6b+1#x", "k 1|"},
                                          {"/?ID=1&id=2&id=a=b", "~1|2|a=b|"},
                                          {"http://a?xid=1&&id=", "|"},
                                          {"/?id", "!|"},
                                          {"/id=1", ""},
                                          {"/#?id=1", ""},
                                          {"/?a=1%26id=1&i=2&idx=3", ""}}) {
    EXPECT_EQ(values(get(target), {ValueName::Place::query, "id"}), found) << target;
  }
}

TEST_F(Lookup, AnUnderscoreInANameAlsoStandsForADash) {
  const RequestHead& head = get("/", "Api-Key: 1\r\napi_key: 2\r\napi.key: 3\r\nab-c: 4\r\n-a: 5");
  for (const auto& [name, found] :
       Rows{{"api_key", "~1|2|"}, {"api-key", "1|"}, {"ab_c", "~4|"}, {"_a", "~5|"}}) {
    EXPECT_EQ(values(head, {ValueName::Place::field, name}), found) << name;
  }
}

TEST_F(Lookup, EscapedSlashOrDotGivesASecondReading) {
  for (const auto& [path, reading] : Rows{{"/search/..%2fa", "/search/..%2Fa"},
                                          {"/a/%2e%2E/b", "/a/../b"},
                                          {"/x/..//%61%2Fb/.", "/a%2Fb/"},
                                          {"/a%2Ejson", "/a.json"}}) {
    EXPECT_TRUE(has_two_readings(path));
    EXPECT_EQ(resolve_path_as_sent(path, buffer), reading);
  }
  for (const char* path : {"/a/../b", "/%252F", "/%2", "/%20"})
    EXPECT_FALSE(has_two_readings(path));
}

TEST_F(Lookup, ForwardedIsReadByItsOwnGrammar) {
  const base::PrefixSet trusted(std::vector{*base::parse_prefix("10.0.0.0/8")});
  for (const auto& [value, client] : Rows{
           {"for=192.0.2.7", "192.0.2.7"},
           {"For=\"192.0.2.7:4711\";proto=https;by=10.0.0.9", "192.0.2.7"},
           {"for=\"[2001:db8::17]:_hidden\"", "2001:db8::17"},
           {"for=198.51.100.1, by=10.0.0.3; for=192.0.2.7 ,for=10.0.0.2", "192.0.2.7"},
           {"for=192.0.2.7\r\nForwarded: for=10.0.0.2", "192.0.2.7"},
           {"for=\"198.51.100.1, for=192.0.2.7", "192.0.2.7"},
           {R"(for=192.0.2.7;host="a\",for=198.51.100.1;x=\\")", "192.0.2.7"},
           {"for=192.0.2.7;host=a;for=198.51.100.1", "10.0.0.1"},
           {"for=192.0.2.7, for=unknown, for=10.0.0.2", "10.0.0.2"},
           {"for=192.0.2.7, proto=https", "10.0.0.1"},
           {"192.0.2.7", "10.0.0.1"},
       }) {
    const RequestHead& head = get("/", "X-Forwarded-For: 203.0.113.1\r\nForwarded: " + value);
    const auto found =
        ClientHeader("Forwarded").client(head, base::Address::v4(0x0a00'0001), trusted);
    EXPECT_EQ(base::to_string(found), client) << value;
  }
}

TEST_F(Lookup, ClientIsTheRightmostUntrustedHop) {
  const base::PrefixSet trusted(std::vector{*base::parse_prefix("10.0.0.0/8")});
  const auto proxy = *base::parse_address("10.0.0.1");
  for (const auto& [hops, client] : Rows{
           {"192.0.2.7:4001", "192.0.2.7"},
           {"[2001:db8::1]:4001", "2001:db8::1"},
           {"[2001:db8::1]", "2001:db8::1"},
           {"2001:db8::1", "2001:db8::1"},
           {"::ffff:192.0.2.7", "192.0.2.7"},
           {"198.51.100.1, 192.0.2.7,10.0.0.2 ,", "192.0.2.7"},
           {"198.51.100.1\r\nx-forwarded-for: 192.0.2.7", "192.0.2.7"},
           {"192.0.2.7\r\nX-Forwarded-For: 10.0.0.2\r\nX-Forwarded-For:", "192.0.2.7"},
           {"10.0.0.3, 10.0.0.2\r\nx-forwarded-for: 10.0.0.4", "10.0.0.3"},
           {"192.0.2.7, unknown\r\nx-forwarded-for: 10.0.0.2", "10.0.0.2"},
           {"192.0.2.7\r\nx-forwarded-for: 192.0.2.8:x", "10.0.0.1"},
           {"", "10.0.0.1"},
       }) {
    const RequestHead& head = get("/", "X-Forwarded-For: " + hops);
    EXPECT_EQ(base::to_string(ClientHeader("X-Forwarded-For").client(head, proxy, trusted)), client)
        << hops;
  }
}

TEST(RequestBuilder, MakesAHeadFromParts) {
  RequestBuilder builder;
  const RequestHead* head =
      builder.start("PUT", "http://a.example/x?y").add_field("X-Key", "k1").finish();
  ASSERT_NE(head, nullptr);
  EXPECT_EQ(head->host, "a.example");
  EXPECT_EQ(head->path, "/x");
  EXPECT_EQ(find_field(*head, FieldName("x-key")), "k1");
}

TEST(RequestBuilder, RefusesPartsThatWouldBecomeOtherParts) {
  RequestBuilder builder;
  EXPECT_EQ(builder.finish(), nullptr);
  EXPECT_EQ(builder.start("GET", "/ HTTP/1.1\r\nA:").finish(), nullptr);
  EXPECT_EQ(builder.start("GET", "").finish(), nullptr);
  EXPECT_EQ(builder.start("GET", "/").add_field("A", "b\r\nC: d").finish(), nullptr);
  EXPECT_EQ(builder.start("GET", "/").add_field("A: b", "c").finish(), nullptr);
  EXPECT_NE(builder.start("GET", "/").finish(), nullptr);
}

}  // namespace
}  // namespace headgate::http
