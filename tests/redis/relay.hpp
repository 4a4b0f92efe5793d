#pragma once

#include <atomic>
#include <cstdint>
#include <thread>

#include "headgate/base/descriptor.hpp"

namespace headgate::redis::lab {

/// A TCP relay on loopback that plays a faulty network, or a service address that is moved.
class Relay {
 public:
  enum class Fault : uint8_t {
    none,
    partition,     ///< Nothing arrives, either way, and nothing is closed.
    lose_replies,  ///< Commands run, and their replies vanish.
    slow,          ///< Each reply is `slow_delay` late.
  };
  static constexpr auto slow_delay = std::chrono::seconds(1);

  explicit Relay(uint16_t target_port);

  [[nodiscard]] uint16_t port() const { return port_; }
  void set(Fault fault) { fault_ = fault; }
  /// For new connections.
  void point_at(uint16_t target_port) { target_port_ = target_port; }

 private:
  void run(const std::stop_token& stop);

  base::Descriptor listener_;
  uint16_t port_ = 0;
  std::atomic<uint16_t> target_port_;
  std::atomic<Fault> fault_{Fault::none};
  std::jthread thread_;
};

}  // namespace headgate::redis::lab
