#include <arpa/inet.h>
#include <gtest/gtest.h>

#include <random>
#include <set>
#include <thread>

#include "headgate/base/address.hpp"
#include "headgate/base/ascii.hpp"
#include "headgate/base/hash.hpp"
#include "headgate/base/ring.hpp"
#include "headgate/base/sha256.hpp"

namespace headgate::base {
namespace {

TEST(Address, PrefixesAreReadWithTheirHostBitsCleared) {
  for (const auto& [text, written] : {std::pair{"192.0.2.7", "192.0.2.7"},
                                      {"192.0.2.7/24", "192.0.2.0/24"},
                                      {"9.9.9.9/0", "0.0.0.0/0"},
                                      {"::ffff:192.0.2.7", "192.0.2.7"},
                                      {"2001:DB8::1/64", "2001:db8::/64"},
                                      {"2001:db8::ff/125", "2001:db8::f8/125"}}) {
    EXPECT_EQ(to_string(parse_prefix(text).value()), written);
  }
  for (const char* text :
       {"", "1.2.3", "1.2.3.4/33", "::/129", "1.2.3.4/", "1.2.3.4/-1", "::/8x"}) {
    EXPECT_FALSE(parse_prefix(text)) << text;
  }
}

TEST(Address, AnIpv6PrefixHoldsNoIpv4Address) {
  const std::vector all_of_v6{*parse_prefix("::/0")};
  EXPECT_TRUE(PrefixSet(all_of_v6).contains(*parse_address("2001:db8::1")));
  EXPECT_FALSE(PrefixSet(all_of_v6).contains(*parse_address("192.0.2.1")));
}

TEST(Address, PrefixSetAgreesWithAWalkThroughNestedPrefixes) {
  std::mt19937 random(1);
  std::vector<Prefix> prefixes;
  for (int i = 0; i < 30; ++i) {
    const uint8_t bits = 120 + random() % 9;
    prefixes.push_back({Address::v4(random() % 4096).masked(bits), bits});
  }
  const PrefixSet set(prefixes);
  for (uint32_t value = 0; value < 4200; ++value) {
    const auto holds = [&](const Prefix& prefix) { return prefix.contains(Address::v4(value)); };
    ASSERT_EQ(set.contains(Address::v4(value)),
              std::any_of(prefixes.begin(), prefixes.end(), holds));
  }
}

TEST(Hasher, EveryByteTheLengthTheStateAndTheSecretMatter) {
  const Hasher hasher(1);
  std::set<uint64_t> hashes;
  size_t made = 0;
  for (size_t size = 0; size < 800; size += size < 70 || (size + 20) % 256 < 40 ? 1 : 7) {
    const std::string text(size, 'a');
    hashes.insert(
        {hasher.text(text), hasher.text(text, 1), Hasher::with_random_secret().text(text)});
    made += 3 + size;
    for (size_t at = 0; at < size; ++at)
      hashes.insert(hasher.text(std::string(text).replace(at, 1, "b")));
  }
  EXPECT_EQ(hashes.size(), made);
}

TEST(Hasher, IsTheSameWithoutAesInstructionsAndAfterARestart) {
  const Hasher hasher = Hasher::with_random_secret();
  for (__uint128_t block = 1; block != 0; block <<= 1) {
    EXPECT_EQ(hasher.encrypt(block), hasher.encrypt_by_library(block));
  }
  EXPECT_EQ(Hasher(hasher.secret()).text("key"), hasher.text("key"));
  EXPECT_NE(hasher.words(0, 0), hasher.text(std::string(16, '\0')));
}

TEST(Address, Ipv4IsReadAsTheCLibraryReadsIt) {
  std::mt19937 random(1);
  const std::array parts{"0", "7", "10", "99", "100", "255", "256", "00", "01", "1000", "", "1:"};
  size_t valid = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string text = parts[random() % parts.size()];
    for (size_t more = 2 + random() % 3; more > 0; --more) {
      text.append(".").append(parts[random() % parts.size()]);
    }
    uint32_t wire = 0;
    const bool is_valid = inet_pton(AF_INET, text.c_str(), &wire) == 1;
    valid += is_valid;
    EXPECT_EQ(parse_ipv4(text), is_valid ? std::optional(ntohl(wire)) : std::nullopt) << text;
  }
  EXPECT_GT(valid, 50U);
}

TEST(Address, ANat64AddressIsItsIpv4Client) {
  const Address translated = *parse_address("64:ff9b::c000:207");
  EXPECT_EQ(to_string(translated.network()), "192.0.2.7");
  EXPECT_EQ(to_string(translated.network(24, 48)), "192.0.2.0");
  EXPECT_EQ(to_string(parse_address("64:ff9b::1:c000:207")->network()), "64:ff9b::");
  const auto set_of = [](const char* text) { return PrefixSet(std::array{*parse_prefix(text)}); };
  EXPECT_TRUE(set_of("192.0.2.0/24").contains(translated));
  EXPECT_FALSE(set_of("198.51.100.0/24").contains(translated));
  EXPECT_TRUE(set_of("64:ff9b::/96").contains(translated));
  EXPECT_FALSE(set_of("64:ff9b::/96").contains(translated.without_nat64()));
}

TEST(Sha256, GivesThePublishedValue) {
  EXPECT_EQ(to_hex(sha256("abc")),
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST(Ascii, ControlBytesStayText) { EXPECT_EQ(printable("a\x1b[2J\n\xff"), "a\\x1b[2J\\x0a\\xff"); }

TEST(Ring, RefusesWhenFullAndKeepsOrderAcrossThreads) {
  Ring<int> ring(4);
  for (int i = 0; i < 5; ++i) EXPECT_EQ(ring.push(i), i < 4);
  const std::jthread writer([&] {
    for (int i = 4; i < 2000; ++i) {
      while (!ring.push(i)) std::this_thread::yield();
    }
  });
  for (int wanted = 0, got = 0; wanted < 2000; ++wanted) {
    while (!ring.pop(got)) std::this_thread::yield();
    EXPECT_EQ(got, wanted);
  }
}

}  // namespace
}  // namespace headgate::base
