#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "headgate/net/packet.hpp"
#include "headgate/net/tcp_options.hpp"

namespace headgate::net {

/// A connection's tags, addresses and ports, as they stand in a frame from the client.
struct Route {
  std::array<uint8_t, 32> link;
  std::array<uint8_t, 32> addresses;
  uint32_t ports;
  uint8_t link_size;
  bool v6;
};
static_assert(max_link_bytes <= sizeof Route::link);

/// From a TCP packet whose link header is at most max_link_bytes. It leaves out any tunnel.
Route route_of(const Packet& packet, Side from);

struct Segment {
  uint32_t seq = 0;
  uint32_t ack = 0;
  uint8_t flags = 0;
  uint16_t window = 0;
  std::optional<Timestamps> timestamps;
  std::string_view payload;
  uint64_t payload_sum = 0;  ///< sum() of the payload, which a caller may have kept.
};

/// The payload and options of a forged segment, at most. It crosses any IPv6 path (RFC 8200 §5).
constexpr uint32_t max_forged_mss = 1220;
constexpr uint32_t max_forged_bytes = max_link_bytes + ipv6_bytes + tcp_bytes + max_forged_mss;

/// Writes a segment as the far end would have sent it. The frame must hold max_forged_bytes.
void forge(const Route& route, Side to, const Segment& segment, Frame& frame);

}  // namespace headgate::net
