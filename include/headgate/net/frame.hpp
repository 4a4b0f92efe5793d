#pragma once

#include <cstdint>

namespace headgate::net {

/// A port of the bridge. Clients are outside, backends inside.
enum class Side : uint8_t { outside, inside };

constexpr Side opposite(Side side) { return side == Side::outside ? Side::inside : Side::outside; }

/// An Ethernet frame in one piece, in a buffer that somebody else provides.
struct Frame {
  uint8_t* data;
  void* buffer;                                ///< The provider's handle.
  uint32_t size;                               ///< May be changed. `data` never is.
  uint32_t capacity : 31;                      ///< Bytes that may be written from `data` on.
  uint32_t tcp_checksum_verified : 1 = false;  ///< By the NIC. False if it has not said.
};

}  // namespace headgate::net
