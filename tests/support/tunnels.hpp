#pragma once

#include <string>
#include <vector>

#include "headgate/net/tunnel.hpp"
#include "support/frames.hpp"

// Wraps an untagged Ethernet frame in each kind of tunnel, plainly.
namespace headgate::test {

struct Wrapped {
  std::string name;
  net::Tunnel::Kind kind;
  bool by_balancers;
  Bytes frame;
};

/// `outer.client` is the tunnel's source.
inline std::vector<Wrapped> in_every_tunnel(const Bytes& frame, const Path& outer) {
  using Kind = net::Tunnel::Kind;
  const Bytes type = frame.substr(12, 2);
  const Bytes ip = frame.substr(14);
  const uint8_t protocol = type == be16(0x0800) ? 4 : 41;
  const auto in_ip = [&](uint8_t number, const Bytes& payload) {
    return ip_frame(outer, net::Side::outside, number, payload);
  };
  const auto in_udp = [&](uint16_t port, const Bytes& payload) {
    Path path = outer;
    path.server_port = port;
    return udp_frame(path, net::Side::outside, payload);
  };
  const Bytes macs = frame.substr(0, 12);
  const Bytes labels = be32(0x00010040) + be32(0x00020140);
  const Bytes word = be32(7);
  return {
      {"IP in IP", Kind::ip_in_ip, true, in_ip(protocol, ip)},
      {"GRE", Kind::gre, true, in_ip(47, be16(0) + type + ip)},
      {"GRE with a key and a sequence", Kind::gre, true,
       in_ip(47, be16(0x3000) + type + word + word + ip)},
      {"GUE", Kind::gue, true, in_udp(5555, be16(protocol) + be16(0) + ip)},
      {"GUE with options", Kind::gue, true,
       in_udp(19523, be16(0x0200 | protocol) + be16(0) + word + word + ip)},
      {"GUE variant 1", Kind::gue, true, in_udp(6080, ip)},
      {"GRE of Ethernet", Kind::gre, false, in_ip(47, be32(0x6558) + frame)},
      {"ERSPAN I", Kind::erspan, false, in_ip(47, be32(0x88be) + frame)},
      {"ERSPAN II", Kind::erspan, false,
       in_ip(47, be32(0x100088be) + word + be32(0x10000001) + word + frame)},
      {"ERSPAN III", Kind::erspan, false,
       in_ip(47,
             be32(0x100022eb) + word + be32(0x20000001) + word + be32(1) + word + word + frame)},
      {"VXLAN", Kind::vxlan, false, in_udp(4789, be32(0x08000000) + be32(123 << 8) + frame)},
      {"Geneve", Kind::geneve, false, in_udp(6081, be32(0x01006558) + word + word + frame)},
      {"Geneve of IP", Kind::geneve, false, in_udp(6081, be16(0) + type + word + ip)},
      {"MPLS", Kind::mpls, false, macs + be16(0x8847) + labels + ip},
      {"MPLS pseudowire", Kind::mpls, false, macs + be16(0x8847) + labels + be32(0) + frame},
      {"PPPoE", Kind::pppoe, false,
       macs + be32(0x81000007) + be16(0x8864) + be32(0x11000001) + be16(ip.size() + 2) +
           be16(protocol == 4 ? 0x21 : 0x57) + ip},
  };
}

}  // namespace headgate::test
