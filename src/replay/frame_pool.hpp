#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "headgate/engine/io.hpp"
#include "headgate/net/packet.hpp"

namespace headgate::replay {

/// Buffers for an engine whose frames go nowhere.
class FramePool final : public engine::Io {
 public:
  explicit FramePool(uint32_t mtu) : least_capacity_(net::max_link_bytes + mtu) {}

  net::Frame copy_of(std::span<const uint8_t> bytes) {
    if (free_.empty()) free_.push_back(&buffers_.emplace_back(least_capacity_));
    Buffer* buffer = free_.back();
    free_.pop_back();
    buffer->resize(std::max(buffer->size(), bytes.size()));
    std::ranges::copy(bytes, buffer->begin());
    return {buffer->data(), buffer, static_cast<uint32_t>(bytes.size()),
            static_cast<uint32_t>(buffer->size())};
  }

  void transmit(net::Side /*to*/, std::span<const net::Frame> frames) override { release(frames); }

  void release(std::span<const net::Frame> frames) override {
    for (const net::Frame& frame : frames) free_.push_back(static_cast<Buffer*>(frame.buffer));
  }

  size_t allocate(std::span<net::Frame> frames) override {
    for (net::Frame& frame : frames) frame = copy_of({});
    return frames.size();
  }

 private:
  using Buffer = std::vector<uint8_t>;

  size_t least_capacity_;
  std::deque<Buffer> buffers_;
  std::vector<Buffer*> free_;
};

}  // namespace headgate::replay
