#pragma once

#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_mbuf.h>
#include <rte_tcp.h>

#include <bit>
#include <cstring>
#include <string_view>

#include "options.hpp"

// The generator shares no code with the product, so that it cannot share a mistake either.
namespace headgate::load {

enum class To { client, server };

struct Segment {
  uint32_t connection;
  uint32_t seq;
  uint32_t ack;
  uint8_t flags;  ///< With PSH, it carries the request or the response.
};

/// Writes and reads the frames of numbered connections. The low 16 bits of the number choose the
/// client's address, in 198.18.0.0/16 or as a /64 of 2001:db8::/48, and the rest its port.
template <bool V6>
class Frames {
 public:
  static constexpr uint32_t ip_at = 14;
  static constexpr uint32_t tcp_at = ip_at + (V6 ? 40 : 20);
  static constexpr uint32_t payload_at = tcp_at + 20;

  explicit Frames(const Options& options)
      : request_size(options.requests.front().size()),
        response_size(options.response.size()),
        response_(options.response),
        response_sum_(rte_raw_cksum(response_.data(), response_size)),
        key_at_(options.requests.front().find(blank_key)),
        key_mask_(std::bit_ceil(options.keys) - 1),
        request_mask_(options.requests.size() - 1),
        server_port_(htons(options.port)) {
    const bool fit = std::max(request_size, response_size) <= 1400;
    if (!fit || !std::has_single_bit(options.requests.size())) {
      throw std::runtime_error("the requests must be a power of two in number, and fit a frame");
    }
    for (const std::string& request : options.requests) {
      if (request.size() != request_size || request.find(blank_key) != key_at_) {
        throw std::runtime_error("the requests differ in length, or in the place of the key");
      }
      request_sums_.push_back(rte_raw_cksum(request.data(), request_size));
    }
    keep_differences(options.requests);
  }

