#include "headgate/http/pipeline_watch.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <string>
#include <vector>

namespace headgate::http {
namespace {

const std::string get = "GET / HTTP/1.1\r\nHost: a\r\n\r\n";

std::string post(const std::string& fields, const std::string& body) {
  return "POST / HTTP/1.1\r\nHost: a\r\n" + fields + "\r\n\r\n" + body;
}

/// How many bytes pass, when they come `step` at a time.
size_t passing(PipelineWatch& watch, std::string_view bytes, size_t step = 1400) {
  size_t at = 0;
  while (const size_t size = watch.read(bytes.substr(at, step - at % step))) at += size;
  return at;
}

size_t passing(std::string_view bytes, size_t step) {
  PipelineWatch watch;
  return passing(watch, bytes, step);
}

TEST(PipelineWatch, StopsARequestThatFollowsAnotherInAnyFramingThatAServerMayAccept) {
  const std::string zeros(60, '0');
  for (const std::string& first :
       {get,
        get + "\r\n\n\r\n",
        get + " \r\n",
        std::string("GET / HTTP/1.0\n\n"),
        std::string("GET / HTTP/01.1 \r\n\r\n"),
        std::string("GET / HTTP/1.1\r\n \r\n"),
        post("Content-Length: 3", "a\nb"),
        post("content-LENGTH:003 ", "{ }"),
        post("Content-Length: 0", ""),
        post("Content-Length: 3 (bytes)", "{ }"),
        std::string("POST /x RTSP/1.0\r\nContent-Length: 3\r\n\r\n{ }"),
        std::string("SOURCE /x ICE/1.0\r\n\r\n"),
        std::string("POST /x\r\nContent-Length: 3\r\n\r\n{ }"),
        std::string("PUT http://a/\r\n\r\n"),
        post("Content-Length : 3", "{ }"),
        post("Content-Length : 3", ""),
        post("Content-Length: +3", "{ }"),
        post("Content-Length: 3, 3", "{ }"),
        post("Content-Length:\r\n 3", "{ }"),
        post("Content-Length: " + zeros + "3", "{ }"),
        post("Content-Length: 9\r\nContent-Length: 3", "{ }"),
        post("X: y\r\n \r\nContent-Length: 3", "{ }"),
        post("Content-Length: 99\r\nX: GET / HTTP/1.1", ""),
        post("Transfer-Encoding: chunked", "3\r\n{ }\r\n0\r\n\r\n"),
        post("Content-Length: 99\r\nTransfer-Encoding: chunked", "00;x\r\nSum: 1\r\n\r\n")}) {
    for (const std::string line : {"GET /x HTTP/1.1\r\n", "m-search * HTTP/1.0\n",
                                   " PUT / HTTP/1.1\n", "GET /old\r\n", "PUT / RTSP/1.0\r\n"}) {
      for (const size_t step : {1, 2, 7, 1400}) {
        EXPECT_EQ(passing(first + line, step), first.size() + line.size() - 1) << first << line;
      }
    }
  }
}

TEST(PipelineWatch, PassesFilesThatQuoteRequests) {
  for (const std::string& entry :
       {"--batch\r\nContent-Type: application/http\r\n\r\n" + post("Content-Length: 2", "{}\r\n"),
        "WARC/1.1\r\nWARC-Type: request\r\nContent-Length: 27\r\n\r\n" + get + "\r\n\r\n",
        "\x01\x02 a capture's frame header" + get, "### Next\n" + get,
        "An example:\n\n" + post("Content-Length: <size>", "{}\n"),
        "An example:\n\n" + post("Content-Length: 12 (bytes)", "and then the rest of a page\n"),
        "### Upload\n" + post("Content-Length: 50000", ""),
        "\x01" + post("Transfer-Encoding: chunked",
                      "2\r\nhi\r\n0\r\n\r\n0.2.0\n\nGET /users now pages.\n"),
        std::string("GET /a/list/of/lines HTTP/1.1\n"),
        std::string("192.0.2.1 - - \"GET / HTTP/1.1\" 200 5\n\n"),
        get + "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"}) {
    std::string file;
    for (int i = 0; i < 50; ++i) file += entry;
    for (const size_t step : {1, 5, 1400}) EXPECT_EQ(passing(file, step), file.size()) << entry;
  }
}

TEST(PipelineWatch, FindsTheEndOfABodyHoweverManyAreQuotedBeforeIt) {
  for (const std::string& last :
       {post("Content-Length: 3", "{ }"), post("Content-Length: 3", "{ }\r\n"),
        post("Transfer-Encoding: chunked", "1\r\n{\r\n0\r\n\r\n")}) {
    std::string text;
    for (int quoted = 0; quoted < 12; ++quoted) {
      const std::string before = text + last;
      EXPECT_EQ(passing(before + get, 1400), before.size() + 15) << quoted << last;
      text += post("Content-Length: 50000", "\x01\n");
    }
  }
}

TEST(PipelineWatch, RandomBytesInChunksHoldNoBoundary) {
  std::mt19937 random(1);
  PipelineWatch watch;
  ASSERT_TRUE(watch.read_judged(post("Transfer-Encoding: chunked", "")));
  std::string chunk = "400\r\n" + std::string(0x400, '.') + "\r\n";
  for (int sent = 0; sent < 4000; ++sent) {
    std::generate_n(&chunk[5], 0x400, std::ref(random));
    ASSERT_EQ(watch.read(chunk), chunk.size());
    ASSERT_FALSE(watch.at_boundary());
  }
  EXPECT_EQ(watch.read("0\r\n\r\n" + get), 5);
}

TEST(PipelineWatch, PausesWhereARequestCouldBegin) {
  PipelineWatch watch;
  const std::string first = post("Content-Length: 3", "abc");
  EXPECT_EQ(watch.read(first + get), first.size());
  EXPECT_TRUE(watch.at_boundary());
  EXPECT_TRUE(watch.read_judged(get));
  EXPECT_TRUE(watch.read_judged(post("Content-Length: 27", "")));
  EXPECT_EQ(passing(watch, get + get), get.size() + 15);
}

TEST(PipelineWatch, JudgedHeadMayNotHideTheStartOfAnother) {
  for (const std::string disguise : {"X", "GET /free HTTP/1.1\r\nX: "}) {
    PipelineWatch watch;
    passing(watch, post("Content-Length: " + std::to_string(disguise.size()), ""));
    EXPECT_FALSE(watch.read_judged(disguise + get)) << disguise;
  }
}

TEST(PipelineWatch, PassesTwoRequestsAtMostWhateverTheirBodiesHold) {
  const std::vector<std::string> pieces{get,
                                        "GET / HTTP/1.1\r\n",
                                        "\r\n",
                                        "0\r\n",
                                        "Content-Length: 7\r\n",
                                        "Content-Length: 900\r\n",
                                        "Transfer-Encoding: chunked\r\n",
                                        "\x01",
                                        "PUT /x\r\n",
                                        std::string(1, '\0'),
                                        "Content-Length:\r\n",
                                        "HTTP/",
                                        "text ",
                                        " ",
                                        "X"};
  std::mt19937 random(1);
  for (int round = 0; round < 20'000; ++round) {
    std::string stream;
    std::vector<size_t> head_ends;
    for (int i = 0; i < 3; ++i) {
      std::string body;
      for (size_t n = random() % 3 * (random() % 12); n > 0; --n)
        body += pieces[random() % pieces.size()];
      const bool chunked = random() % 3 == 0;
      stream += post(
          chunked ? "Transfer-Encoding: chunked" : "Content-Length: " + std::to_string(body.size()),
          "");
      head_ends.push_back(stream.size());
      if (chunked) body.resize(0x200, '.');
      stream += chunked ? "200\r\n" + body + "\r\n0\r\n\r\n" : body;
    }
    const size_t joined = random() % head_ends[0];
    ASSERT_LT(joined + passing(stream.substr(joined), 1 + random() % 99), head_ends[2])
        << stream.substr(joined);
  }
}

}  // namespace
}  // namespace headgate::http
