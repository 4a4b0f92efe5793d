#pragma once

#include <rte_ethdev.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "headgate/config/config.hpp"
#include "packet_socket.hpp"

namespace headgate::dpdk {

/// One queue of a port, for one thread.
struct Queue {
  uint16_t device = 0;
  uint16_t index = 0;
  PacketSocket* socket = nullptr;  ///< In place of the device.

  uint16_t receive(rte_mbuf** buffers, uint16_t most) const {
    if (socket != nullptr) return socket->receive(buffers, most);
    return rte_eth_rx_burst(device, index, buffers, most);
  }

  /// Returns how many it took. The caller still owns those after that many.
  uint16_t transmit(rte_mbuf** buffers, uint16_t count) const {
    if (socket != nullptr) return socket->transmit(buffers, count);
    return rte_eth_tx_burst(device, index, buffers, count);
  }
};

/// Runs an action while no worker is inside a driver.
using WhileWorkersPause = std::function<void(const std::function<void()>& action)>;

/// What every kind of port is opened with.
struct PortSetup {
  std::string place;  ///< For messages: the file and the key.
  config::Port port;
  config::Dpdk dpdk;
  rte_mempool* pool = nullptr;
  unsigned workers = 1;
  WhileWorkersPause while_workers_pause;

  /// Throws base::Failure with DPDK's own words, if `result` is negative.
  void check(int result, const char* attempt) const;
};

/// An open port. Workers use its queues; the rest is for one other thread at a time.
class Port {
 public:
  Port() = default;
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;
  virtual ~Port() = default;

  [[nodiscard]] const std::vector<Queue>& receive_queues() const { return receive_queues_; }
  [[nodiscard]] const std::vector<Queue>& transmit_queues() const { return transmit_queues_; }

  /// For the log: its driver, and the modes that the driver chose.
  [[nodiscard]] virtual std::string description() const = 0;
  /// The size of its RSS table, which counts through the workers. Zero without symmetric RSS.
  [[nodiscard]] virtual unsigned rss_entries() const { return 0; }
  [[nodiscard]] virtual bool has_link() const = 0;
  /// False if it takes only the frames that are addressed to it.
  [[nodiscard]] virtual bool is_promiscuous() const = 0;
  /// False where the driver cannot.
  virtual bool set_link(bool up) = 0;
  /// Frames lost so far before a worker saw them.
  virtual uint64_t missed() = 0;
  /// Frames that a transmit queue took, and that were then dropped.
  virtual uint64_t unsent() { return 0; }
  /// How often a received frame had to stay in its queue for want of a buffer.
  [[nodiscard]] virtual uint64_t buffer_shortages() const { return 0; }
  /// Why it can never carry a frame again, though a new process could open it.
  [[nodiscard]] virtual std::optional<std::string> fatal_fault() const = 0;

 protected:
  std::vector<Queue> receive_queues_;
  std::vector<Queue> transmit_queues_;
};

}  // namespace headgate::dpdk
