#include <gmock/gmock.h>

#include "http_call.hpp"
#include "rig.hpp"

namespace headgate::decide {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

std::string check(const std::string& fields = "", const std::string& start = "GET /check") {
  return start + " HTTP/1.1\r\nHost: headgate\r\n" + fields + "X-Forwarded-For: 192.0.2.1\r\n\r\n";
}

/// "PEER PORT HEAD", or the error.
std::string described(const std::string& text) {
  http::RequestHead head;
  EXPECT_EQ(http::scan_request(text, head), http::Scan::complete);
  std::string buffer;
  const HttpCall read = read_http_call(head, buffer);
  if (read.error_status != 0)
    return std::to_string(read.error_status) + " " + std::string(read.error);
  return base::to_string(read.call.peer) + " " + std::to_string(read.call.port) + " " + buffer;
}

TEST(HttpCall, ForwardingHeadersBecomeTheRequestLineAndTheRestStay) {
  EXPECT_EQ(
      described(check("x-forwarded-method: POST\r\nX-Key: k\r\nX-FORWARDED-HOST: a.example\r\n"
                      "X-Forwarded-Uri: /a?b\r\nX-Forwarded-Port: 8443\r\n")),
      "192.0.2.1 8443 POST /a?b HTTP/1.1\r\nHost: a.example\r\nX-Key: k\r\n\r\n");
}

TEST(HttpCall, EnvoyDescribesARequestByRepeatingIt) {
  EXPECT_EQ(
      described(check("X-Forwarded-Uri: /no\r\nX-Forwarded-Proto: https\r\n", "PUT /envoy//a?b")),
      "192.0.2.1 443 PUT //a?b HTTP/1.1\r\nHost: headgate\r\nX-Forwarded-Uri: /no\r\n"
      "X-Forwarded-Proto: https\r\n\r\n");
}

TEST(HttpCall, AWholeUrlDoesNotOverrideTheHost) {
  EXPECT_EQ(described(check("X-Forwarded-Host: a\r\nX-Forwarded-Uri: http://b?c\r\n")),
            "192.0.2.1 80 GET /?c HTTP/1.1\r\nHost: a\r\n\r\n");
  EXPECT_EQ(described(check("X-Forwarded-Uri: http://b\r\n")),
            "192.0.2.1 80 GET / HTTP/1.1\r\nHost: b\r\n\r\n");
}

TEST(HttpCall, TheLastHopIsThePeerInAnySpelling) {
  const auto peer = [](const std::string& hops) {
    const std::string text =
        described("GET /check HTTP/1.1\r\nX-Forwarded-For: " + hops + "\r\n\r\n");
    return text.substr(0, text.find(' '));
  };
  EXPECT_EQ(peer("junk, 192.0.2.9:4711"), "192.0.2.9");
  EXPECT_EQ(peer("192.0.2.1,[2001:db8::1]:443"), "2001:db8::1");
  EXPECT_EQ(peer("fe80::1%eth0"), "fe80::1");
  for (const char* hops : {"", "192.0.2.1,", "192.0.2.1, unknown", "["})
    EXPECT_EQ(peer(hops), "400");
}

TEST(HttpCall, AnAmbiguousCallSaysWhatIsWrong) {
  EXPECT_THAT(described(check("X-Forwarded-Uri: /a\r\nX-Forwarded-Uri: /b\r\n")),
              HasSubstr("twice"));
  EXPECT_THAT(described(check("X-Forwarded-Uri: b\r\n")), StartsWith("400 X-Forwarded-Uri"));
  EXPECT_THAT(described(check("X-Forwarded-Uri: /a b\r\n")), StartsWith("400 X-Forwarded-Uri"));
  EXPECT_THAT(described(check("X-Forwarded-Method: GET /a\r\n")),
              StartsWith("400 X-Forwarded-Method"));
  EXPECT_THAT(described(check("X-Forwarded-Port: 70000\r\n")), StartsWith("400 X-Forwarded-Port"));
  EXPECT_THAT(described(check("", "GET /")), StartsWith("404"));
}

TEST(HttpSession, EarlierHopsCountOnlyBehindATrustedProxy) {
  for (const bool is_trusted : {false, true}) {
    Rig rig(std::string(is_trusted ? "trusted_proxies: [192.0.2.1]\n" : "") +
            "rules: [{name: r, limit: 1/h}]");
    Session& session = rig.open(Protocol::http);
    rig.say(session, check("X-Forwarded-For: 198.51.100.1\r\n"));
    EXPECT_THAT(rig.say(session, check("X-Forwarded-For: 198.51.100.2\r\n")),
                StartsWith(is_trusted ? "HTTP/1.1 200" : "HTTP/1.1 429"));
  }
}

TEST(HttpSession, TheCallerMayNameAPlan) {
  Rig rig(R"(plans: {from: "header:X-Plan", limits: {free: 1/h, paid: 9/h}, default: free}
rules: [{name: r, key: "header:X-Key", limit: plan}])");
  Session& session = rig.open(Protocol::http);
  const std::string call = check("X-Key: k\r\nX-Plan: paid\r\n");
  EXPECT_THAT(rig.say(session, call), StartsWith("HTTP/1.1 200"));
  EXPECT_THAT(rig.say(session, call), StartsWith("HTTP/1.1 200"));
}

TEST(HttpSession, NoRefusalLooksLikeAnAdmission) {
  Rig rig("response: {status: 200}\ndeny: [192.0.2.1]");
  Session& session = rig.open(Protocol::http);
  EXPECT_THAT(rig.say(session, check("", "GET /check?refuse=200")),
              StartsWith("HTTP/1.1 429 Too Many Requests\r\nHeadgate-Status: 200\r\n"));
  EXPECT_THAT(rig.say(session, check("", "GET /check?refuse=403")),
              StartsWith("HTTP/1.1 403 Forbidden\r\nHeadgate-Status: 200\r\n"));
}

TEST(HttpSession, TheBodyFollowsTheCallsOwnMethod) {
  Rig rig("deny: [192.0.2.1]");
  Session& session = rig.open(Protocol::http);
  EXPECT_THAT(rig.say(session, check("X-Forwarded-Method: HEAD\r\n")), testing::EndsWith("}"));
  EXPECT_THAT(rig.say(session, check("", "HEAD /check")), testing::EndsWith("\r\n\r\n"));
}

TEST(HttpSession, ADelayedCallKeepsLaterOnesInOrder) {
  Rig rig("rules: [{name: r, limit: 1/s, algorithm: leaky_bucket, queue: 2}]");
  Session& session = rig.open(Protocol::http);
  const std::string ok = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";
  EXPECT_EQ(rig.say(session, check() + check() + check("", "GET /other")), ok);
  rig.pass(999ms);
  EXPECT_EQ(session.output(), "");
  rig.pass(1ms);
  EXPECT_THAT(std::string(session.output()), StartsWith(ok + "HTTP/1.1 404"));
}

TEST(HttpSession, AnAbandonedCallLeavesNothingHeld) {
  Rig rig("rules: [{name: r, limit: 1/s, algorithm: leaky_bucket, queue: 2}]");
  Session& session = rig.open(Protocol::http);
  rig.say(session, check() + check());
  EXPECT_EQ(rig.broker.counters().waiting.get(), 1);
  rig.close(session);
  EXPECT_EQ(rig.broker.counters().waiting.get(), 0);
  EXPECT_EQ(rig.count(Event::abandoned), 1);
}

TEST(HttpSession, RulesThatNeedTheResponseRefuseNobody) {
  Rig rig(R"(rules: [{name: a, count: in_flight, limit: 1},
                     {name: b, charge_on_status: [401], reserve: true, limit: 1/h}])");
  Session& session = rig.open(Protocol::http);
  EXPECT_THAT(rig.say(session, check() + check() + check()), Not(HasSubstr("429")));
}

