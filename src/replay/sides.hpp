#pragma once

#include <bitset>
#include <cstdint>
#include <vector>

#include "headgate/base/hash.hpp"
#include "headgate/config/config.hpp"
#include "headgate/net/packet.hpp"

namespace headgate::replay {

/// Tells which port of the appliance a captured packet would have come in by.
///
/// A connection's SYN shows who the client is. Failing that, the server is the end whose port the
/// configuration names, or else the one with the lower port. A packet without ports is a client's.
class Sides {
 public:
  explicit Sides(const config::Config& config);

  net::Side of(const net::Packet& packet);

 private:
  std::bitset<65536> named_ports_;
  base::Hasher hasher_{0};
  // The hashes of the connections whose SYN went against their ports. One may push another out.
  std::vector<uint64_t> reversed_;
};

}  // namespace headgate::replay
