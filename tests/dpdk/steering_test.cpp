#include "dpdk/steering.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

namespace headgate::dpdk {
namespace {

/// Toeplitz by its definition: each set bit of the input adds the 32 key bits that start there.
uint32_t toeplitz(const std::vector<uint8_t>& input) {
  const auto key_bit = [](size_t at) { return 0x6d5aU >> (15 - at % 16) & 1U; };
  uint32_t hash = 0;
  for (size_t bit = 0; bit < input.size() * 8; ++bit) {
    if ((input[bit / 8] >> (7 - bit % 8) & 1) == 0) continue;
    for (size_t i = 0; i < 32; ++i) hash ^= key_bit(bit + i) << (31 - i);
  }
  return hash;
}

/// `tuple` is both addresses and both ports. `padded` adds an IPv4 option or a hop-by-hop header.
std::vector<uint8_t> segment(const std::vector<uint8_t>& tuple, bool tagged, bool padded) {
  using Bytes = std::vector<uint8_t>;
  Bytes frame(12, 2);
  const auto add = [&](const Bytes& bytes) { std::ranges::copy(bytes, std::back_inserter(frame)); };
  const auto pick = [&](uint8_t plain, uint8_t with_padding) {
    return padded ? with_padding : plain;
  };
  const bool v6 = tuple.size() == 36;
  if (tagged) add({0x88, 0xa8, 0, 5, 0x81, 0, 0, 7});
  add(v6 ? Bytes{0x86, 0xdd, 0x60, 0, 0, 0, 0, pick(20, 28), pick(6, 0), 64}
         : Bytes{8, 0, pick(0x45, 0x46), 0, 0, pick(40, 44), 0, 0, 0, 0, 64, 6, 0, 0});
  add({tuple.begin(), tuple.end() - 4});
  if (padded) add(v6 ? Bytes{6, 0, 1, 4, 0, 0, 0, 0} : Bytes{1, 1, 1, 1});
  add({tuple.end() - 4, tuple.end()});
  add({0, 0, 0, 1, 0, 0, 0, 1, 0x50, 0x10, 1, 0, 0, 0, 0, 0});
  return frame;
}

TEST(Steering, UnderRssEverySegmentGoesWhereTheNicSendsThePlainOnes) {
  const Steering steering(3, 512, base::Hasher(1));
  const auto owner = [&](std::vector<uint8_t> bytes) {
    const auto size = static_cast<uint32_t>(bytes.size());
    return steering.owner({bytes.data(), nullptr, size, size}, net::Side::outside);
  };
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::vector<uint8_t> tuple(round % 2 == 0 ? 12 : 36);
    std::ranges::generate(tuple, [&] { return static_cast<uint8_t>(random()); });
    const unsigned by_nic = toeplitz(tuple) % 512 % 3;
    ASSERT_EQ(owner(segment(tuple, false, false)), by_nic);
    ASSERT_EQ(owner(segment(tuple, true, false)), by_nic);
    ASSERT_EQ(owner(segment(tuple, false, true)), by_nic);
  }
}

}  // namespace
}  // namespace headgate::dpdk
