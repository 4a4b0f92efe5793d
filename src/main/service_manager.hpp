#pragma once

#include <systemd/sd-daemon.h>

#include <chrono>
#include <cstdint>
#include <string>

#include "headgate/base/time.hpp"

namespace headgate::main {

/// Tells systemd how the appliance stands (sd_notify(3)). Without systemd it does nothing.
class ServiceManager {
 public:
  ServiceManager() {
    uint64_t timeout_us = 0;
    if (sd_watchdog_enabled(0, &timeout_us) > 0) {
      watchdog_interval_ = std::chrono::microseconds(timeout_us) / 4;
    }
  }

  static void ready() { sd_notify(0, "READY=1"); }
  static void stopping() { sd_notify(0, "STOPPING=1"); }

  /// To be followed by ready(). Type=notify-reload needs the time, to match it with its signal.
  static void reloading() {
    const auto now = std::chrono::steady_clock::now().time_since_epoch();
    const std::string state =
        "RELOADING=1\nMONOTONIC_USEC=" + std::to_string(now / std::chrono::microseconds(1));
    sd_notify(0, state.c_str());
  }

  void feed_watchdog(base::Instant now) {
    if (watchdog_interval_ == base::Duration::zero() || now < next_feed_) return;
    sd_notify(0, "WATCHDOG=1");
    next_feed_ = now + watchdog_interval_;
  }

 private:
  base::Duration watchdog_interval_{};
  base::Instant next_feed_;
};

}  // namespace headgate::main
