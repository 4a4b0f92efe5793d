#pragma once

#include <cstdint>
#include <initializer_list>
#include <vector>

#include "headgate/base/address.hpp"

namespace headgate::bpf {

/// The Ethernet and IP headers of a packet from `source`, behind VLAN tags of the given types.
inline std::vector<uint8_t> frame_from(base::Address source,
                                       std::initializer_list<uint16_t> tags = {}) {
  std::vector<uint8_t> frame(12, 0x02);
  const auto append = [&](uint64_t value, int bytes) {
    while (bytes-- > 0) frame.push_back(static_cast<uint8_t>(value >> 8 * bytes));
  };
  for (const uint16_t tag : tags) append(uint64_t{tag} << 16 | 7, 4);
  if (source.is_v4()) {
    append(0x0800, 2);
    append(0x4500'0014'0000'0000, 8);
    append(0x40fd'0000, 4);
    append(source.low, 4);
    append(0xc000'0201, 4);
  } else {
    append(0x86dd, 2);
    append(0x6000'0000'0000'3b40, 8);
    append(source.high, 8);
    append(source.low, 8);
    append(0x2001'0db8'ffff'0000, 8);
    append(1, 8);
  }
  return frame;
}

}  // namespace headgate::bpf
