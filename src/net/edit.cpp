#include "headgate/net/edit.hpp"

#include <cstring>

#include "headgate/net/checksum.hpp"
#include "headgate/net/envelope.hpp"

namespace headgate::net {

void patch(const Packet& packet, uint8_t* field, uint32_t value) {
  const uint32_t before = base::load<uint32_t>(field);
  base::store_be32(field, value);
  uint16_t change = fold(uint64_t{~before} + base::load<uint32_t>(field));
  // An option can lie at an odd offset, where its bytes count in the other halves of the words.
  if ((field - packet.transport()) % 2 != 0) change = __builtin_bswap16(change);
  adjust_checksum(packet.transport() + 16, change);
}

void blank(const Packet& packet, uint8_t* from, uint32_t size) {
  for (uint32_t at = 0; at < size; at += 4) patch(packet, from + at, 0x0101'0101);
}

void remove_option(Packet& packet, TcpOption kind) {
  for (auto value = find_option(packet, kind); value.data() != nullptr;
       value = find_option(packet, kind)) {
    std::memset(value.data() - 2, 1, value.size() + 2);
    resize(packet, packet.payload_size, packet.flags);
  }
}

void resize(Packet& packet, uint32_t payload_size, uint8_t flags) {
  packet.payload_size = payload_size;
  packet.flags = flags;
  packet.frame.size = packet.payload_at + payload_size;
  packet.ip_size = packet.frame.size - packet.ip_at;
  if (packet.v6) {
    base::store_be16(packet.ip() + 4, packet.ip_size - ipv6_bytes);
  } else {
    base::store_be16(packet.ip() + 2, packet.ip_size);
    base::store<uint16_t>(packet.ip() + 10, 0);
    base::store<uint16_t>(packet.ip() + 10, ~fold(ip_sum(packet)));
  }
  packet.transport()[13] = flags;
  base::store<uint16_t>(packet.transport() + 16, 0);
  base::store<uint16_t>(packet.transport() + 16, ~fold(tcp_sum(packet)));
  if (packet.outer_at != 0) reseal(packet.frame, packet.outer_at, packet.ip_at);
}

Packet with_payload(const Packet& model, const Frame& frame, std::string_view payload,
                    uint8_t flags) {
  Packet packet = model;
  packet.frame = frame;
  std::memcpy(frame.data, model.frame.data, model.payload_at);
  payload.copy(reinterpret_cast<char*>(packet.payload()), payload.size());
  resize(packet, payload.size(), flags);
  return packet;
}

}  // namespace headgate::net
