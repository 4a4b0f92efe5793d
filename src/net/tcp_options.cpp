#include "headgate/net/tcp_options.hpp"

#include <algorithm>

namespace headgate::net {

std::span<uint8_t> find_option(const Packet& packet, TcpOption wanted) {
  constexpr uint8_t end_of_list = 0;
  constexpr uint8_t nop = 1;
  const uint8_t* end = packet.payload();
  for (uint8_t* at = packet.transport() + tcp_bytes; end - at >= 2 && *at != end_of_list;) {
    if (*at == nop) {
      ++at;
      continue;
    }
    const uint8_t size = at[1];
    if (size < 2 || size > end - at) break;
    if (*at == static_cast<uint8_t>(wanted)) return {at + 2, size - 2U};
    at += size;
  }
  return {};
}

SynOptions read_syn_options(const Packet& packet) {
  const auto mss = find_option(packet, TcpOption::mss);
  const auto scale = find_option(packet, TcpOption::window_scale);
  return {mss.size() == 2 ? base::load_be16(mss.data()) : default_mss(packet.v6),
          scale.size() == 1 ? std::min(scale[0], max_window_scale) : uint8_t{0}};
}

}  // namespace headgate::net
