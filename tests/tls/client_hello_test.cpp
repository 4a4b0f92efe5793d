#include "headgate/tls/client_hello.hpp"

#include <gtest/gtest.h>

#include <random>
#include <string>
#include <vector>

#include "http/guarded.hpp"
#include "tls/invariants.hpp"

namespace headgate::tls {
namespace {

std::string u16(size_t value) { return {static_cast<char>(value >> 8), static_cast<char>(value)}; }
std::string vector8(const std::string& body) { return static_cast<char>(body.size()) + body; }
std::string vector16(const std::string& body) { return u16(body.size()) + body; }

std::string codes(const std::vector<uint16_t>& values) {
  std::string text;
  for (const uint16_t value : values) text += u16(value);
  return text;
}

/// By default the worked example of FoxIO's JA4 specification, with GREASE added throughout.
struct Hello {
  uint16_t version = 0x0303;
  std::vector<uint16_t> ciphers{0x1a1a, 0x1301, 0x1302, 0x1303, 0xc02b, 0xc02f, 0xc02c, 0xc030,
                                0xcca9, 0xcca8, 0xc013, 0xc014, 0x009c, 0x009d, 0x002f, 0x0035};
  std::vector<uint16_t> extensions{0x2a2a, 0x001b, 0x0000, 0x0033, 0x0010, 0x4469,
                                   0x0017, 0x002d, 0x000d, 0x0005, 0x0023, 0x0012,
                                   0x002b, 0xff01, 0x000b, 0x000a, 0x0015};
  std::vector<uint16_t> algorithms{0x3a3a, 0x0403, 0x0804, 0x0401, 0x0503,
                                   0x0805, 0x0501, 0x0806, 0x0601};
  std::string name = "a.example";
  std::string protocol = "h2";

  [[nodiscard]] std::string extension_body(uint16_t type) const {
    switch (type) {
      case 0x00: return vector16('\0' + vector16(name));
      case 0x0d: return vector16(codes(algorithms));
      case 0x10: return vector16(vector8("\x5a\x5a") + vector8(protocol) + vector8("http/1.1"));
      case 0x1b: return std::string(1500, 'k');  // Puts the name in a second segment.
      case 0x2b: return vector8(codes({0x4a4a, 0x0303, 0x0304}));
      default: return {};
    }
  }

