#include <gtest/gtest.h>

#include <random>

#include "headgate/net/checksum.hpp"
#include "headgate/net/edit.hpp"
#include "headgate/net/forge.hpp"
#include "headgate/net/steer.hpp"
#include "support/frames.hpp"

namespace headgate::net {
namespace {

using test::Bytes;
using test::Path;

const std::vector<Path> paths{{},
                              {.vlans = {1, 2}, .extension = true},
                              {.client = "2001:db8::7"},
                              {.client = "2001:db8::7", .vlans = {3}, .extension = true}};

/// A frame in an allocation of exactly its size, for AddressSanitizer to guard.
struct Parsed : Packet {
  explicit Parsed(const Bytes& bytes) : Packet{}, memory(bytes.begin(), bytes.end()) {
    const auto size = static_cast<uint32_t>(memory.size());
    parse({memory.data(), nullptr, size, size}, *this);
  }
  [[nodiscard]] Bytes bytes() const { return Bytes(base::as_text({frame.data, frame.size})); }
  std::vector<uint8_t> memory;
};

TEST(Checksum, EveryFormAgreesWithThePlainOneAtEverySize) {
  std::mt19937 random(1);
  for (size_t size = 1; size < 300; ++size) {
    std::vector<uint8_t> bytes(size, 0xff);
    for (uint8_t& byte : bytes) byte = size % 3 == 0 ? byte : random() | 1;
    const uint16_t plain = __builtin_bswap16(~test::internet_checksum(Bytes(base::as_text(bytes))));
    ASSERT_EQ(fold(sum(bytes.data(), size)), plain) << size;
    ASSERT_EQ(fold(detail::portable_sum(bytes.data(), size)), plain) << size;
  }
}

TEST(Parse, FindsThePayloadWithoutTheLinksPadding) {
  for (const Path& path : paths) {
    const Parsed packet(
        tcp_frame(path, Side::outside, {.seq = 5, .data = "hi", .timestamps = {{8, 9}}}) + "pad");
    ASSERT_EQ(packet.kind, Packet::Kind::tcp);
    EXPECT_EQ(packet.text(), "hi");
    EXPECT_EQ(packet.data_end(), 7);
    EXPECT_EQ(to_string(packet.source()), path.client);
    EXPECT_EQ(timestamps(packet).value().echo, 9);
    EXPECT_TRUE(checksums_hold(packet));
  }
}

TEST(Parse, NoPartOfAFrameIsTakenForASegment) {
  for (const Path& path : paths) {
    const Bytes frame = tcp_frame(path, Side::outside, {.data = "hi"});
    for (size_t size = 0; size < frame.size(); ++size) {
      EXPECT_NE(Parsed(frame.substr(0, size)).kind, Packet::Kind::tcp) << size;
    }
  }
}

TEST(Parse, AtomicIpv6FragmentIsAWholePacket) {
  const Path& path = paths.back();
  const Bytes tcp = test::tcp_bytes(path, Side::outside, {.data = "hi"});
  EXPECT_EQ(Parsed(ip_frame(path, Side::outside, 6, tcp, 0)).kind, Packet::Kind::tcp);
}

TEST(Steering, DirectionsAndPrioritiesAgreeAndNetworksDiffer) {
  const auto hash = [](const Path& path, Side from) {
    return steering_hash(Parsed(tcp_frame(path, from, {})).frame, from, base::Hasher(1)).value();
  };
  for (const Path& path : paths) EXPECT_EQ(hash(path, Side::outside), hash(path, Side::inside));
  EXPECT_EQ(hash({}, Side::outside), hash({.vlans = {0xe000}}, Side::outside));
  EXPECT_NE(hash({}, Side::outside), hash({.vlans = {1}}, Side::outside));
}

TEST(Forge, SegmentHasTheConnectionsTagsAndAddressesEitherWay) {
  for (const Path& path : paths) {
    for (const Side from : {Side::outside, Side::inside}) {
      for (const Side to : {Side::outside, Side::inside}) {
        Parsed out(Bytes(max_forged_bytes, '?'));
        forge(route_of(Parsed(tcp_frame(path, from, {})), from), to,
              {1, 2, tcp::ack, 3, Timestamps{4, 5}, "odd", sum(base::as_bytes("odd").data(), 3)},
              out.frame);
        const test::Segment read = read_frame(path, opposite(to), out.bytes()).value();
        EXPECT_EQ(std::tuple(read.seq, read.ack, read.window, read.timestamps->first, read.data),
                  std::tuple(1, 2, 3, 4, "odd"));
      }
    }
  }
}

TEST(Edit, ChecksumsStayRightAtAnyOffsetAndWrongIfTheyWere) {
  for (const Path& path : paths) {
    Parsed packet(tcp_frame(path, Side::outside, {.data = "hello", .options = Bytes(8, '\1')}));
    truncate(packet, 3);
    patch_seq(packet, 0xfedc'ba98);
    patch(packet, packet.transport() + 21, 0x0100'0001);
    EXPECT_EQ(read_frame(path, Side::outside, packet.bytes()).value().data, "hel");
    packet.payload()[0] ^= 1;
    patch_ack(packet, 7);
    EXPECT_FALSE(checksums_hold(packet));
  }
}

}  // namespace
}  // namespace headgate::net
