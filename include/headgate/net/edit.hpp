#pragma once

#include <cstdint>
#include <string_view>

#include "headgate/net/packet.hpp"
#include "headgate/net/tcp_options.hpp"

// Changes to a real TCP segment, whose other fields and options stay as they were sent.
namespace headgate::net {

/// Sets four bytes of the TCP header and adjusts the checksum (RFC 1624), so that a damaged segment
/// stays damaged. The Packet's own copies of fields are left alone.
void patch(const Packet& packet, uint8_t* field, uint32_t value);

inline void patch_seq(const Packet& packet, uint32_t seq) {
  patch(packet, packet.transport() + 4, seq);
}
inline void patch_ack(const Packet& packet, uint32_t ack) {
  patch(packet, packet.transport() + 8, ack);
}

/// Overwrites bytes of the options with NOPs, a multiple of four at a time.
void blank(const Packet& packet, uint8_t* from, uint32_t size);

/// Overwrites every option of a kind with NOPs. The caller has checked the checksums.
void remove_option(Packet& packet, TcpOption kind);

/// Sets the payload's size and the flags, and computes the lengths and checksums anew.
/// The caller has checked the old ones.
void resize(Packet& packet, uint32_t payload_size, uint8_t flags);

/// Keeps the first bytes of the payload, and no FIN.
inline void truncate(Packet& packet, uint32_t payload_size) {
  resize(packet, payload_size, packet.flags & ~(tcp::fin | (payload_size > 0 ? 0 : tcp::psh)));
}

/// A packet in `frame` with the headers of `model`, and another payload. The frame must hold it.
Packet with_payload(const Packet& model, const Frame& frame, std::string_view payload,
                    uint8_t flags);

}  // namespace headgate::net
