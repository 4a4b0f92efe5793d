#include "xdp_port.hpp"

#include <fmt/core.h>
#include <linux/if_xdp.h>
#include <sys/socket.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <chrono>
#include <filesystem>
#include <set>
#include <thread>
#include <utility>

#include "device_port.hpp"

namespace headgate::dpdk {
namespace {

/// The driver does not tell its sockets, but they are this process's only ones of their kind.
std::set<int> open_xdp_sockets() {
  std::set<int> sockets;
  std::error_code none;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", none)) {
    const int fd = std::stoi(entry.path().filename());
    int domain = 0;
    socklen_t size = sizeof domain;
    if (getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &size) == 0 && domain == AF_XDP) {
      sockets.insert(fd);
    }
  }
  return sockets;
}

}  // namespace

XdpPort::XdpPort(const PortSetup& setup, net::Side side, XdpHooks& hooks) : InterfacePort(setup) {
  // First, because under an XDP program igb refuses any MTU that would need larger buffers.
  hooks.make_room(side);
  bring_up(setup);
  // Counted anew in each round, because virtio adds queues when it gets an XDP program.
  while (sockets_.size() < interface_.queues().receive) {
    const unsigned wanted = interface_.queues().receive;
    hooks.make_room(side);
    // The driver opens at most the combined channels in one device, or else one queue, as on veth.
    const Interface::Queues bare = interface_.queues();
    const unsigned count =
        bare.combined ? std::min<unsigned>(bare.receive, wanted - sockets_.size()) : 1;
    open_device(setup,
                fmt::format("net_af_xdp{0}_{1},iface={2},start_queue={1},queue_count={3},"
                            "xdp_prog={4}",
                            interface_.index(), sockets_.size(), interface_.name(), count,
                            hooks.placeholder_path()),
                count);
  }
  transmit_queues_ = receive_queues_;
  transmit_queues_.resize(std::min<size_t>(sockets_.size(), interface_.queues().transmit));
  hooks.adopt(side, sockets_);
}

void XdpPort::open_device(const PortSetup& setup, const std::string& description, uint16_t queues) {
  const uint16_t device = find_device(setup, description);
  const rte_eth_conf conf{};
  setup.check(rte_eth_dev_configure(device, queues, queues, &conf), "configure");
  for (uint16_t index = 0; index < queues; ++index) {
    bind_queue(setup, {device, index});
    setup.check(rte_eth_tx_queue_setup(device, index, 0, SOCKET_ID_ANY, nullptr),
                "set up a transmit queue of");
  }
  // Before the start, which would otherwise clear the interface's flag and cut the bypass. Unlike a
  // socket's request for the mode, the flag stays when the process ends.
  setup.check(rte_eth_promiscuous_enable(device), "set promiscuous mode on");
  setup.check(rte_eth_dev_start(device), "start");
}

void XdpPort::bind_queue(const PortSetup& setup, Queue queue) {
  const std::set<int> before = open_xdp_sockets();
  const unsigned ring = std::min<unsigned>(std::bit_ceil(setup.dpdk.descriptors), max_ring);
  const auto bind = [&] {
    return rte_eth_rx_queue_setup(queue.device, queue.index, ring, SOCKET_ID_ANY, nullptr,
                                  setup.pool);
  };
  int result = bind();
  // The kernel frees a queue only some time after the process that had it has ended.
  while (result < 0 && retries_ < max_retries) {
    std::this_thread::sleep_for(++retries_ * std::chrono::milliseconds(300));
    result = bind();
  }
  setup.check(result, "bind an AF_XDP socket to");

  std::set<int> added = open_xdp_sockets();
  for (const int fd : before) added.erase(fd);
  setup.check(added.size() == 1 ? 0 : -ENOENT, "find in /proc the AF_XDP socket of");
  sockets_.push_back(*added.begin());
  receive_queues_.push_back(queue);
}

std::string XdpPort::description() const {
  xdp_options options{};
  socklen_t size = sizeof options;
  getsockopt(sockets_.front(), SOL_XDP, XDP_OPTIONS, &options, &size);
  return fmt::format("af_xdp on {}, in {} mode", interface_.driver(),
                     (options.flags & XDP_OPTIONS_ZEROCOPY) != 0 ? "zero-copy" : "copy");
}

uint64_t XdpPort::missed() {
  uint64_t total = 0;
  for (const int fd : sockets_) {
    xdp_statistics stats{};  // The driver's own count leaves out a full ring.
    socklen_t size = sizeof stats;
    getsockopt(fd, SOL_XDP, XDP_STATISTICS, &stats, &size);
    total += stats.rx_dropped + stats.rx_ring_full;
  }
  return total;
}

/// The kernel completes a frame that it could not send like any other, as when there is no link.
uint64_t XdpPort::unsent() {
  const uint64_t drops = interface_.transmit_drops().value_or(earlier_drops_);
  // Some drivers start their counts anew when they are reset.
  unsent_ += drops - std::min(drops, std::exchange(earlier_drops_, drops));
  return unsent_;
}

uint64_t XdpPort::buffer_shortages() const {
  uint64_t total = 0;
  for (const Queue& queue : receive_queues_) {
    rte_eth_stats stats{};
    if (queue.index == 0 && rte_eth_stats_get(queue.device, &stats) == 0) total += stats.rx_nombuf;
  }
  return total;
}

}  // namespace headgate::dpdk
