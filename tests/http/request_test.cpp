#include "headgate/http/request.hpp"

#include <gtest/gtest.h>

#include <string>

#include "http/guarded.hpp"
#include "http/invariants.hpp"
#include "http/streams.hpp"

namespace headgate::http {
namespace {

using namespace std::string_view_literals;

std::string post_with(std::string_view lines) {
  return "POST /upload HTTP/1.1\r\nHost: a.example\r\n" + std::string(lines) + "\r\n";
}

Scan scan_checked(std::string_view text, RequestHead& head) {
  EXPECT_EQ(checks::check_request(text, 1), "") << base::printable(text);
  return scan_request(text, head);
}

TEST(Request, IsReadInPlaceUpToItsEmptyLine) {
  const auto text = "GET /a/b?c=d HTTP/1.1\r\nHost: a.example:8080\r\n\r\nGET /next"sv;
  RequestHead head;
  ASSERT_EQ(scan_checked(text, head), Scan::complete);
  EXPECT_EQ(head.method, "GET");
  EXPECT_EQ(head.target, "/a/b?c=d");
  EXPECT_EQ(head.path, "/a/b");
  EXPECT_EQ(head.path.data(), text.data() + 4);
  EXPECT_EQ(head.host, "a.example");
  EXPECT_EQ(text.substr(head.size), "GET /next");
  EXPECT_TRUE(head.body.done() && head.keeps_alive && head.path_is_normal && head.host_is_lower);
}

TEST(Request, UnusualButClearHeadsAreCompleteOnlyAtTheirLastByte) {
  for (const std::string_view text : {
           "GET / HTTP/1.1\nHost: a\n\n",
           "\r\n\n\rGET / HTTP/1.0\r\n\r\n",
           "GET /\r\n",
           "GET / \n",
           "GET   /   HTTP/1.1  \r\nHost:a\r\r\n\r\n",
           "GET / HTTP/1.234\r\n\r\n",
           "GET / HTTP/1.1\r\nno-colon\r\nunder_score: 1\r\n\xc3\xa9: \x01\x7f\r\n\r\n",
           "GET /%zz/../.. HTTP/1.1\r\nContent-Length:\t0\t\r\n\r\n",
           "OPTIONS * HTTP/1.1\r\nHost: a\r\n\r\n",
           "CONNECT a.example:443 HTTP/1.1\r\n\r\n",
           "purge2 / HTTP/1.1\r\n\r\n",
       }) {
    RequestHead head;
    EXPECT_EQ(scan_checked(text, head), Scan::complete) << base::printable(text);
    EXPECT_EQ(head.size, text.size());
    for (size_t size = 0; size < text.size(); ++size) {
      EXPECT_EQ(scan_request(text.substr(0, size), head), Scan::incomplete) << size;
    }
  }
}

TEST(Request, BadFirstLineIsMalformedWithoutWaitingForFields) {
  for (const std::string_view text :
       {"\x16\x03\x01", " GET /", "GET\r\n", "GET \r\n", "GET\t/", "POST /\r\n", "GET /a b",
        "GET /\x01", "GET /\x7f", "GET / HTTP/0.9", "GET / HTTP/1.x", "GET / http/1.1",
        "GET / HTTP/1.1\r\r", "GET / HTTP/2.0\r\n", "GET login\r\n", "GET *\r\n"}) {
    RequestHead head;
    EXPECT_EQ(scan_checked(text, head), Scan::malformed) << base::printable(text);
  }
}

TEST(Request, FieldsThatBackendsCouldReadDifferentlyAreMalformed) {
  for (const std::string_view lines : {
           "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n"sv,
           "Transfer-Encoding: chunked\r\nContent-Length: 0\r\n"sv,
           "Content-Length: 1\r\ncontent-length: 1\r\n"sv,
           "Content-Length: 1, 1\r\n"sv,
           "Content-Length: +1\r\n"sv,
           "Content-Length:\r\n"sv,
           "Content-Length\r\n"sv,
           "Content-Length : 1\r\n"sv,
           "Content-Length: 9223372036854775808\r\n"sv,
           "Content-Length: 18446744073709551617\r\n"sv,
           "Transfer-Encoding: gzip, chunked\r\n"sv,
           "Transfer-Encoding: identity\r\n"sv,
           "Transfer-Encoding\t: chunked\r\n"sv,
           "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n"sv,
           "Host: b.example\r\n"sv,
           "A: b\r\n folded\r\n"sv,
           "A: b\rContent-Length: 1\r\n"sv,
           "A: \0\r\n"sv,
           ": b\r\n"sv,
           "\r\r\n"sv,
       }) {
    RequestHead head;
    EXPECT_EQ(scan_checked(post_with(lines), head), Scan::malformed) << base::printable(lines);
  }
  RequestHead head;
  EXPECT_EQ(scan_checked("POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n", head),
            Scan::malformed);
}

TEST(Request, BodyFollowsItsFraming) {
  const std::pair<std::string_view, Body> cases[] = {
      {"", Body()},
      {"Content_Length: 5\r\nContent-Lengths: 5\r\n", Body()},
      {"CONTENT-LENGTH:  000000000000000000000012 \r\n", Body::of_length(12)},
      {"Content-Length: 9223372036854775807\r\n", Body::of_length(Body::max_run_bytes)},
      {"transfer-encoding: CHUNKED\r\n", Body::chunked()},
  };
  for (const auto& [lines, body] : cases) {
    RequestHead head;
    ASSERT_EQ(scan_checked(post_with(lines), head), Scan::complete) << lines;
    EXPECT_EQ(head.body, body) << lines;
  }
}

TEST(Request, FlagsDescribeOnlyTheLastHeadScanned) {
  const std::pair<std::string, std::string_view> cases[] = {
      {"HEAD /index.html HTTP/1.1\r\nHost: a\r\n\r\n", "head keep"},
      {"CONNECT a:1 HTTP/1.1\r\n\r\n", "connect keep"},
      {post_with("Upgrade: websocket\r\nExpect: 100-Continue\r\n"), "upgrade continue keep"},
      {post_with("Upgrade-Insecure-Requests: 1\r\nConnection: keep-alive\r\n"), "keep"},
      {post_with("Connection: TE, Close\r\n"), ""},
      {"POST / HTTP/1.0\r\nExpect: 100-continue\r\nConnection: keep-alive\r\n\r\n", ""},
  };
  RequestHead head;
  for (const auto& [text, flags] : cases) {
    ASSERT_EQ(scan_checked(text, head), Scan::complete) << text;
    const std::string found =
        std::string(head.is_head ? "head " : "") + (head.is_connect ? "connect " : "") +
        (head.wants_upgrade ? "upgrade " : "") + (head.expects_continue ? "continue " : "") +
        (head.keeps_alive ? "keep" : "");
    EXPECT_EQ(found, flags) << text;
  }
}

TEST(Request, Http2PrefaceIsRecognised) {
  RequestHead head;
  EXPECT_EQ(scan_checked("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", head), Scan::http2);
  EXPECT_EQ(scan_checked("PRI * HTTP/2.", head), Scan::incomplete);
}

TEST(Request, OnlyAPlausibleMethodMayStartOneMidstream) {
  for (const char* text : {"GET /", "\r\nPOST ", "M-SEARCH *", "PU", "\r\n"}) {
    EXPECT_TRUE(may_start_request(text)) << text;
  }
  for (const char* text : {"some text", "{\"A\": 1}", " GET /", "GET\r\n", "Host: a"}) {
    EXPECT_FALSE(may_start_request(text)) << text;
  }
  EXPECT_FALSE(may_start_request(std::string(100, 'A')));
}

TEST(Request, FormsAndCutsAgreeAndStayWithinGeneratedInput) {
  test::Guarded memory;
  for (uint32_t seed = 0; seed < 4000; ++seed) {
    test::Streams streams(seed);
    std::string text = streams.request();
    if (seed % 2 == 1) text = streams.slightly_off(text);
    if (seed % 5 == 0) text.resize(streams.below(text.size()));
    const auto placed = seed % 7 == 0 ? memory.at_start(text) : memory.at_end(text);
    ASSERT_EQ(checks::check_request(placed, 1 + streams.below(9)), "") << base::printable(text);
  }
}

TEST(Request, FormsAgreeOnEveryByteInEveryPlace) {
  const std::string good =
      "GET /a/b?c HTTP/1.1\r\nHost: a.b:1\r\nContent-Length: 10\r\nA: b\r\n\r\n";
  for (size_t at = 0; at < good.size(); ++at) {
    for (int byte = 0; byte < 256; ++byte) {
      const auto text = std::string(good).replace(at, 1, 1, static_cast<char>(byte));
      ASSERT_EQ(checks::check_request(text, text.size()), "") << base::printable(text);
    }
  }
}

TEST(Request, FormsAgreeAtEveryAlignmentOfEveryPart) {
  test::Guarded memory;
  for (const std::string_view layout :
       {"GET /@ HTTP/1.1\r\n\r\n", "GET /@//?%\x7f HTTP/1.1\r\n\r\n", "GET /@/. HTTP/1.1\r\n\r\n",
        "PUT /?@ HTTP/1.0\r\nHost: a\r\n\r\n", "GET / HTTP/1.1\r\nHost: @\r\n\r\n",
        "GET / HTTP/1.1\r\nA: @\r\nHost: a\n\r\n", "GET / HTTP/1.1\r\nA: @\rb\r\n\r\n",
        "GET / HTTP/1.1\r\nA: @\r\nb\n\r\n", "GET / HTTP/1.1\r\nA: @\r\n"}) {
    for (size_t size = 0; size < 140; ++size) {
      const auto text = std::string(layout).replace(layout.find('@'), 1, size, 'x');
      ASSERT_EQ(checks::check_request(memory.at_end(text), 7), "") << base::printable(text);
      ASSERT_EQ(checks::check_request(memory.at_start(text), 7), "") << base::printable(text);
    }
  }
}

}  // namespace
}  // namespace headgate::http