  template <To Goal>
  [[gnu::always_inline]] void write(rte_mbuf* buffer, const Segment& segment) const {
    constexpr bool up = Goal == To::server;
    const bool has_payload = (segment.flags & RTE_TCP_PSH_FLAG) != 0;
    const uint32_t size = !has_payload ? 0 : up ? request_size : response_size;
    auto* frame = rte_pktmbuf_mtod(buffer, uint8_t*);
    buffer->data_len = buffer->pkt_len = payload_at + size;
    *reinterpret_cast<rte_ether_hdr*>(frame) = {
        .dst_addr = {{2, 0, 0, 0, 0, up ? 2 : 1}},
        .src_addr = {{2, 0, 0, 0, 0, up ? 1 : 2}},
        .ether_type = htons(V6 ? RTE_ETHER_TYPE_IPV6 : RTE_ETHER_TYPE_IPV4)};

    const uint16_t port = htons(first_port + (segment.connection >> 16) % 60'000);
    uint32_t sum = write_ip<Goal>(frame + ip_at, segment.connection, 20 + size) +
                   htons(IPPROTO_TCP) + htons(20 + size) + port + server_port_ +
                   halves(htonl(segment.seq)) + halves(htonl(segment.ack)) +
                   htons(0x5000 | segment.flags) + window;
    if (has_payload) {
      sum += up ? write_request(frame + payload_at, segment.connection)
                : write_response(frame + payload_at);
    }
    *reinterpret_cast<rte_tcp_hdr*>(frame + tcp_at) = {.src_port = up ? port : server_port_,
                                                       .dst_port = up ? server_port_ : port,
                                                       .sent_seq = htonl(segment.seq),
                                                       .recv_ack = htonl(segment.ack),
                                                       .data_off = 0x50,
                                                       .tcp_flags = segment.flags,
                                                       .rx_win = window,
                                                       .cksum = checksum(sum)};
  }

  template <To Goal>
  static Segment read(const rte_mbuf* buffer) {
    constexpr bool up = Goal == To::server;
    constexpr uint32_t number_at = ip_at + (V6 ? (up ? 14 : 30) : (up ? 14 : 18));
    const auto* frame = rte_pktmbuf_mtod(buffer, const uint8_t*);
    const auto& tcp = *reinterpret_cast<const rte_tcp_hdr*>(frame + tcp_at);
    const uint32_t high = ntohs(up ? tcp.src_port : tcp.dst_port) - first_port;
    return {high << 16 | ntohs(*reinterpret_cast<const uint16_t*>(frame + number_at)),
            ntohl(tcp.sent_seq), ntohl(tcp.recv_ack), tcp.tcp_flags};
  }

  static std::string_view payload(const rte_mbuf* buffer) {
    return {rte_pktmbuf_mtod(buffer, const char*) + payload_at, buffer->pkt_len - payload_at};
  }

  const uint32_t request_size;
  const uint32_t response_size;

 private:
  /// Where a request holds this, each connection puts its key: eight letters.
  static constexpr std::string_view blank_key = "00000000";
  static constexpr uint16_t first_port = 1024;
  static constexpr uint16_t window = 0xffff;

  static uint32_t halves(uint32_t word) { return (word >> 16) + (word & 0xffff); }
  static uint16_t checksum(uint32_t sum) { return ~halves(halves(sum)); }

  /// Returns the sum of the addresses.
  template <To Goal>
  static uint32_t write_ip(uint8_t* at, uint32_t connection, uint32_t tcp_size) {
    constexpr bool up = Goal == To::server;
    if constexpr (V6) {
      const uint32_t prefix = htonl(0x2001'0db8);
      const uint32_t client = htonl(connection & 0xffff);
      const uint32_t server = htonl(0xffff'0000);
      const uint32_t header[] = {htonl(0x6000'0000),
                                 htonl(tcp_size << 16 | 0x0640),
                                 prefix,
                                 up ? client : server,
                                 0,
                                 htonl(1),
                                 prefix,
                                 up ? server : client,
                                 0,
                                 htonl(1)};
      std::memcpy(at, header, sizeof header);
      return 2 * (halves(prefix) + htons(1)) + halves(client) + halves(server);
    }
    const uint32_t client = htonl(0xc612'0000 | (connection & 0xffff));
    const uint32_t server = htonl(0xc613'0001);
    const uint32_t addresses = halves(client) + halves(server);
    const uint16_t length = htons(20 + tcp_size);
    *reinterpret_cast<rte_ipv4_hdr*>(at) = {
        .version_ihl = 0x45,
        .total_length = length,
        .fragment_offset = htons(0x4000),
        .time_to_live = 64,
        .next_proto_id = IPPROTO_TCP,
        .hdr_checksum =
            checksum(addresses + length + htons(0x4500) + htons(0x4000) + htons(0x4006)),
        .src_addr = up ? client : server,
        .dst_addr = up ? server : client};
    return addresses;
  }

  /// Only the bytes in which the requests differ are kept of each, so that many fit the cache.
  void keep_differences(const std::vector<std::string>& requests) {
    constexpr size_t shortest_gap = 32;
    first_request_ = requests.front();
    std::vector<bool> differs(request_size);
    for (const std::string& request : requests) {
      for (size_t at = 0; at < request_size; ++at) {
        if (request[at] != first_request_[at]) differs[at] = true;
      }
    }
    size_t end = 0;
    for (size_t at = 0; at < request_size; ++at) {
      if (!differs[at]) continue;
      if (differing_runs_.empty() || at - end >= shortest_gap) differing_runs_.push_back({at, 0});
      end = at + 1;
      differing_runs_.back().size = end - differing_runs_.back().start;
    }
    for (const std::string& request : requests) {
      for (const Run& run : differing_runs_) differences_.append(request, run.start, run.size);
    }
    differing_bytes_ = differences_.size() / requests.size();
  }

  /// These two return the payload's sum.
  uint32_t write_request(uint8_t* at, uint32_t connection) const {
    const uint32_t which = connection & request_mask_;
    std::memcpy(at, first_request_.data(), request_size);
    const char* own = differences_.data() + size_t{which} * differing_bytes_;
    for (const Run& run : differing_runs_) {
      std::memcpy(at + run.start, own, run.size);
      own += run.size;
    }
    if (key_at_ == std::string::npos) return request_sums_[which];
    const uint32_t key = connection & key_mask_;
    const uint64_t nibbles = (key & 0x0f0f'0f0f) | uint64_t{key >> 4 & 0x0f0f'0f0f} << 32;
    const uint64_t letters = nibbles + 0x6161'6161'6161'6161;
    std::memcpy(at + key_at_, &letters, sizeof letters);
    // At an odd place, each byte falls in the other half of its 16-bit word.
    const uint64_t added = std::rotl(letters - 0x3030'3030'3030'3030, key_at_ % 2 * 8);
    return request_sums_[which] + halves(added) + halves(added >> 32);
  }

  uint32_t write_response(uint8_t* at) const {
    std::memcpy(at, response_.data(), response_size);
    return response_sum_;
  }

  struct Run {
    size_t start;
    size_t size;
  };

  std::string first_request_;
  std::vector<Run> differing_runs_;
  std::string differences_;
  size_t differing_bytes_ = 0;  // In each request.
  std::vector<uint16_t> request_sums_;
  std::string response_;
  uint16_t response_sum_;
  size_t key_at_;
  uint32_t key_mask_;
  uint32_t request_mask_;
  uint16_t server_port_;
};

}  // namespace headgate::load
