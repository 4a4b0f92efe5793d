#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "headgate/net/packet.hpp"

namespace headgate::net {

enum class TcpOption : uint8_t {
  mss = 2,
  window_scale = 3,
  sack = 5,
  timestamps = 8,
  multipath = 30
};

/// An option's value, without its kind and length. Empty if the segment has none.
std::span<uint8_t> find_option(const Packet& packet, TcpOption wanted);

struct Timestamps {
  uint32_t value;
  uint32_t echo;
};

/// With the two NOPs that align it.
constexpr uint32_t timestamps_bytes = 12;
constexpr uint32_t timestamps_lead = 0x0101'080a;

[[gnu::always_inline]] inline std::optional<Timestamps> timestamps(const Packet& packet) {
  const uint32_t options = packet.payload_at - packet.transport_at - tcp_bytes;
  if (options < timestamps_bytes) return std::nullopt;
  const uint8_t* at = packet.transport() + tcp_bytes;
  if (base::load_be32(at) == timestamps_lead) {  // The layout of RFC 7323, appendix A.
    at += 4;
  } else {
    const auto value = find_option(packet, TcpOption::timestamps);
    if (value.size() != 8) return std::nullopt;
    at = value.data();
  }
  return Timestamps{base::load_be32(at), base::load_be32(at + 4)};
}

constexpr uint8_t max_window_scale = 14;  // RFC 7323 §2.3

/// What holds without the option (RFC 9293 §3.7.1).
constexpr uint16_t default_mss(bool v6) { return v6 ? 1220 : 536; }

struct SynOptions {
  uint16_t mss;
  uint8_t window_scale;
};

SynOptions read_syn_options(const Packet& packet);

inline SynOptions syn_options(const Packet& packet) {
  if (packet.payload_at == packet.transport_at + tcp_bytes) return {default_mss(packet.v6), 0};
  return read_syn_options(packet);
}

}  // namespace headgate::net
