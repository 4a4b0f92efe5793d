#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "headgate/net/packet.hpp"

// A capture does not always hold a packet as it was on the wire.
namespace headgate::replay {

/// Parses a frame, after mending the IP length of TCP that was cut short or that left the length to
/// the card's segmentation. The payload may be longer than IP can say, until it is split.
net::Packet parse_captured(std::span<uint8_t> bytes, uint32_t missing_bytes);

/// Shows each segment of at most `mtu` that offloads had joined into the packet, or else the packet
/// itself. It overwrites the packet's frame, and a segment lasts only for its call.
void for_each_segment(const net::Packet& packet, uint32_t mtu,
                      const std::function<void(std::span<const uint8_t>)>& use);

}  // namespace headgate::replay
