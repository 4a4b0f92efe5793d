#pragma once

#include <span>
#include <string>

#include "headgate/net/frame.hpp"

namespace headgate::dpdk {

/// What an AF_XDP port needs of whoever keeps the XDP programs. All may throw base::Failure.
class XdpHooks {
 public:
  virtual ~XdpHooks() = default;

  /// The path of a BPF object, with a map `xsks_map`, that the driver attaches for the time being.
  virtual std::string placeholder_path() = 0;
  /// The driver is about to attach it, and fails if any program is there.
  virtual void make_room(net::Side side) = 0;
  /// The port is open, with these sockets in the order of their queues.
  virtual void adopt(net::Side side, std::span<const int> sockets) = 0;
};

}  // namespace headgate::dpdk
