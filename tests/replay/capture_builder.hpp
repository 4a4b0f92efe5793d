#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "headgate/net/packet.hpp"

// Captures made byte by byte. No checksum is filled in, as on a host with offloads.
namespace headgate::replay::testing {

template <class Number>
std::string little_endian(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

inline std::string be16(uint16_t number) { return little_endian(__builtin_bswap16(number)); }
inline std::string be32(uint32_t number) { return little_endian(__builtin_bswap32(number)); }

/// The IP packets of one TCP connection, from 192.0.2.7 or 2001:db8::7.
struct Conversation {
  bool v6 = false;
  uint16_t client_port = 40000;
  uint16_t server_port = 80;
  uint32_t client_seq = 1000;
  uint32_t server_seq = 5000;
  std::vector<std::string> packets;

  Conversation& open() {
    add(true, "", net::tcp::syn);
    add(false, "", net::tcp::syn | net::tcp::ack);
    return send("");
  }

  Conversation& send(std::string_view bytes) { return add(true, bytes, net::tcp::ack); }

  Conversation& get(const std::string& target) {
    send("GET " + target + " HTTP/1.1\r\nHost: a.example\r\n\r\n");
    return answer();
  }

  Conversation& answer() { return add(false, "HTTP/1.1 204 No Content\r\n\r\n", net::tcp::ack); }

  Conversation& add(bool from_client, std::string_view bytes, uint8_t flags) {
    uint32_t& seq = from_client ? client_seq : server_seq;
    const std::string ports =
        from_client ? be16(client_port) + be16(server_port) : be16(server_port) + be16(client_port);
    const std::string tcp = ports + be32(seq) + be32(from_client ? server_seq : client_seq) +
                            be16(0x5000 | flags) + be16(0xffff) + be32(0) + std::string(bytes);
    seq += bytes.size() + ((flags & net::tcp::syn) != 0 ? 1 : 0);
    const std::string network = v6 ? be32(0x20010db8) + be32(0) + be32(0) + be16(0) : be16(0xc000);
    const std::string client = network + be16(v6 ? 7 : 0x207);
    const std::string server = network + be16(v6 ? 1 : 0x201);
    const std::string header = v6 ? be32(0x60000000) + be16(tcp.size()) + be16(0x0640)
                                  : be16(0x4500) + be16(20 + tcp.size()) + be16(packets.size()) +
                                        be16(0) + be32(0x40060000);
    packets.push_back(header + (from_client ? client + server : server + client) + tcp);
    return *this;
  }
};

/// The LINKTYPE_ numbers of the file formats.
enum class Link : uint16_t {
  null = 0,
  ethernet = 1,
  raw = 101,
  wifi = 105,
  loop = 108,
  cooked = 113,
  cooked_v2 = 276
};

/// `interface` shows in cooked headers only.
inline std::string on_link(Link link, const std::string& ip, uint16_t interface = 1) {
  const bool v6 = ip[0] >> 4 == 6;
  const std::string type = be16(v6 ? 0x86dd : 0x0800);
  const std::string sender = be32(0x02000000) + be16(interface) + be16(0);
  switch (link) {
    case Link::null: return little_endian<uint32_t>(v6 ? 30 : 2) + ip;
    case Link::loop: return be32(v6 ? 24 : 2) + ip;
    case Link::ethernet: return std::string(12, '\2') + type + ip;
    case Link::cooked: return be16(0) + be16(1) + be16(6) + sender + type + ip;
    case Link::cooked_v2: return type + be16(0) + be32(interface) + be32(0x10006) + sender + ip;
    default: return ip;
  }
}

inline std::vector<std::string> on_link(Link link, std::vector<std::string> packets) {
  for (std::string& packet : packets) packet = on_link(link, packet);
  return packets;
}

constexpr uint32_t capture_start = 1'700'000'000;

/// The frames are a millisecond apart.
inline std::string pcap_of(Link link, const std::vector<std::string>& frames,
                           uint32_t snap_length = 262144) {
  const auto word = little_endian<uint32_t>;
  std::string file = word(0xa1b2c3d4) + word(0x00040002) + word(0) + word(0) + word(snap_length) +
                     word(static_cast<uint32_t>(link));
  uint32_t microseconds = 0;
  for (const std::string& frame : frames) {
    const std::string kept = frame.substr(0, snap_length);
    file +=
        word(capture_start) + word(microseconds) + word(kept.size()) + word(frame.size()) + kept;
    microseconds += 1000;
  }
  return file;
}

inline std::string pcapng_of(Link link, const std::vector<std::string>& frames) {
  const auto word = little_endian<uint32_t>;
  const auto block = [&](uint32_t type, std::string body) {
    body.resize((body.size() + 3) / 4 * 4);
    return word(type) + word(body.size() + 12) + body + word(body.size() + 12);
  };
  std::string file = block(0x0a0d0d0a, word(0x1a2b3c4d) + word(1) + std::string(8, '\xff')) +
                     block(1, word(static_cast<uint32_t>(link)) + word(262144));
  uint64_t microseconds = capture_start * 1'000'000ULL;
  for (const std::string& frame : frames) {
    file += block(6, word(0) + word(microseconds >> 32) + word(microseconds) + word(frame.size()) +
                         word(frame.size()) + frame);
    microseconds += 1000;
  }
  return file;
}

}  // namespace headgate::replay::testing
