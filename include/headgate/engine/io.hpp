#pragma once

#include <cstddef>
#include <span>

#include "headgate/net/frame.hpp"

namespace headgate::engine {

/// Where an engine's frames go and its empty buffers come from. Every frame that an engine is given
/// or allocates comes back exactly once, through transmit() or release().
class Io {
 public:
  virtual ~Io() = default;

  /// Sends the frames in order, at their present size, and frees any that the port will not take.
  virtual void transmit(net::Side to, std::span<const net::Frame> frames) = 0;
  virtual void release(std::span<const net::Frame> frames) = 0;
  /// Fills as many as it can with buffers that hold a frame of the MTU, and returns how many.
  virtual size_t allocate(std::span<net::Frame> frames) = 0;
};

}  // namespace headgate::engine
