#include "headgate/http/response.hpp"

#include <gtest/gtest.h>

#include <string>

#include "http/guarded.hpp"
#include "http/invariants.hpp"
#include "http/streams.hpp"

namespace headgate::http {
namespace {

TEST(Response, BodyFollowsStatusMethodAndFields) {
  const struct {
    std::string lines;
    uint16_t status;
    Body body;
    bool answers_head = false;
  } cases[] = {
      {"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n", 200, Body::of_length(2)},
      {"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n", 200, Body(), true},
      {"HTTP/1.1 200 OK\r\ncontent-length:2\r\nContent-Length: 2 \r\n", 200, Body::of_length(2)},
      {"HTTP/1.1 100 Continue\r\n", 100, Body()},
      {"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n", 101, Body()},
      {"HTTP/1.1 204 No Content\r\nContent-Length: 9\r\n", 204, Body()},
      {"HTTP/1.1 304 Not Modified\r\nTransfer-Encoding: chunked\r\n", 304, Body()},
      {"HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip, Chunked\r\nContent-Length: 2\r\n", 200,
       Body::chunked()},
      {"HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip\r\nContent-Length: 2\r\n", 200,
       Body::until_close()},
      {"\r\nHTTP/1.0 401\nServer: x\n", 401, Body::until_close()},
  };
  for (const auto& c : cases) {
    const std::string text = c.lines + "\r\nok";
    SCOPED_TRACE(text);
    ResponseHead head;
    ASSERT_EQ(scan_response(text, c.answers_head, head), Scan::complete);
    EXPECT_EQ(checks::meaning(head),
              std::tuple(c.lines.size() + 2, c.lines.size(), c.status, c.body));
    EXPECT_EQ(checks::check_response(text, c.answers_head, 1), "");
  }
}

TEST(Response, WithoutAStatusOrAClearLengthIsMalformed) {
  for (const std::string_view text :
       {"<html>", "HTTP/1.1\r\n\r\n", "HTTP/1.1 20 OK\r\n\r\n", "HTTP/1.1 2000\r\n\r\n",
        "HTTP/1.1 099 X\r\n\r\n", "HTTP/2 200\r\n\r\n",
        "HTTP/1.1 200 OK\r\nContent-Length: two\r\n\r\n",
        "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n"}) {
    ResponseHead head;
    EXPECT_EQ(scan_response(text, false, head), Scan::malformed) << text;
    EXPECT_EQ(checks::check_response(text, false, 1), "") << text;
  }
}

TEST(Response, HasFieldMatchesWholeNamesWithinTheHead) {
  const std::string_view text = "HTTP/1.1 200 OK\r\nX-RateLimit-Limit: 1\nA: B: c\r\n\r\nD: e\r\n";
  EXPECT_TRUE(has_field(text, "x-ratelimit-LIMIT"));
  for (const char* name : {"RateLimit-Limit", "X-RateLimit", "B", "D"}) {
    EXPECT_FALSE(has_field(text, name)) << name;
  }
}

TEST(Response, FormsAgreeOnEveryByteInEveryPlaceAndAtEveryLength) {
  test::Guarded memory;
  const std::string good = "HTTP/1.1 200 OK\r\nContent-Length: 10\r\nA: b\r\n\r\n";
  for (size_t at = 0; at < good.size(); ++at) {
    ASSERT_EQ(checks::check_response(memory.at_end(good.substr(0, at)), false, 1), "") << at;
    for (int byte = 0; byte < 256; ++byte) {
      const auto text = std::string(good).replace(at, 1, 1, static_cast<char>(byte));
      ASSERT_EQ(checks::check_response(text, false, text.size()), "") << base::printable(text);
    }
  }
}

TEST(Response, FormsAndCutsAgreeAndStayWithinGeneratedInput) {
  test::Guarded memory;
  for (uint32_t seed = 0; seed < 4000; ++seed) {
    test::Streams streams(seed);
    std::string text = streams.response();
    if (seed % 2 == 1) text = streams.slightly_off(text);
    if (seed % 5 == 0) text.resize(streams.below(text.size()));
    const auto placed = seed % 7 == 0 ? memory.at_start(text) : memory.at_end(text);
    ASSERT_EQ(checks::check_response(placed, seed % 11 == 0, 1 + streams.below(9)), "")
        << base::printable(text);
  }
}

}  // namespace
}  // namespace headgate::http
