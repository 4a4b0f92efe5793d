// Requests that backends read in more than one way.

#include <string>
#include <vector>

#include "gate.hpp"
#include "policy/key_reader.hpp"
#include "policy/request_matcher.hpp"

namespace headgate::policy {
namespace {

/// The matcher and the key reader of one rule, without any counting.
class Readings : public testing::Test {
 protected:
  void use(const std::string& rule, const std::string& settings = "") {
    reader_.reset();
    config_ = small_config(settings + "\nrules: [{name: r, limit: 1/h, " + rule + "}]");
    index_ = std::make_unique<RuleIndex>(config_, base::Hasher(1));
    key = std::make_unique<KeyReader>(*index_, config_.rules[0]);
    index_->finish();
    reader_ = std::make_unique<RequestMatcher>(*index_);
  }

  /// `line` is "METHOD TARGET" or a target, and then any fields.
  const Subject& read(const std::string& line, const std::string& peer = "192.0.2.1") {
    const size_t start = line.starts_with('/') ? 0 : line.find(' ') + 1;
    const size_t end = std::min(line.find(' ', start), line.size());
    scanned_ = std::make_unique<Scanned>(Ask{line.substr(start, end - start),
                                             line.substr(std::min(end + 1, line.size())), peer,
                                             start == 0 ? "GET" : line.substr(0, start - 1)});
    return reader_->read(scanned_->request);
  }

  using Lines = std::vector<std::string>;
  void expect(const std::string& rule, const Lines& matched, const Lines& unmatched) {
    use(rule);
    for (const std::string& line : matched)
      EXPECT_EQ(reader_->match(read(line)).size(), 1) << rule << " must match " << line;
    for (const std::string& line : unmatched)
      EXPECT_EQ(reader_->match(read(line)).size(), 0) << rule << " must not match " << line;
  }

  /// The keys that are charged, with commas between their parts. "-" is a missing one.
  Lines keys(const std::string& line, const std::string& peer = "192.0.2.1") {
    const Subject& subject = read(line, peer);
    Lines found;
    key->read(subject, [&](const RequestKey& each) {
      const TypedKey typed = key->copy(subject, each.variant);
      std::string text;
      for (const TypedKey::Part& part : typed.parts) text += (text.empty() ? "" : ",") + part.text;
      found.push_back(each.status == RequestKey::Status::present ? text : "-");
      if (each.status != RequestKey::Status::present) return;
      const TypedKey parsed = key->parse(text).value();
      EXPECT_EQ(key->hash(parsed), each.hash) << line;
      EXPECT_EQ(key->name(parsed, {}), key->name(subject, each.variant, {})) << line;
      std::array<char, 200> out{};
      EXPECT_EQ(key->spell(subject, each.variant, out), key->describe(parsed)) << line;
    });
    return found;
  }

  std::unique_ptr<KeyReader> key;

