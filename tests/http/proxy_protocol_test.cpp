#include "headgate/http/proxy_protocol.hpp"

#include <gtest/gtest.h>

#include <string>

#include "http/invariants.hpp"

namespace headgate::http {
namespace {

std::string proxy_v2(char command, char family, const std::string& block) {
  return std::string("\r\n\r\n\0\r\nQUIT\n", 12) + command + family +
         static_cast<char>(block.size() >> 8) + static_cast<char>(block.size()) + block;
}

TEST(ProxyHeader, GivesTheClientAndItsOwnSizeHoweverItIsCut) {
  const std::string v4 = std::string("\xc0\x00\x02\x07", 4) + std::string(8, 1);
  const std::string v6 = "\x20\x01\x0d\xb8" + std::string(11, 0) + std::string(21, 1);
  const std::pair<std::string, const char*> cases[] = {
      {"PROXY TCP4 192.0.2.7 10.0.0.1 4001 80\r\n", "192.0.2.7"},
      {"PROXY TCP6 2001:db8::1 ::1 4001 80\r\n", "2001:db8::1"},
      {"PROXY UNKNOWN\r\n", ""},
      {"PROXY UNKNOWN " + std::string(91, 'f') + "\r\n", ""},
      {proxy_v2(0x21, 0x11, v4), "192.0.2.7"},
      {proxy_v2(0x21, 0x21, v6 + std::string(300, 4)), "2001:db8::1"},
      {proxy_v2(0x20, 0x11, v4), ""},
      {proxy_v2(0x20, 0, ""), ""},
      {proxy_v2(0x21, 0x31, std::string(216, 0)), ""},
  };
  for (const auto& [text, client] : cases) {
    SCOPED_TRACE(base::printable(text));
    ProxyHeader header;
    ASSERT_EQ(scan_proxy_header(text + "GET / HTTP/1.1\r\n", header), Scan::complete);
    EXPECT_EQ(header.size, text.size());
    EXPECT_EQ(header.client, base::parse_address(client));
    EXPECT_EQ(checks::check_proxy_header(text + "GET"), "");
  }
}

TEST(ProxyHeader, AnythingElseIsMalformed) {
  for (const std::string& text :
       {std::string("POST"), std::string("\r\nGET"), std::string("PROXY \r\n"),
        std::string("PROXY UDP4 192.0.2.7 10.0.0.1 1 2\r\n"),
        std::string("PROXY TCP4 192.0.2 10.0.0.1 1 2\r\n"), std::string("PROXY TCP4 192.0.2.7\r\n"),
        "PROXY UNKNOWN " + std::string(92, 'f') + "\r\n", proxy_v2(0x11, 0, ""),
        proxy_v2(0x21, 0x11, std::string(11, 1)), proxy_v2(0x21, 0x21, std::string(35, 1))}) {
    ProxyHeader header;
    EXPECT_EQ(scan_proxy_header(text, header), Scan::malformed) << base::printable(text);
    EXPECT_EQ(checks::check_proxy_header(text), "") << base::printable(text);
  }
}

}  // namespace
}  // namespace headgate::http
