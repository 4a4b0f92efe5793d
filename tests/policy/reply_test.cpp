#include <set>

#include "gate.hpp"

namespace headgate::policy {
namespace {

class ReplyText : public Gate {
 protected:
  /// The answer to a second request under one in 30 s.
  std::string refusal(const std::string& response, const Ask& ask = {}) {
    load("response: " + response + "\nrules: [{name: api, limit: 2/min, burst: 1}]");
    EXPECT_TRUE(passes());
    return text_of(decide(ask).reply);
  }
};

TEST_F(ReplyText, DefaultIsTheDocumentedOne) {
  EXPECT_EQ(
      refusal("{}"),
      "HTTP/1.1 429 Too Many Requests\r\nContent-Type: application/json\r\nRetry-After: 30\r\n"
      "RateLimit-Limit: 2\r\nRateLimit-Remaining: 0\r\nRateLimit-Reset: 30\r\n"
      "X-RateLimit-Limit: 2\r\nX-RateLimit-Remaining: 0\r\nX-RateLimit-Reset: 30\r\n"
      "Content-Length: 90\r\nDate: Tue, 14 Nov 2023 22:13:20 GMT\r\nConnection: close\r\n\r\n"
      R"({"error":"rate_limit_exceeded","message":"Too many requests. Please retry in 30 seconds."})");
}

TEST_F(ReplyText, HeadGetsTheSameHeadersAndNoBody) {
  const std::string full = refusal("{}");
  EXPECT_EQ(refusal("{}", {.method = "HEAD"}), full.substr(0, full.find("\r\n\r\n") + 4));
}

TEST_F(ReplyText, FollowsItsSettings) {
  const Ask browser{"/", "Origin: https://app.example"};
  const struct {
    std::string response;
    Ask ask;
    std::string present, absent;
  } cases[] = {
      {"{headers: draft-10}",
       {},
       "RateLimit-Policy: \"api\";q=2;w=60\r\nRateLimit: \"api\";r=0;t=30\r\n",
       "-Limit"},
      {"{headers: draft-12}",
       {},
       "RateLimit-Policy: \"api\";q=2;w=60\r\nRateLimit: \"api\";a=0;w=30\r\n",
       "-Limit"},
      {"{headers: ratelimit}", {}, "\nRateLimit-Reset: 30\r\n", "X-Rate"},
      {"{headers: []}", {}, "Retry-After: 30\r\n", "RateLimit"},
      {"{status: 503}", {}, "HTTP/1.1 503 Service Unavailable\r\n", "429"},
      {"{content_type: text/plain, body: '{retry_after}s, {retry_after}'}",
       {},
       "Content-Length: 7\r\n",
       "json"},
      {"{body: 'in {retry_after}'}", {}, "\r\n\r\nin 30", "{"},
      {"{cors: 'https://app.example'}", browser,
       "Access-Control-Allow-Origin: https://app.example\r\nAccess-Control-Allow-Credentials: "
       "true\r\nVary: Origin\r\nAccess-Control-Expose-Headers: Retry-After, RateLimit-Limit,",
       "*"},
      {"{cors: '*'}", browser, "Access-Control-Allow-Origin: *\r\n", "Credentials"},
      {"{cors: 'https://app.example'}",
       {"/", "Origin: https://app.example.test"},
       "429",
       "Access-"},
  };
  for (const auto& c : cases) {
    const std::string text = refusal(c.response, c.ask);
    EXPECT_TRUE(has(text, c.present));
    EXPECT_FALSE(has(text, c.absent)) << text;
  }
}

TEST_F(ReplyText, JitterAddsToRetryAfterButNotToReset) {
  refusal("{jitter: 3s}");
  std::set<std::pair<uint32_t, uint32_t>> seen;
  for (int sent = 0; sent < 200; ++sent) {
    const Reply reply = decide().reply;
    seen.emplace(reply.retry_after, reply.reset);
  }
  EXPECT_EQ(seen, (decltype(seen){{30, 30}, {31, 30}, {32, 30}, {33, 30}}));
}

TEST_F(ReplyText, StaysEqualThroughAFloodWithinOneSecond) {
  refusal("{}");
  const Reply first = decide().reply;
  pass(900ms);
  EXPECT_TRUE(decide().reply == first);
  pass(100ms);
  EXPECT_EQ(decide().reply.date, first.date + 1);
}

TEST_F(ReplyText, EnginesOwnRefusalsHaveNoQuota) {
  load("rules: [{name: r, limit: 1/s}]");
  const std::string bad =
      text_of({.date = 951'782'405, .kind = Reply::Kind::bad_request, .keep_alive = true});
  EXPECT_TRUE(bad.starts_with("HTTP/1.1 400 Bad Request\r\n"));
  EXPECT_TRUE(has(bad, "Date: Tue, 29 Feb 2000 00:00:05 GMT\r\n\r\n{"));
  EXPECT_FALSE(has(bad, "Retry-After"));
  EXPECT_TRUE(text_of({.kind = Reply::Kind::head_too_large}).starts_with("HTTP/1.1 431 "));
}

TEST_F(ReplyText, AllowedResponsesCountDownTheRuleNearestExhaustion) {
  load(
      "response: {on_allowed: true, headers: ratelimit}\nrules: [{name: wide, limit: 100/s}, "
      "{name: tight, limit: 5/5min}]");
  for (int used = 1; used <= 5; ++used) {
    EXPECT_EQ(quota_lines(decide().reply),
              "RateLimit-Limit: 5\r\nRateLimit-Remaining: " + std::to_string(5 - used) +
                  "\r\nRateLimit-Reset: " + std::to_string(60 * used) + "\r\n");
  }
}

TEST_F(ReplyText, BackendsOwnQuotaHeadersAreNotDoubled) {
  load(
      "response: {on_allowed: true, headers: ratelimit}\nrules: [{name: r, limit: 5/5s, match: "
      "{path: /}}]");
  EXPECT_EQ(quota_lines(decide().reply,
                        "HTTP/1.1 200 OK\r\nratelimit-limit: 9\r\nRATELIMIT-RESET: 9\r\n\r\n"),
            "RateLimit-Remaining: 4\r\n");
  EXPECT_EQ(decide({"/unlimited"}).reply.quota, Reply::no_quota);
}

TEST_F(ReplyText, QuotaKeepsTheValuesOfItsDecisionAcrossAReload) {
  load("response: {on_allowed: true}\nrules: [{name: r, limit: 5/h}]");
  const Reply reply = decide().reply;
  reload("response: {on_allowed: true}\nrules: [{name: other, limit: 7/h}]");
  EXPECT_TRUE(has(quota_lines(reply), "RateLimit-Limit: 5\r\nRateLimit-Remaining: 4\r\n"));
}

}  // namespace
}  // namespace headgate::policy
