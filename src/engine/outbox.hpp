#pragma once

#include <array>
#include <optional>
#include <utility>

#include "headgate/engine/io.hpp"
#include "headgate/net/forge.hpp"

namespace headgate::engine {

/// Gathers frames, so that the Io is called once a burst and not once a frame.
class Outbox {
 public:
  explicit Outbox(Io& io) : io_(io) {}

  void send(net::Side to, const net::Frame& frame) {
    Batch& batch = sends_[static_cast<size_t>(to)];
    if (batch.add(frame)) io_.transmit(to, batch.take());
  }

  /// Sends frames at once, ahead of any that are gathered.
  void send_now(net::Side to, std::span<const net::Frame> frames) { io_.transmit(to, frames); }

  void release(const net::Frame& frame) {
    if (releases_.add(frame)) io_.release(releases_.take());
  }

  /// A buffer for a frame of `size` bytes, if there is one.
  std::optional<net::Frame> blank(uint32_t size = net::max_forged_bytes) {
    if (spares_.size == 0) spares_.size = io_.allocate({spares_.frames.data(), refill});
    if (spares_.size == 0 || spares_.frames[spares_.size - 1].capacity < size) return std::nullopt;
    return spares_.frames[--spares_.size];
  }

  void flush() {
    for (const net::Side to : {net::Side::inside, net::Side::outside}) {
      Batch& batch = sends_[static_cast<size_t>(to)];
      if (batch.size > 0) io_.transmit(to, batch.take());
    }
    if (releases_.size > 0) io_.release(releases_.take());
  }

  void release_spares() {
    if (spares_.size > 0) io_.release(spares_.take());
  }

 private:
  static constexpr size_t refill = 32;

  struct Batch {
    size_t size = 0;
    std::array<net::Frame, 64> frames;

    /// True when that fills it.
    bool add(const net::Frame& frame) {
      frames[size++] = frame;
      return size == frames.size();
    }
    std::span<const net::Frame> take() { return {frames.data(), std::exchange(size, 0)}; }
  };

  Io& io_;
  std::array<Batch, 2> sends_;
  Batch releases_;
  Batch spares_;
};

}  // namespace headgate::engine
