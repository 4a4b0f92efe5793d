#pragma once

#include <cstddef>
#include <cstdint>

#include "headgate/net/packet.hpp"

// The Internet checksum. Sums are kept in the machine's byte order, which gives the same bytes in
// the end (RFC 1071 §2), and in 64 bits, so that they add without carrying.
namespace headgate::net {

namespace detail {
using SumFunction = uint64_t (*)(const uint8_t*, size_t);
extern const SumFunction best_sum;
uint64_t portable_sum(const uint8_t* bytes, size_t size);
}  // namespace detail

inline uint64_t sum(const uint8_t* bytes, size_t size) { return detail::best_sum(bytes, size); }

/// For a header of known size.
template <size_t Bytes>
inline uint64_t sum(const uint8_t* bytes) {
  static_assert(Bytes % 4 == 0);
  uint64_t total = 0;
#pragma GCC unroll 8
  for (size_t at = 0; at < Bytes; at += 4) total += base::load<uint32_t>(bytes + at);
  return total;
}

inline uint16_t fold(uint64_t total) {
  const auto half = static_cast<uint32_t>((total + std::rotl(total, 32)) >> 32);
  return (half + std::rotl(half, 16)) >> 16;
}

/// Adds `change` to the sum that a checksum field stands for (RFC 1624 §3).
inline void adjust_checksum(uint8_t* field, uint16_t change) {
  const uint16_t old_sum = ~base::load<uint16_t>(field);
  base::store<uint16_t>(field, ~fold(uint64_t{old_sum} + change));
}

/// The pseudo-header's protocol and length, for a TCP segment of `size` bytes.
inline uint64_t length_sum(uint32_t size) { return __builtin_bswap32(size + protocol_tcp); }

inline uint64_t address_sum(const Packet& packet) {
  return packet.v6 ? sum<32>(packet.ip() + 8) : sum<8>(packet.ip() + 12);
}

/// Over a TCP packet's pseudo-header, header and payload.
inline uint64_t tcp_sum(const Packet& packet) {
  const uint32_t size = packet.payload_at - packet.transport_at + packet.payload_size;
  const uint8_t* segment = packet.transport();
  return address_sum(packet) + length_sum(size) +
         (size == tcp_bytes ? sum<tcp_bytes>(segment) : sum(segment, size));
}

/// Over an IPv4 header.
inline uint64_t ip_sum(const Packet& packet) {
  const uint32_t size = packet.transport_at - packet.ip_at;
  return size == ipv4_bytes ? sum<ipv4_bytes>(packet.ip()) : sum(packet.ip(), size);
}

[[gnu::always_inline]] inline bool checksums_hold(const Packet& packet) {
  // NICs differ in what they make of IP options and extension headers.
  const bool verified = packet.frame.tcp_checksum_verified &&
                        packet.transport_at == packet.ip_at + (packet.v6 ? ipv6_bytes : ipv4_bytes);
  return (verified || fold(tcp_sum(packet)) == 0xffff) &&
         (packet.v6 || fold(ip_sum(packet)) == 0xffff);
}

}  // namespace headgate::net
