#include "dpdk/checksum_verdict.hpp"

#include <gtest/gtest.h>

#include <vector>

#include "headgate/net/checksum.hpp"

namespace headgate::dpdk {
namespace {

bool is_verified(uint64_t flags, uint32_t packet_type) {
  rte_mbuf buffer{};
  buffer.ol_flags = flags;
  buffer.packet_type = packet_type;
  return is_tcp_checksum_verified(&buffer);
}

TEST(ChecksumVerdict, CountsOnlyWhereTheNicSawTcpAndFoundItGood) {
  constexpr uint32_t tcp = RTE_PTYPE_L2_ETHER | RTE_PTYPE_L3_IPV4 | RTE_PTYPE_L4_TCP;
  EXPECT_TRUE(is_verified(RTE_MBUF_F_RX_L4_CKSUM_GOOD, tcp));
  EXPECT_FALSE(is_verified(RTE_MBUF_F_RX_L4_CKSUM_UNKNOWN, tcp));
  EXPECT_FALSE(is_verified(RTE_MBUF_F_RX_L4_CKSUM_BAD, tcp));
  EXPECT_FALSE(is_verified(RTE_MBUF_F_RX_L4_CKSUM_NONE, tcp));
  EXPECT_FALSE(is_verified(RTE_MBUF_F_RX_L4_CKSUM_GOOD, RTE_PTYPE_L2_ETHER));
  EXPECT_FALSE(is_verified(RTE_MBUF_F_RX_L4_CKSUM_GOOD, tcp | RTE_PTYPE_TUNNEL_GRE));
}

/// A segment whose TCP checksum is wrong, with this many words of IP options.
bool wrong_segment_passes(bool verified, uint8_t option_words, bool wrong_ip_checksum = false) {
  const uint32_t ip_header = net::ipv4_bytes + 4 * option_words;
  std::vector<uint8_t> bytes(net::ethernet_bytes + ip_header + net::tcp_bytes);
  uint8_t* ip = &bytes[net::ethernet_bytes];
  bytes[12] = 8;
  ip[0] = 0x45 + option_words;
  ip[3] = ip_header + net::tcp_bytes;
  ip[9] = net::protocol_tcp;
  ip[ip_header + 12] = 0x50;
  if (!wrong_ip_checksum) base::store<uint16_t>(ip + 10, ~net::fold(net::sum(ip, ip_header)));
  const auto size = static_cast<uint32_t>(bytes.size());
  net::Packet packet;
  net::parse({bytes.data(), nullptr, size, size, verified}, packet);
  return net::checksums_hold(packet);
}

TEST(ChecksumVerdict, StandsForTheTcpSumOfAPlainSegmentAndNothingElse) {
  EXPECT_TRUE(wrong_segment_passes(true, 0));
  EXPECT_FALSE(wrong_segment_passes(false, 0));
  EXPECT_FALSE(wrong_segment_passes(true, 1));
  EXPECT_FALSE(wrong_segment_passes(true, 0, true));
}

}  // namespace
}  // namespace headgate::dpdk