TEST(HttpSession, UnreadableCallsAreRefusedInTheAskedFormAndClosed) {
  const std::string start = "GET /check?refuse=403 HTTP/1.1\r\n";
  for (const auto& [text, status] : {std::pair{start + "X: " + std::string(40'000, 'x'), "431"},
                                     {start + " folded\r\n\r\n", "400"}}) {
    Rig rig("");
    Session& session = rig.open(Protocol::http);
    EXPECT_THAT(rig.say(session, text),
                StartsWith(std::string("HTTP/1.1 403 Forbidden\r\nHeadgate-Status: ") + status));
    EXPECT_TRUE(session.is_finished());
  }
}

TEST(HttpSession, ABrokenMethodIsABadRequestWhateverFollows) {
  Rig rig("");
  EXPECT_THAT(rig.say(rig.open(Protocol::http), "G\x1fT /check?refuse=403 HTTP/1.1\r\n\r\n"),
              StartsWith("HTTP/1.1 400 "));
}

TEST(HttpSession, AnAnnouncedBodySwallowsNoLaterCall) {
  Rig rig("");
  Session& session = rig.open(Protocol::http);
  EXPECT_THAT(rig.say(session, check("Content-Length: 9\r\n")), HasSubstr("Connection: close"));
  EXPECT_TRUE(session.is_finished());
}

TEST(HttpSession, DrippingBytesBuysNoTime) {
  Rig rig("");
  Session& session = rig.open(Protocol::http);
  for (const char byte : std::string("GET /")) {
    EXPECT_FALSE(session.times_out(rig.now.mono));
    rig.say(session, {&byte, 1});
    rig.pass(1s);
  }
  EXPECT_TRUE(session.times_out(rig.now.mono));
  EXPECT_EQ(rig.count(Event::too_slow), 1);
}

}  // namespace
}  // namespace headgate::decide
