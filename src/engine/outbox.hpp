#pragma once

#include <array>
#include <optional>
#include <utility>

#include "headgate/engine/io.hpp"
#include "headgate/engine/stats.hpp"
#include "headgate/net/forge.hpp"

namespace headgate::engine {

/// A packet whose frame has yet to be sent, held or freed. It can only be moved.
struct OwnedPacket : net::Packet {
  OwnedPacket() = default;
  explicit OwnedPacket(const net::Packet& packet) : net::Packet(packet) {}
  OwnedPacket(OwnedPacket&&) = default;
  OwnedPacket& operator=(OwnedPacket&&) = default;
};

/// Proof that a frame was sent, held or freed. A function that takes an OwnedPacket returns one,
/// so a path that forgets its frame does not compile.
class [[nodiscard]] Disposed {
  friend class Outbox;
  friend class HeldFrames;
  explicit Disposed(const OwnedPacket& /*packet*/) {}
};

/// For the caller at which a frame's ownership began.
inline void done(Disposed /*proof*/) {}

/// Gathers frames, so that the Io is called once a burst and not once a frame.
class Outbox {
 public:
  /// One that only watches makes no frames of its own.
  Outbox(Io& io, Stats& stats, bool watches) : io_(io), stats_(stats), watches_(watches) {}

  Disposed send(net::Side to, OwnedPacket&& packet) {
    send_made(to, packet.frame);
    return Disposed(packet);
  }
  Disposed release(OwnedPacket&& packet) {
    if (releases_.add(packet.frame)) io_.release(releases_.take());
    return Disposed(packet);
  }
  Disposed drop(OwnedPacket&& packet, Drop reason) {
    stats_.drops[reason].add();
    return release(std::move(packet));
  }

  /// A buffer for a frame of `size` bytes. A shortage is counted.
  std::optional<net::Frame> blank(uint32_t size = net::max_forged_bytes) {
    return has_spare(size) ? std::optional(spares_.frames[--spares_.size]) : std::nullopt;
  }
  /// Sends a segment of our own, unless there is no buffer for it.
  void send_forged(const net::Route& route, net::Side to, const net::Segment& segment) {
    if (!has_spare(net::max_forged_bytes)) return;
    Batch& batch = sends_[static_cast<size_t>(to)];
    const bool is_full = batch.add(spares_.frames[--spares_.size]);
    net::forge(route, to, segment, batch.frames[batch.size - 1]);
    if (is_full) io_.transmit(to, batch.take());
  }
  /// Sends what was written to a blank().
  void send_made(net::Side to, const net::Frame& frame) {
    Batch& batch = sends_[static_cast<size_t>(to)];
    if (batch.add(frame)) io_.transmit(to, batch.take());
  }

  /// Sends frames at once, ahead of any that are gathered.
  void send_now(net::Side to, std::span<const net::Frame> frames) { io_.transmit(to, frames); }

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

  bool has_spare(uint32_t size) {
    if (spares_.size == 0) {
      if (watches_) return false;
      spares_.size = io_.allocate({spares_.frames.data(), refill});
    }
    const bool fits = spares_.size > 0 && spares_.frames[spares_.size - 1].capacity >= size;
    if (!fits) stats_.drops[Drop::no_buffer].add();
    return fits;
  }

  Io& io_;
  Stats& stats_;
  bool watches_;
  std::array<Batch, 2> sends_;
  Batch releases_;
  Batch spares_;
};

}  // namespace headgate::engine
