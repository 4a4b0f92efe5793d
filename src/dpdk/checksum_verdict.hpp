#pragma once

#include <rte_mbuf.h>

namespace headgate::dpdk {

/// Whether the NIC has checked the TCP checksum and found it right. Intel's drivers also say "good"
/// of a frame that the NIC could not parse, so the NIC must have seen TCP, and outside any tunnel.
inline bool is_tcp_checksum_verified(const rte_mbuf* buffer) {
  return (buffer->ol_flags & RTE_MBUF_F_RX_L4_CKSUM_MASK) == RTE_MBUF_F_RX_L4_CKSUM_GOOD &&
         (buffer->packet_type & (RTE_PTYPE_L4_MASK | RTE_PTYPE_TUNNEL_MASK)) == RTE_PTYPE_L4_TCP;
}

/// For a verdict from the kernel, which is about whatever transport the frame has.
inline void mark_tcp_checksum_verified(rte_mbuf* buffer) {
  buffer->ol_flags = RTE_MBUF_F_RX_L4_CKSUM_GOOD;
  buffer->packet_type = RTE_PTYPE_L4_TCP;
}

}  // namespace headgate::dpdk