 private:
  config::Config config_;
  std::unique_ptr<RuleIndex> index_;
  std::unique_ptr<RequestMatcher> reader_;
  std::unique_ptr<Scanned> scanned_;
};

TEST_F(Readings, ARouteCoversWhatFrameworksSendToItsHandler) {
  for (const std::string match :
       {"{route: post /Login}", "{route: [GET /x, POST /login/], host: '*.example'}",
        "{also: {route: POST /login}}", "{route: POST /log*n}"}) {
    expect(
        "match: " + match,
        {"POST /login", "POST /LOGIN", "POST /login/", "POST /login//", "POST /login.json",
         "POST /login;jsessionid=1", "POST /;a/login.JSON;b/?c", "POST /\\login", "POST /login%5c",
         "POST /%4cogin", "POST /x/..;/login", "POST /x\\..\\login", "POST /x/..%2Flogin",
         "POST /login;a=%2F..%2Fb", "post /login", "PUT /login X-HTTP-Method-Override: post",
         "/login?_method=POST", "POST /login X-HTTP-Method-Override: PUT"},
        {"/login", "POST /logins", "POST /login/x", "POST /x/login", "POST /login.json/x",
         "POST /%256cogin", "PUT /login X-HTTP-Method-Override: GET"});
  }
  expect("match: {route: GET /report}", {"/report", "HEAD /report"}, {"POST /report"});
  expect("match: {route: HEAD /report}", {"HEAD /report"}, {"/report"});
  expect("match: {route: /}", {"/", "PUT /;a", "//"}, {"/.env", "/a"});
  expect("match: {route: /a.php}", {"/A.php", "/a.php.json"}, {"/a"});
  expect("match: {route: /api/*}", {"/api", "/API/", "/api;v=1/x", "/api/..", "/api/x\\..\\..\\y"},
         {"/apis", "/"});
}

TEST_F(Readings, PathAndMethodStayLiteral) {
  expect("match: {method: GET, path: /a}", {"/a"},
         {"/A", "/a/", "/a.json", "/a;b", "HEAD /a", "PUT /a X-HTTP-Method-Override: GET"});
}

TEST_F(Readings, ARouteInAnExceptIsLiteral) {
  expect("except: {route: [GET /health, /ping]}",
         {"/Health", "/health/", "/health.json", "HEAD /health", "/ping;a"},
         {"/health", "PUT /ping"});
  expect("except: {route: GET /health}",
         {"HEAD /health", "PUT /health X-HTTP-Method-Override: GET"}, {"/health"});
}

TEST_F(Readings, DotSegmentsEarnNoExceptionFromARoute) {
  expect("match: {route: /*}, except: [{path: /public/*}, {path_regex: css$}, {method: PUT}]",
         {"/public/..;/admin", "/public/..\\admin", "/admin/../public/a", "/admin/../a.css"},
         {"/public/a", "/public/.well-known", "/a.css", "PUT /a/../b"});
}

TEST_F(Readings, AMatchNeedsEitherReadingAndAnExceptBoth) {
  for (const std::string paths : {"path: /search/*", "path_regex: ^/search/"}) {
    expect("match: {" + paths + "}",
           {"/search/..%2Fa", "/search/%2e%2e/a", "/a/..%2fsearch/b", "/search%2Fa"},
           {"/search/../a", "/a%2Fb"});
    expect("except: {" + paths + "}", {"/search/..%2Fa", "/a/..%2fsearch/b", "/search%2Fa"},
           {"/search/a%2Fb", "/search/a%2Ejson"});
  }
  expect("match: {path: /search/*}, except: {path: /health}", {"/search/..%2Fhealth"}, {"/health"});
  expect("except: [{path: /a/b}, {path: /a*b}]", {"/a%2Fc"}, {"/a%2Fb"});
}

TEST_F(Readings, AParameterOrCookieMatchesByAnyValueAndExceptsByAll) {
  expect("match: {query: {op: [create, 'a *']}}",
         {"/?op=create", "/?x&%6fp=cre%61te", "/?op=read&op=create", "/?OP=create", "/?op=a+b"},
         {"/", "/?op=Create", "/?op", "/?xop=create"});
  expect("except: {query: {op: read}}", {"/", "/?op=read&op=write", "/?OP=read"},
         {"/?op=read", "/?op=read&op=read"});
  expect("match: {cookie: {tier: free}}",
         {"/ Cookie: a=b; tier=\"free\"", "/ Cookie: tier=x; tier=free"},
         {"/", "/?tier=free", "/ Cookie: tier=paid"});
  expect("except: {cookie: {tier: paid}}", {"/", "/ Cookie: tier=paid; tier=free"},
         {"/ Cookie: tier=paid"});
}

TEST_F(Readings, AnEmptyValueMatchesAnAbsentOneAndAStarDoesNot) {
  expect("match: {header: {A: ''}}", {"/", "/ A:"}, {"/ A: 1"});
  expect("match: {query: {a: ''}, cookie: {b: ''}}", {"/", "/?a", "/?a= Cookie: b="},
         {"/?a=1", "/ Cookie: b=1"});
  expect("except: {query: {a: ''}}", {"/?a=1", "/?a=&a=1"}, {"/"});
  expect("match: {header: {A: '*'}, query: {b: '*'}}", {"/?b A:"}, {"/?b", "/ A: 1"});
}

TEST_F(Readings, EachRegexSearchesItsOwnPartOfTheRequest) {
  expect("match: {header_regex: {User-Agent: ['(?i)bot|crawler', ^$]}}",
         {"/ User-Agent: GoogleBot/2", "/ User-Agent: a\r\nUser-Agent: crawler", "/"},
         {"/bot User-Agent: curl", "/ User-Agent: curl\r\nReferer: bot"});
  expect("except: {header_regex: {A: [x, y]}}", {"/ A: xy\r\nA: z", "/"}, {"/ A: x\r\nA: y"});
  expect("match: {query_regex: {a: '^1 $'}, cookie_regex: {a: ^2$}, host_regex: '^a\\.'}",
         {"/?a=1+ Cookie: a=2"}, {"/?a=2 Cookie: a=1", "GET http://b.example/?a=1+ Cookie: a=2"});
  expect("match: {target_regex: '^/%61\\?b$'}", {"/%61?b", "GET http://h/%61?b"}, {"/a?b"});
  expect("match: {path_regex: a, also: [{path_regex: b}, {method: PUT}]}", {"PUT /ab"},
         {"PUT /a", "PUT /b", "/ab"});
}

TEST_F(Readings, AKeyThatIsSentTwiceGivesTheFirstAndTheLast) {
  use("key: 'query:k'");
  EXPECT_EQ(keys("/?k=junk&k=middle&k=k1"), (Lines{"junk", "k1"}));
  EXPECT_EQ(keys("/?k=a&k=%61"), Lines{"a"});
  EXPECT_EQ(keys("/?k=&k=a"), (Lines{"-", "a"}));
  EXPECT_EQ(keys("/?K=decoy&k&k=a&K=decoy"), Lines{"a"});
  EXPECT_EQ(keys("/?K=a&K=b"), (Lines{"a", "b"}));
  use("key: 'cookie:k'");
  EXPECT_EQ(keys("/ Cookie: K=decoy; k=a\r\nCookie: k=b"), (Lines{"a", "b"}));
  use("key: bearer");
  EXPECT_EQ(keys("/ Authorization: Bearer a\r\nAuthorization: Bearer b"), (Lines{"a", "b"}));
  use("key: ['header:A', 'query:k']");
  EXPECT_EQ(keys("/?k=1&k=2 A: a\r\nA: b"), (Lines{"a,1", "b,1", "a,2", "b,2"}));
}

TEST_F(Readings, AHeaderWithAnUnderscoreIsCountedInEitherSpelling) {
  use("key: 'header:api_key'");
  EXPECT_EQ(keys("/ api_key: a"), Lines{"a"});
  EXPECT_EQ(keys("/ Api-Key: a"), Lines{"a"});
  EXPECT_EQ(keys("/ api-key: a\r\napi_key: b\r\napi-key: c"), (Lines{"b", "a", "c"}));
  // A proxy that sets X-Tenant passes a client's X_Tenant on, which must not name a victim.
  use("key: 'header:X-Tenant'");
  EXPECT_EQ(keys("/ X_Tenant: victim\r\nX-Tenant: a"), Lines{"a"});
}

TEST_F(Readings, IgnoreCaseFoldsEveryPart) {
  use("key: [basic_user, 'query:email', 'header:A'], ignore_case: true");
  EXPECT_EQ(keys("/?email=A%40B.c&email=a@b.C Authorization: Basic QW5uOnB3\r\nA: X"),
            Lines{"ann,a@b.c,x"});
  EXPECT_EQ(key->hash(key->parse("ANN,a@B.c,X").value()),
            key->hash(key->parse("ann,a@b.c,x").value()));
}

TEST_F(Readings, ThePathOfARouteIsOneKeyInEverySpelling) {
  use("match: {route: /users/*}, key: path");
  for (const char* target : {"/users/ann", "/Users/ANN/", "/users/ann.x1", "/users;a/ann;b"})
    EXPECT_EQ(keys(target), Lines{"/users/ann"});
}

TEST_F(Readings, OnlyTheConfiguredHeaderOfATrustedPeerNamesTheClient) {
  const std::string line =
      "/ X-Forwarded-For: 192.0.2.7\r\nX-Real-IP: 192.0.2.8\r\nForwarded: for=192.0.2.9";
  for (const auto& [name, client] : {std::pair("X-Forwarded-For", "192.0.2.7"),
                                     {"X-Real-IP", "192.0.2.8"},
                                     {"Forwarded", "192.0.2.9"},
                                     {"CF-Connecting-IP", "10.0.0.1"}}) {
    use("key: ip", std::string("trusted_proxies: 10.0.0.0/8\nclient_header: ") + name);
    EXPECT_EQ(keys(line, "10.0.0.1"), Lines{client});
    EXPECT_EQ(keys(line, "203.0.113.1"), Lines{"203.0.113.1"});
  }
}

TEST_F(Readings, ATranslatedClientHasTheKeyOfItsIpv4Address) {
  expect("match: {client: 192.0.2.0/24}", {"/"}, {});
  EXPECT_EQ(keys("/", "64:ff9b::c000:207"), Lines{"192.0.2.7"});
  EXPECT_EQ(keys("/", "64:ff9b::c633:6401"), Lines{"198.51.100.1"});
}

}  // namespace
}  // namespace headgate::policy