  [[nodiscard]] std::string records(size_t record_bytes = 1 << 14) const {
    std::string list;
    for (const uint16_t type : extensions) list += u16(type) + vector16(extension_body(type));
    const std::string body = u16(version) + std::string(32, 'r') + vector8("session") +
                             vector16(codes(ciphers)) + u16(0x0100) +
                             (list.empty() ? "" : vector16(list));
    const std::string message = u16(0x0100 | body.size() >> 16) + vector16(body);
    std::string stream;
    for (size_t at = 0; at < message.size(); at += record_bytes) {
      stream += "\x16\x03\x01" + vector16(message.substr(at, record_bytes));
    }
    return stream;
  }
};

constexpr std::string_view example_ja4 = "t13d1516h2_8daaf6152771_e5627efa2ab1";

std::string ja4(const std::string& stream) {
  ClientHello hello;
  EXPECT_EQ(scan_client_hello(stream, hello), Scan::complete);
  EXPECT_EQ(checks::check_hello(stream), "");
  return std::string(hello.ja4());
}

TEST(Ja4, MatchesTheExamplesOfItsSpecification) {
  EXPECT_EQ(ja4(Hello{}.records()), example_ja4);
  EXPECT_EQ(ja4(Hello{.algorithms = {}}.records()).substr(24), "6d807ffa2a79");
  const std::pair<std::string, std::string> protocols[] = {{"http/1.1", "h1"},
                                                           {"q", "qq"},
                                                           {"", "00"},
                                                           {"\xab", "ab"},
                                                           {"\xab\xcd", "ad"},
                                                           {"\x30\xab", "3b"},
                                                           {"\x30\x31\xab\xcd", "3d"},
                                                           {"\x30\xab\xcd\x31", "01"}};
  for (const auto& [protocol, label] : protocols) {
    EXPECT_EQ(ja4(Hello{.protocol = protocol}.records()).substr(8, 2), label);
  }
}

TEST(Ja4, EmptyListsGiveZeros) {
  EXPECT_EQ(ja4(Hello{.version = 0x0301, .ciphers = {}, .extensions = {}}.records()),
            "t10i000000_000000000000_000000000000");
  EXPECT_EQ(ja4(Hello{.extensions = {0x00, 0x10}}.records()),
            "t12d1502h2_8daaf6152771_000000000000");
}

TEST(Ja4, CountsStopAt99EvenForTheLongestLists) {
  const Hello longest{.ciphers = std::vector<uint16_t>(32'767, 0x1301),
                      .extensions = std::vector<uint16_t>(16'383, 0x17)};
  EXPECT_EQ(ja4(longest.records()).substr(0, 10), "t12i999900");
}

TEST(ClientHello, IsTheSameInRecordsOfAnySizeAndCompleteOnlyAtItsLastByte) {
  test::Guarded memory;
  for (const size_t record_bytes : {1, 2, 3, 7, 512, 1 << 14}) {
    const std::string stream = Hello{}.records(record_bytes);
    ClientHello hello;
    for (size_t cut = 1; cut <= stream.size(); cut += 1 + cut / 16) {
      const auto part = memory.at_end(std::string_view(stream).substr(0, stream.size() - cut));
      ASSERT_EQ(scan_client_hello(part, hello), Scan::incomplete);
      ASSERT_TRUE(hello.size > part.size() && hello.size <= stream.size());
    }
    ASSERT_EQ(scan_client_hello(stream + "early data", hello), Scan::complete);
    EXPECT_EQ(hello.size, stream.size());
    EXPECT_EQ(hello.server_name(), "a.example");
    EXPECT_EQ(hello.ja4(), example_ja4);
  }
}

TEST(ClientHello, IsNotHiddenByEmptyRecordsWarningsOrTheSsl2Format) {
  const std::string idle = "\x16\x03\x01" + u16(0) + "\x15\x03\x01" + vector16("\x01\x5a");
  EXPECT_EQ(ja4(idle + Hello{}.records(100).insert(105, idle)), example_ja4);

  const std::string body =
      '\1' + codes({0x0303, 6, 0, 16}) + codes({0x0100, 0x8000, 0x002f}) + std::string(16, 'c');
  EXPECT_EQ(ja4(u16(0x8000 | body.size()) + body).substr(0, 10), "t12i010000");
}

TEST(ClientHello, NameIsEmptyWhenMissingOrTooLong) {
  ClientHello hello;
  for (const auto& [sent, size] : {std::pair(Hello{.name = std::string(255, 'n')}, 255U),
                                   {Hello{.name = std::string(256, 'n')}, 0},
                                   {Hello{.extensions = {0x10}}, 0}}) {
    ASSERT_EQ(scan_client_hello(sent.records(), hello), Scan::complete);
    EXPECT_EQ(hello.server_name().size(), size);
  }
}

TEST(ClientHello, OtherStreamsAreNotTls) {
  const std::string good = Hello{}.records();
  const auto changed = [&](size_t at, char byte) {
    return std::string(good).replace(at, 1, 1, byte);
  };
  // A request, then a wrong record type, version, record size, message, size and cipher count.
  for (const std::string& stream :
       {std::string("G"), changed(0, 23), changed(1, 2), changed(3, 0x41), changed(5, 2),
        changed(6, 3), changed(51, 99)}) {
    ClientHello hello;
    EXPECT_EQ(scan_client_hello(stream, hello), Scan::not_tls);
  }
}

TEST(ClientHello, DamagedOnesAreReadWithinBoundsAndAlikeWhenCut) {
  test::Guarded memory;
  for (uint32_t seed = 0; seed < 3000; ++seed) {
    std::mt19937 random(seed);
    std::string stream = Hello{.extensions = {0x2b, 0x10, 0x0d, 0x00}}.records(1 + random() % 200);
    const size_t at = random() % stream.size();
    stream[at] = static_cast<char>(random() % (seed % 2 == 0 ? 24 : 256));
    ASSERT_EQ(checks::check_hello(memory.at_end(stream)), "") << seed;
  }
}

}  // namespace
}  // namespace headgate::tls
