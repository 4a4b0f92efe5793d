#include "packet_socket.hpp"

#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "checksum_verdict.hpp"
#include "headgate/net/checksum.hpp"

namespace headgate::dpdk {
namespace {

struct alignas(cmsghdr) FrameDetails {
  std::array<char, CMSG_SPACE(sizeof(tpacket_auxdata))> bytes;
};

/// The virtio_net_hdr that PACKET_VNET_HDR puts before each frame. C++ cannot include the kernel's.
struct OffloadHeader {
  static constexpr uint8_t needs_checksum = 1;
  static constexpr uint8_t checksum_verified = 2;

  uint8_t flags;
  uint8_t gso_type;
  uint16_t header_bytes;
  uint16_t gso_bytes;
  uint16_t checksum_start;
  uint16_t checksum_offset;  ///< Of the field, from `checksum_start`.
};

/// Passes the NIC's verdict on. A sender on the same machine may instead have left the checksum for
/// a NIC to write, with only the pseudo-header's sum in the field; then this writes it.
void settle_checksum(rte_mbuf* buffer, const OffloadHeader& header) {
  if ((header.flags & OffloadHeader::checksum_verified) != 0) mark_tcp_checksum_verified(buffer);
  const unsigned field = header.checksum_start + header.checksum_offset;
  if ((header.flags & OffloadHeader::needs_checksum) == 0 || field + 2 > buffer->data_len) return;
  auto* frame = rte_pktmbuf_mtod(buffer, uint8_t*);
  const uint16_t checksum =
      ~net::fold(net::sum(frame + header.checksum_start, buffer->data_len - header.checksum_start));
  base::store<uint16_t>(frame + field, checksum == 0 ? 0xffff : checksum);  // RFC 768.
}

/// The kernel takes the outer tag off every frame before a socket sees it.
void restore_tag(rte_mbuf* buffer, const msghdr& message) {
  const cmsghdr* header = CMSG_FIRSTHDR(&message);
  if (header == nullptr || header->cmsg_type != PACKET_AUXDATA) return;
  tpacket_auxdata details{};
  std::memcpy(&details, CMSG_DATA(header), sizeof details);
  if ((details.tp_status & TP_STATUS_VLAN_VALID) == 0) return;
  const std::array<uint16_t, 2> tag{htons(details.tp_vlan_tpid), htons(details.tp_vlan_tci)};
  char* frame = rte_pktmbuf_prepend(buffer, sizeof tag);
  if (frame == nullptr) return;
  std::memmove(frame, frame + sizeof tag, 2 * ETH_ALEN);
  std::memcpy(frame + 2 * ETH_ALEN, tag.data(), sizeof tag);
}

}  // namespace

PacketSocket::~PacketSocket() { rte_pktmbuf_free_bulk(spare_.data(), spare_count_); }

int PacketSocket::open(int interface_index, unsigned queue_frames) {
  // With protocol zero it receives nothing until it is bound to the one interface.
  socket_ = base::Descriptor(socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const auto set = [&](int level, int option, const auto& value) {
    return setsockopt(socket_.get(), level, option, &value, sizeof value) == 0;
  };
  const packet_mreq promiscuous{.mr_ifindex = interface_index, .mr_type = PACKET_MR_PROMISC};
  const sockaddr_ll address{
      .sll_family = AF_PACKET, .sll_protocol = htons(ETH_P_ALL), .sll_ifindex = interface_index};
  if (!socket_) return errno;
  const int room = static_cast<int>(queue_frames * rte_pktmbuf_data_room_size(pool_));
  // In a user namespace only the capped options are allowed.
  if (!set(SOL_SOCKET, SO_RCVBUFFORCE, room)) set(SOL_SOCKET, SO_RCVBUF, room);
  if (!set(SOL_SOCKET, SO_SNDBUFFORCE, room)) set(SOL_SOCKET, SO_SNDBUF, room);
  const bool opened =
      set(SOL_PACKET, PACKET_AUXDATA, 1) && set(SOL_PACKET, PACKET_IGNORE_OUTGOING, 1) &&
      set(SOL_PACKET, PACKET_QDISC_BYPASS, 1) && set(SOL_PACKET, PACKET_VNET_HDR, 1) &&
      set(SOL_PACKET, PACKET_ADD_MEMBERSHIP, promiscuous) &&
      bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  return opened ? 0 : errno;
}

uint16_t PacketSocket::receive(rte_mbuf** buffers, uint16_t most) {
  if (spare_count_ < max_burst &&
      rte_pktmbuf_alloc_bulk(pool_, &spare_[spare_count_], max_burst - spare_count_) == 0) {
    spare_count_ = max_burst;
  }
  most = std::min(most, spare_count_);
  std::array<mmsghdr, max_burst> messages;
  std::array<std::array<iovec, 2>, max_burst> pieces;
  std::array<OffloadHeader, max_burst> headers;
  std::array<FrameDetails, max_burst> details;
  const uint16_t room = rte_pktmbuf_data_room_size(pool_) - RTE_PKTMBUF_HEADROOM;
  for (uint16_t i = 0; i < most; ++i) {
    buffers[i] = spare_[spare_count_ - 1 - i];
    pieces[i] = {{{&headers[i], sizeof headers[i]}, {rte_pktmbuf_mtod(buffers[i], void*), room}}};
    messages[i].msg_hdr = {.msg_iov = pieces[i].data(),
                           .msg_iovlen = pieces[i].size(),
                           .msg_control = &details[i],
                           .msg_controllen = sizeof details[i]};
  }
  // With MSG_TRUNC the length is the frame's own, even where that is more than was copied.
  const int count = std::max(recvmmsg(socket_.get(), messages.data(), most, MSG_TRUNC, nullptr), 0);
  for (int i = 0; i < count; ++i) {
    buffers[i]->pkt_len = messages[i].msg_len - sizeof headers[i];
    buffers[i]->data_len = std::min<unsigned>(buffers[i]->pkt_len, room);
    settle_checksum(buffers[i], headers[i]);
    restore_tag(buffers[i], messages[i].msg_hdr);
  }
  spare_count_ -= count;
  return count;
}

uint16_t PacketSocket::transmit(rte_mbuf** buffers, uint16_t count) const {
  uint16_t taken = 0;
  while (taken < count) {
    std::array<mmsghdr, max_burst> messages;
    std::array<std::array<iovec, 2>, max_burst> pieces;
    OffloadHeader no_offloads{};
    const uint16_t burst = std::min<uint16_t>(count - taken, max_burst);
    for (uint16_t i = 0; i < burst; ++i) {
      const rte_mbuf* buffer = buffers[taken + i];
      pieces[i] = {{{&no_offloads, sizeof no_offloads},
                    {rte_pktmbuf_mtod(buffer, void*), buffer->data_len}}};
      messages[i].msg_hdr = {.msg_iov = pieces[i].data(), .msg_iovlen = pieces[i].size()};
    }
    const int sent = sendmmsg(socket_.get(), messages.data(), burst, 0);
    if (sent > 0) {
      taken += sent;
    } else if (errno == EAGAIN || errno == ENETDOWN) {
      break;
    } else {
      // This one frame was too long, or was dropped. Those behind it may still go.
      std::rotate(buffers + taken, buffers + taken + 1, buffers + count);
      --count;
    }
  }
  rte_pktmbuf_free_bulk(buffers, taken);
  return taken;
}

uint64_t PacketSocket::missed() {
  tpacket_stats since_last{};
  socklen_t size = sizeof since_last;
  getsockopt(socket_.get(), SOL_PACKET, PACKET_STATISTICS, &since_last, &size);
  return missed_ += since_last.tp_drops;
}

}  // namespace headgate::dpdk
