#include "headgate/http/body.hpp"

#include <gtest/gtest.h>

#include <string>

#include "http/invariants.hpp"

namespace headgate::http {
namespace {

static_assert(sizeof(Body) == 8);

TEST(Body, OfALengthEndsWithItsLastByte) {
  Body body = Body::of_length(10);
  body.skip_data(9);
  EXPECT_EQ(body.data_left(), 1);
  body.skip_data(1);
  EXPECT_TRUE(body.done());
  EXPECT_TRUE(Body::of_length(0).done());
  EXPECT_FALSE(checks::read_body(Body::until_close(), "0\r\n\r\n").done);
}

TEST(Body, ChunksEndAtTheSameByteHoweverTheyAreCut) {
  for (const std::string text :
       {"0\r\n\r\n", "5\r\n0\r\n\r\n\r\nA;x=\"y\"\r\n0123456789\r\n0;z\r\n\r\n", "1\na\n0\n\n",
        "00000000000000000001 \r\na\r\n0\r\nSum: 1\r\nOther: 2\n\r\n"}) {
    for (size_t step = 1; step <= text.size(); ++step) {
      EXPECT_EQ(checks::read_body(Body::chunked(), text + "GET /", step),
                (checks::BodyRead{.size = text.size(), .done = true}))
          << base::printable(text) << " in pieces of " << step;
    }
  }
}

TEST(Body, BadChunkFramingIsMalformed) {
  for (const std::string_view text : {"\r\n", " 1\r\n", "-1\r\n", "0x1\r\n", "1\rx", "1;a\rb",
                                      "1\r\nab", "1\r\na\r\r", "0\r\n\rx", "0\r\nA: b\rc"}) {
    EXPECT_TRUE(checks::read_body(Body::chunked(), text).malformed) << base::printable(text);
  }
}

TEST(Body, ChunkSizeSaturatesAndIsNoDataUntilItsLineEnds) {
  Body body = Body::chunked();
  EXPECT_EQ(body.read_framing("10000000000000005"), 17);
  EXPECT_EQ(body.data_left(), 0);
  EXPECT_EQ(body.read_framing("\r\ndata"), 2);
  EXPECT_EQ(body.data_left(), Body::max_run_bytes);
  EXPECT_TRUE(body.is_chunked());
}

}  // namespace
}  // namespace headgate::http
