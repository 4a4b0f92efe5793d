#include "headgate/config/blocklist.hpp"

#include <gtest/gtest.h>

#include "headgate/base/error.hpp"
#include "headgate/config/load.hpp"

namespace headgate::config {
namespace {

/// The entries, then the warnings; or the error.
std::string reading_of(std::string_view text) {
  try {
    const Blocklist list = parse_blocklist(text, "f");
    std::string result;
    for (const base::Prefix& prefix : list.prefixes) result += base::to_string(prefix) + ' ';
    for (const std::string& warning : list.warnings) result += '|' + warning;
    return result;
  } catch (const base::BadInput& error) {
    return std::string("error: ") + error.what();
  }
}

TEST(Blocklist, ReadsListsAsTheyArePublishedAndSaved) {
  for (const char* text : {
           "#\n# firehol_level1\n#\n192.0.2.0/24\n198.51.100.7\n",
           "; Spamhaus DROP\n192.0.2.0/24 ; SBL1\n198.51.100.7/32 ; SBL2\n",
           "\xef\xbb\xbf"
           "192.0.2.0/24\r\n\r\n\t198.51.100.7 # one\r\n",
           "198.51.100.7\r192.0.2.0/24\r198.51.100.7\r",
           "192.0.2.0 - 192.0.2.255\n198.51.100.7",
           "{\"cidr\":\"192.0.2.0/24\",\"sblid\":\"SBL1\"}\n{\"cidr\": \"198.51.100.7/32\"}\n"
           "{\"type\":\"metadata\",\"records\":2}",
       }) {
    EXPECT_EQ(reading_of(text), "192.0.2.0/24 198.51.100.7 ") << text;
  }
  EXPECT_EQ(reading_of("10.0.0.1-10.0.0.6\n2001:DB8::/32\n"),
            "10.0.0.1 10.0.0.2/31 10.0.0.4/31 10.0.0.6 2001:db8::/32 ");
  EXPECT_EQ(reading_of("0.0.0.0-255.255.255.255\n"), "0.0.0.0/0 ");
}

TEST(Blocklist, ABadLineIsLeftOutAndNamedByItsNumber) {
  EXPECT_EQ(reading_of("# c\r\n192.0.2.1\r\n192.0.2.256\r\n192.0.2.3\r\n"),
            "192.0.2.1 192.0.2.3 |f:3: \"192.0.2.256\": not an address or prefix, so the line is "
            "left out");
}

TEST(Blocklist, AFileOfNoUseIsRefusedWithTheCause) {
  using namespace std::string_view_literals;
  for (const auto& [text, cause] : {std::pair{""sv, "no addresses"},
                                    {"# only the header\n", "no addresses"},
                                    {"192.0.2.1\n198.51.", "f:2: \"198.51.\": the file seems cut"},
                                    {"192.0.2.1\n198.51.100.0/2", "cut off"},
                                    {"<html>\n<b>429</b>\n", "no blocklist"},
                                    {"\x1f\x8b\x08\0"sv, "not plain text"}}) {
    const std::string result = reading_of(text);
    EXPECT_TRUE(result.starts_with("error") && result.find(cause) != result.npos) << result;
  }
}

TEST(Blocklist, WarnsOfAnEntryAroundOrWithinATrustedProxy) {
  const Config config = load_text("trusted_proxies: 10.1.0.0/16");
  for (const char* entry : {"10.0.0.0/8\n", "10.1.0.0/16\n", "10.1.2.3\n", "0.0.0.0/0\n"}) {
    EXPECT_TRUE(proxy_warning(parse_blocklist(entry, "f"), "f", config)) << entry;
  }
  EXPECT_FALSE(proxy_warning(parse_blocklist("10.0.0.0/16\n10.2.0.0\n::/0\n", "f"), "f", config));
}

TEST(RulesHash, FollowsTheRulesAndNotTheirLayout) {
  const auto hash = [](const char* yaml) { return load_text(yaml).rules_hash; };
  const std::string plain = hash("rules: [{name: r, limit: 5/s}]");
  EXPECT_EQ(hash("deny: 10.0.0.1\nrules:  # Ours.\n- limit: '5/s'\n  name: r\n"), plain);
  EXPECT_NE(hash("rules: [{name: r, limit: 6/s}]"), plain);
}

}  // namespace
}  // namespace headgate::config
