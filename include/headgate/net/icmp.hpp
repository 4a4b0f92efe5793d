#pragma once

#include <cstdint>
#include <optional>

#include "headgate/net/packet.hpp"

namespace headgate::net {

/// The start of a TCP segment, as an ICMP error quotes it. It went the other way than the error.
struct Quote {
  Packet segment;     ///< Only its addresses, tags, ports and `seq` are set.
  uint8_t* checksum;  ///< The error's.
  uint32_t path_mss;  ///< What fits the path, if the segment was too big for it. Otherwise zero.

  /// Keeps the error's checksum as right or as wrong as it was.
  void set_seq(uint32_t seq) const;
};

/// For a packet of kind `other_ip`.
std::optional<Quote> quote_in(const Packet& packet);

/// IPv6's ARP, which can only come from the link itself (RFC 4861 §4, §7.1).
bool is_neighbour_discovery(const Packet& packet);

}  // namespace headgate::net
