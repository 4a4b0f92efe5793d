#include "headgate/net/forge.hpp"

#include <cstring>

#include "headgate/net/checksum.hpp"

namespace headgate::net {
namespace {

using base::load;
using base::store;

constexpr uint8_t hop_limit = 64;

/// Copies a source and a destination of `Bytes` each, changing their places if asked.
template <size_t Bytes>
void copy_pair(uint8_t* to, const uint8_t* from, bool swap) {
  std::memcpy(to + (swap ? Bytes : 0), from, Bytes);
  std::memcpy(to + (swap ? 0 : Bytes), from + Bytes, Bytes);
}

/// Stores a word of a header, and gives its share of the checksum without reading it back.
uint64_t put(uint8_t* at, uint32_t value) {
  const uint32_t wire = __builtin_bswap32(value);
  store(at, wire);
  return wire;
}

/// Returns the sum of the addresses.
template <bool V6>
uint64_t write_ip(const Route& route, bool swap, uint32_t segment_size, uint8_t* ip) {
  const uint8_t* addresses = route.addresses.data();
  if (V6) {
    put(ip, 6U << 28);
    put(ip + 4, segment_size << 16 | protocol_tcp << 8 | hop_limit);
    copy_pair<16>(ip + 8, addresses, swap);
    return sum<32>(addresses);
  }
  constexpr uint32_t dont_fragment = 0x4000;  // So the id may be zero (RFC 6864 §4.1).
  const uint64_t total = put(ip, 0x45U << 24 | (ipv4_bytes + segment_size)) +
                         put(ip + 4, dont_fragment) +
                         put(ip + 8, hop_limit << 24 | protocol_tcp << 16);
  copy_pair<4>(ip + 12, addresses, swap);
  store<uint16_t>(ip + 10, ~fold(total + sum<8>(addresses)));
  return sum<8>(addresses);
}

template <bool V6>
[[gnu::always_inline]] inline void write_segment(const Route& route, bool swap,
                                                 const Segment& segment, Frame& frame) {
  const uint32_t header_size = tcp_bytes + (segment.timestamps ? timestamps_bytes : 0);
  const uint32_t size = header_size + segment.payload.size();

  uint8_t* const data = frame.data;
  std::memcpy(data, route.link.data(), route.link.size());
  if (swap) copy_pair<6>(data, route.link.data(), true);
  uint8_t* ip = data + route.link_size;
  uint64_t total = write_ip<V6>(route, swap, size, ip) + length_sum(size);

  uint8_t* header = ip + (V6 ? ipv6_bytes : ipv4_bytes);
  store(header, std::rotl(route.ports, swap ? 16 : 0));
  total += route.ports + put(header + 4, segment.seq) + put(header + 8, segment.ack) +
           put(header + 12, header_size / 4 << 28 | segment.flags << 16 | segment.window);
  if (segment.timestamps) {
    total += put(header + 20, timestamps_lead) + put(header + 24, segment.timestamps->value) +
             put(header + 28, segment.timestamps->echo);
  }
  store<uint32_t>(header + 16, static_cast<uint16_t>(~fold(total + segment.payload_sum)));
  frame.size = header + size - data;
  if (!segment.payload.empty()) {
    std::memcpy(header + header_size, segment.payload.data(), segment.payload.size());
  }
}

}  // namespace

Route route_of(const Packet& packet, Side from) {
  const bool swap = from == Side::inside;
  Route route;
  // A TCP frame is longer than this, and a fixed size copies faster.
  std::memcpy(route.link.data(), packet.frame.data, route.link.size());
  if (swap) copy_pair<6>(route.link.data(), packet.frame.data, true);
  if (packet.v6) {
    copy_pair<16>(route.addresses.data(), packet.ip() + 8, swap);
  } else {
    copy_pair<4>(route.addresses.data(), packet.ip() + 12, swap);
  }
  route.ports = std::rotl(load<uint32_t>(packet.transport()), swap ? 16 : 0);
  route.link_size = packet.link_size();
  if (packet.outer_at != 0) {
    base::store_be16(&route.link[packet.outer_at - 2], packet.v6 ? 0x86dd : 0x0800);
  }
  route.v6 = packet.v6;
  return route;
}

void forge(const Route& route, Side to, const Segment& segment, Frame& frame) {
  if (route.v6) return write_segment<true>(route, to == Side::outside, segment, frame);
  if (to == Side::outside) return write_segment<false>(route, true, segment, frame);
  write_segment<false>(route, false, segment, frame);
}

}  // namespace headgate::net
