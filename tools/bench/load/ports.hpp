#pragma once

#include <rte_cycles.h>
#include <rte_ethdev.h>

#include <span>
#include <stdexcept>

namespace headgate::load {

constexpr uint16_t client_port = 0;  ///< Faces the forwarder's outside.
constexpr uint16_t server_port = 1;

inline uint64_t cycles_in(double seconds) {
  return static_cast<uint64_t>(seconds * static_cast<double>(rte_get_tsc_hz()));
}

/// Returns the pool of their buffers.
inline rte_mempool* start_ports() {
  constexpr uint16_t descriptors = 1024;
  rte_mempool* pool =
      rte_pktmbuf_pool_create("load", 8191, 256, 0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);
  if (pool == nullptr) throw std::runtime_error("no memory for buffers");
  const rte_eth_conf defaults{};
  for (const uint16_t port : {client_port, server_port}) {
    if (rte_eth_dev_configure(port, 1, 1, &defaults) != 0 ||
        rte_eth_rx_queue_setup(port, 0, descriptors, SOCKET_ID_ANY, nullptr, pool) != 0 ||
        rte_eth_tx_queue_setup(port, 0, descriptors, SOCKET_ID_ANY, nullptr) != 0 ||
        rte_eth_dev_start(port) != 0) {
      throw std::runtime_error("two ports are needed, and one did not start");
    }
    if (const int error = rte_eth_promiscuous_enable(port); error != 0 && error != -ENOTSUP) {
      throw std::runtime_error("a port did not become promiscuous");
    }
  }
  return pool;
}

inline void wait_for_links() {
  const uint64_t deadline = rte_rdtsc() + cycles_in(10);
  for (const uint16_t port : {client_port, server_port}) {
    for (rte_eth_link link{}; rte_eth_link_get_nowait(port, &link) != 0 || !link.link_status;) {
      if (rte_rdtsc() > deadline) throw std::runtime_error("a link did not come up");
      rte_delay_us_sleep(1000);
    }
  }
}

inline void send_all(uint16_t port, std::span<rte_mbuf*> frames) {
  for (uint64_t deadline = 0; !frames.empty();) {
    frames = frames.subspan(rte_eth_tx_burst(port, 0, frames.data(), frames.size()));
    if (frames.empty()) return;
    if (deadline == 0) deadline = rte_rdtsc() + cycles_in(5);
    if (rte_rdtsc() > deadline) throw std::runtime_error("the forwarder stopped reading");
  }
}

}  // namespace headgate::load
