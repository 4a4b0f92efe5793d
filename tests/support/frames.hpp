#pragma once

#include <arpa/inet.h>

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "headgate/base/address.hpp"
#include "headgate/base/bytes.hpp"
#include "headgate/net/frame.hpp"

// Builds and reads frames for tests, plainly, and without the code under test.
namespace headgate::test {

using Bytes = std::string;

constexpr uint8_t fin = 1, syn = 2, rst = 4, psh = 8, ack = 16, urg = 32;

inline Bytes be16(uint32_t value) {
  return {static_cast<char>(value >> 8), static_cast<char>(value)};
}
inline Bytes be32(uint32_t value) {
  Bytes bytes(4, '\0');
  base::store_be32(bytes.data(), value);
  return bytes;
}

/// In one allocation, where `+` would make several. They would be much of a fuzzer's time.
template <class... Parts>
Bytes join(const Parts&... parts) {
  Bytes all((parts.size() + ...), '\0');
  char* end = all.data();
  ((end += parts.copy(end, parts.size())), ...);
  return all;
}

inline uint16_t internet_checksum(const Bytes& bytes) {
  uint64_t total = 0;
  const char* at = bytes.data();
  size_t left = bytes.size();
  for (; left >= 8; left -= 8, at += 8) {
    const uint64_t words = base::load_be64(at);
    total += (words >> 32) + (words & 0xffff'ffff);
  }
  for (size_t i = 0; i < left; ++i) total += static_cast<uint8_t>(at[i]) << (i % 2 ? 0 : 8);
  while (total > 0xffff) total = (total >> 16) + (total & 0xffff);
  return ~total;
}

struct Path {
  std::string client = "192.0.2.7";
  uint16_t client_port = 40000;
  uint16_t server_port = 80;
  std::vector<uint16_t> vlans;
  bool extension = false;  ///< An IPv4 option, or an IPv6 extension header.

  [[nodiscard]] bool v6() const { return client.find(':') != std::string::npos; }

  [[nodiscard]] Bytes addresses(net::Side from) const {
    const bool is_v6 = v6();
    const size_t size = is_v6 ? 16 : 4;
    const size_t client_at = from == net::Side::outside ? 0 : size;
    const auto put = [&](const char* text, char& place) {
      if (inet_pton(is_v6 ? AF_INET6 : AF_INET, text, &place) != 1)
        throw std::invalid_argument(text);
    };
    Bytes both(2 * size, '\0');
    put(client.c_str(), both[client_at]);
    put(is_v6 ? "2001:db8:ffff::1" : "203.0.113.1", both[size - client_at]);
    return both;
  }

  [[nodiscard]] Bytes ports(net::Side from) const {
    return from == net::Side::outside ? be32(client_port << 16 | server_port)
                                      : be32(server_port << 16 | client_port);
  }

  [[nodiscard]] Bytes link(net::Side from) const {
    Bytes header = from == net::Side::outside ? "serverclient" : "clientserver";
    for (size_t i = 0; i < vlans.size(); ++i) {
      header += be16(i + 1 < vlans.size() ? 0x88a8 : 0x8100) + be16(vlans[i]);
    }
    return header + be16(v6() ? 0x86dd : 0x0800);
  }
};

struct Segment {
  uint32_t seq = 0;
  uint32_t ack = 0;
  uint8_t flags = test::ack;
  Bytes data;
  uint16_t window = 0xffff;
  std::optional<std::pair<uint32_t, uint32_t>> timestamps;
  std::vector<std::pair<uint32_t, uint32_t>> sack;
  Bytes options;  ///< Any others, a multiple of four bytes.
};

/// `fragment` is IPv4's field: the offset in eights, and 0x2000 if more follow.
inline Bytes ip_frame(const Path& path, net::Side from, uint8_t protocol, const Bytes& payload,
                      std::optional<uint16_t> fragment = {}) {
  if (path.v6()) {
    Bytes rest = payload;
    uint8_t next = protocol;
    if (fragment) {
      rest = be16(std::exchange(next, 44) << 8) + be16(*fragment << 3 | *fragment >> 13) + be32(7) +
             rest;
    }
    if (path.extension) rest = be16(std::exchange(next, 60) << 8) + be16(0x0104) + be32(0) + rest;
    return join(path.link(from), be32(6U << 28), be32(rest.size() << 16 | next << 8 | 64),
                path.addresses(from), rest);
  }
  const Bytes option = path.extension ? "\1\1\1\1" : "";
  Bytes header =
      join(be32((0x45 + option.size() / 4) << 24 | (20 + option.size() + payload.size())),
           be32(7 << 16 | fragment.value_or(0x4000)), be32(64 << 24 | protocol << 16),
           path.addresses(from), option);
  base::store_be16(&header[10], internet_checksum(header));
  return join(path.link(from), header, payload);
}

inline Bytes tcp_bytes(const Path& path, net::Side from, const Segment& segment) {
  Bytes options;
  if (segment.timestamps) {
    options +=
        be32(0x0101080a) + be32(segment.timestamps->first) + be32(segment.timestamps->second);
  }
  if (!segment.sack.empty()) options += be32(0x01010502 + 8 * segment.sack.size());
  for (const auto& [left, right] : segment.sack) options += be32(left) + be32(right);
  options += segment.options;
  Bytes tcp = join(path.ports(from), be32(segment.seq), be32(segment.ack),
                   be32((5 + options.size() / 4) << 28 | segment.flags << 16 | segment.window),
                   be32(0), options, segment.data);
  base::store_be16(&tcp[16],
                   internet_checksum(join(path.addresses(from), be32(6 << 16 | tcp.size()), tcp)));
  return tcp;
}

inline Bytes tcp_frame(const Path& path, net::Side from, const Segment& segment) {
  return ip_frame(path, from, 6, tcp_bytes(path, from, segment));
}

inline Bytes udp_frame(const Path& path, net::Side from, const Bytes& data) {
  return ip_frame(path, from, 17, path.ports(from) + be16(8 + data.size()) + be16(0) + data);
}

inline void read_options(const Bytes& options, Segment& segment) {
  for (size_t at = 0; at < options.size();) {
    const size_t size = options[at] <= 1 ? 1 : static_cast<uint8_t>(options.at(at + 1));
    const auto word = [&](size_t offset) {
      return base::load_be32(&options.at(at + offset + 3) - 3);
    };
    if (options[at] == 8) segment.timestamps = {word(2), word(6)};
    for (size_t block = 2; options[at] == 5 && block < size; block += 8) {
      segment.sack.emplace_back(word(block), word(block + 4));
    }
    at += std::max<size_t>(size, 1);
  }
}

/// Nothing unless the frame is TCP on this path, with its tags, and with sound lengths and
/// checksums.
inline std::optional<Segment> read_frame(const Path& path, net::Side from, const Bytes& frame) {
  const Bytes link = path.link(from);
  if (!frame.starts_with(link)) return std::nullopt;
  const Bytes ip = frame.substr(link.size());
  const Bytes addresses = path.addresses(from);
  if (ip.compare(path.v6() ? 8 : 12, addresses.size(), addresses) != 0) return std::nullopt;
  const size_t header = path.v6() ? (ip[6] == 60 ? 48 : 40) : (ip[0] & 15) * 4;
  const size_t size = path.v6() ? 40 + base::load_be16(&ip[4]) : base::load_be16(&ip[2]);
  if (size != ip.size() || (!path.v6() && internet_checksum(ip.substr(0, header)) != 0)) {
    return std::nullopt;
  }
  const Bytes tcp = ip.substr(header);
  if (!tcp.starts_with(path.ports(from)) ||
      internet_checksum(addresses + be16(6) + be16(tcp.size()) + tcp) != 0) {
    return std::nullopt;
  }
  const size_t data_at = (static_cast<uint8_t>(tcp[12]) >> 4) * 4;
  Segment segment{base::load_be32(&tcp[4]), base::load_be32(&tcp[8]), static_cast<uint8_t>(tcp[13]),
                  tcp.substr(data_at), base::load_be16(&tcp[14])};
  read_options(tcp.substr(20, data_at - 20), segment);
  return segment;
}

}  // namespace headgate::test
