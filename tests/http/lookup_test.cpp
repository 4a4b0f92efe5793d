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
    EXPECT_EQ(bearer_token(get("/", "authorization: " + value)), token) << value;
  }
}

TEST_F(Lookup, CookieSpellingsGiveOneValue) {
  for (const char* value : {"id=k+1", "a=b;id = k+1 ;c=d", "id=\"k+1\"", "id=%6b%2B1", "ID=k+1",
                            "ID=decoy; id=k+1; id=later", "a=b\r\nCookie: id=k+1", "a=b, id=k+1",
                            "a=b,id=decoy; id=k+1", "xid=1; id; id=k+1"}) {
    EXPECT_EQ(cookie(get("/", std::string("Cookie: ") + value), "id", buffer), "k+1") << value;
  }
  EXPECT_EQ(cookie(get("/", "Cookie: a=id=1; ids=2"), "id", buffer), "");
}

TEST_F(Lookup, QuerySpellingsGiveOneValue) {
  for (const char* target : {"/?id=k+1", "/?a&id=k%201&b=2", "/?%69d=%6b+1#x", "/?ID=k+1",
                             "/?ID=decoy&id=k+1&id=later", "http://a?xid=1&&id=k+1"}) {
    EXPECT_EQ(query_parameter(get(target), "id", buffer), "k 1") << target;
  }
  for (const char* target : {"/id=1", "/#?id=1", "/?a=1%26id=1", "/?id"}) {
    EXPECT_EQ(query_parameter(get(target), "id", buffer), "") << target;
  }
}

TEST_F(Lookup, ClientIsTheRightmostUntrustedHop) {
  const base::PrefixSet trusted(std::vector{*base::parse_prefix("10.0.0.0/8")});
  const auto proxy = *base::parse_address("10.0.0.1");
  const auto stranger = *base::parse_address("203.0.113.9");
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
    EXPECT_EQ(base::to_string(forwarded_client(head, proxy, trusted)), client) << hops;
    EXPECT_EQ(forwarded_client(head, stranger, trusted), stranger);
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
