#pragma once

#include <atomic>
#include <cstdint>

#include "headgate/base/descriptor.hpp"

namespace headgate::base {

/// Wakes one thread that sleeps on a descriptor. A thread that polls never arms it, and then
/// ringing makes no system call.
class Doorbell {
 public:
  Doorbell();  ///< Throws base::Failure.

  /// Becomes readable at the first ring() after arm(). Only arm() may read it.
  [[nodiscard]] int descriptor() const { return event_.get(); }
  /// For the sleeper, before its last look for work.
  void arm();
  /// From any thread that has just queued work.
  void ring();

 private:
  Descriptor event_;
  std::atomic<bool> armed_{false};
  bool was_armed_ = false;
  uint64_t unread_ = 0;  // Rings that have disarmed it, and whose write may still be to come.
};

}  // namespace headgate::base
