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
  for (size_t size = 0; size < 70; ++size) {
    const std::string text(size, 'a');
    hashes.insert(
        {hasher.text(text), hasher.text(text, 1), Hasher::with_random_secret().text(text)});
    made += 3 + size;
    for (size_t at = 0; at < size; ++at)
      hashes.insert(hasher.text(std::string(text).replace(at, 1, "b")));
  }
  EXPECT_EQ(hashes.size(), made);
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
