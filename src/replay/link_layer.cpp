#include "link_layer.hpp"

#include <fmt/core.h>
#include <pcap/pcap.h>
#include <pcap/sll.h>

#include <algorithm>
#include <chrono>
#include <cstddef>

#include "headgate/base/error.hpp"
#include "headgate/net/packet.hpp"

namespace headgate::replay {
namespace {

using Bytes = std::span<const uint8_t>;

constexpr uint16_t type_ipv4 = 0x0800, type_ipv6 = 0x86dd, type_vlan = 0x8100, type_qinq = 0x88a8;
constexpr size_t loopback_header_bytes = 4;

/// The longest that a host takes to pass a packet from one of its interfaces to another.
constexpr base::Duration max_transit = std::chrono::milliseconds(50);
constexpr size_t sightings_kept = 1 << 16;

void wrap_in_ethernet(uint16_t type, Bytes payload, std::vector<uint8_t>& frame) {
  frame.assign(net::ethernet_bytes, 0);
  base::store_be16(&frame[net::ethernet_bytes - 2], type);
  frame.insert(frame.end(), payload.begin(), payload.end());
}

/// The same for each sighting of an IP packet, although routing changes its hop limit.
uint64_t identify(const base::Hasher& hasher, uint16_t type, Bytes ip) {
  constexpr size_t enough_bytes = 96;
  const size_t addresses_at = type == type_ipv4 ? 12 : 8;
  const Bytes rest = ip.subspan(addresses_at, std::min(ip.size() - addresses_at, enough_bytes));
  const uint32_t length_and_id = base::load<uint32_t>(&ip[2]);
  return hasher.text(base::as_text(rest), length_and_id);
}

}  // namespace

LinkLayer::LinkLayer(int link_type, const std::string& input_name) {
  switch (link_type) {
    case DLT_EN10MB: kind_ = Kind::ethernet; break;
    case DLT_RAW:
    case DLT_IPV4:
    case DLT_IPV6: kind_ = Kind::raw_ip; break;
    case DLT_NULL:
    case DLT_LOOP: kind_ = Kind::loopback; break;
    case DLT_LINUX_SLL: kind_ = Kind::cooked; break;
    case DLT_LINUX_SLL2: kind_ = Kind::cooked_v2; break;
    default:
      throw base::BadInput(fmt::format(
          "{}: its link type is {}; capture Ethernet, raw IP, loopback, or with tcpdump -i any",
          input_name, pcap_datalink_val_to_description_or_dlt(link_type)));
  }
}

LinkLayer::Result LinkLayer::to_ethernet(const CapturedPacket& packet,
                                         std::vector<uint8_t>& frame) {
  if (kind_ == Kind::cooked || kind_ == Kind::cooked_v2) return from_cooked(packet, frame);
  if (packet.bytes.size() < net::ethernet_bytes) return Result::too_short;
  if (kind_ == Kind::ethernet) {
    frame.assign(packet.bytes.begin(), packet.bytes.end());
  } else {
    // A loopback header's address family differs from system to system; the IP version does not.
    const Bytes ip = packet.bytes.subspan(kind_ == Kind::loopback ? loopback_header_bytes : 0);
    wrap_in_ethernet(ip[0] >> 4 == 6 ? type_ipv6 : type_ipv4, ip, frame);
  }
  return Result::frame;
}

LinkLayer::Result LinkLayer::from_cooked(const CapturedPacket& packet,
                                         std::vector<uint8_t>& frame) {
  const bool v2 = kind_ == Kind::cooked_v2;
  const size_t header_size = v2 ? SLL2_HDR_LEN : SLL_HDR_LEN;
  if (packet.bytes.size() < header_size) return Result::too_short;
  uint16_t type = base::load_be16(&packet.bytes[v2 ? offsetof(sll2_header, sll2_protocol)
                                                   : offsetof(sll_header, sll_protocol)]);
  // Tags go, because a connection shows up with them on one interface and without on the next.
  Bytes payload = packet.bytes.subspan(header_size);
  for (; (type == type_vlan || type == type_qinq) && payload.size() >= 4;
       payload = payload.subspan(4)) {
    type = base::load_be16(&payload[2]);
  }
  if ((type == type_ipv4 || type == type_ipv6) && payload.size() >= net::ipv4_bytes) {
    // The header tells the direction and the sender, and in version 2 the interface.
    const uint64_t place = hasher_.text(base::as_text(packet.bytes.first(header_size)));
    if (was_seen_elsewhere({identify(hasher_, type, payload), place, packet.time})) {
      return Result::duplicate;
    }
  }
  wrap_in_ethernet(type, payload, frame);
  return Result::frame;
}

/// `tcpdump -i any` records a packet on every interface that it crosses.
bool LinkLayer::was_seen_elsewhere(const Sighting& sighting) {
  recent_.resize(sightings_kept);
  Sighting& last = recent_[base::reduce(sighting.packet, sightings_kept)];
  if (last.packet == sighting.packet && last.place != sighting.place &&
      sighting.time - last.time <= max_transit) {
    return true;
  }
  last = sighting;
  return false;
}

}  // namespace headgate::replay
