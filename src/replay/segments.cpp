#include "segments.hpp"

#include <algorithm>
#include <cstring>

namespace headgate::replay {
namespace {

constexpr uint32_t max_ip_bytes = 0xffff;
constexpr uint32_t tcp_seq_at = 4, tcp_flags_at = 13;

void set_ip_size(uint8_t* ip, bool v6, uint32_t size) {
  base::store_be16(ip + (v6 ? 4 : 2), v6 ? size - net::ipv6_bytes : size);
}

}  // namespace

net::Packet parse_captured(std::span<uint8_t> bytes, uint32_t missing_bytes) {
  const auto size = static_cast<uint32_t>(bytes.size());
  const net::Frame frame{bytes.data(), nullptr, size, size};
  net::Packet packet{};
  net::parse(frame, packet);
  if (packet.kind == net::Packet::Kind::not_ip || packet.kind == net::Packet::Kind::udp) {
    return packet;
  }
  const uint32_t captured = size - packet.ip_at;
  const bool has_no_length = packet.ip_size == (packet.v6 ? net::ipv6_bytes : 0);
  if (!has_no_length && (missing_bytes == 0 || packet.ip_size <= captured)) return packet;

  set_ip_size(packet.ip(), packet.v6, std::min(captured, max_ip_bytes));
  net::parse(frame, packet);
  if (packet.kind != net::Packet::Kind::tcp) return packet;
  packet.ip_size = captured;
  packet.payload_size = size - packet.payload_at;
  if (missing_bytes > 0) {
    // What was cut off becomes a gap in the stream, and a FIN lay beyond it.
    packet.flags &= ~net::tcp::fin;
    packet.transport()[tcp_flags_at] = packet.flags;
  }
  return packet;
}

void for_each_segment(const net::Packet& packet, uint32_t mtu,
                      const std::function<void(std::span<const uint8_t>)>& use) {
  const uint32_t header_size = packet.payload_at - packet.ip_at;
  if (packet.kind != net::Packet::Kind::tcp || packet.ip_size <= mtu || header_size > mtu / 2) {
    use({packet.frame.data, packet.frame.size});
    return;
  }
  for (uint32_t done = 0; done < packet.payload_size;) {
    const uint32_t size = std::min(mtu - header_size, packet.payload_size - done);
    uint8_t flags = packet.flags;
    if (done > 0) flags &= ~net::tcp::syn;
    if (done + size < packet.payload_size) flags &= ~(net::tcp::fin | net::tcp::psh);
    const uint32_t seq = packet.seq + done + (done > 0 && packet.has(net::tcp::syn) ? 1 : 0);

    std::memmove(packet.payload(), packet.payload() + done, size);
    set_ip_size(packet.ip(), packet.v6, header_size + size);
    base::store_be32(packet.transport() + tcp_seq_at, seq);
    packet.transport()[tcp_flags_at] = flags;
    use({packet.frame.data, size_t{packet.payload_at} + size});
    done += size;
  }
}

}  // namespace headgate::replay
