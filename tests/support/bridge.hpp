#pragma once

#include <array>
#include <cstring>
#include <deque>
#include <string_view>
#include <vector>

#include "headgate/config/load.hpp"
#include "headgate/engine/engine.hpp"
#include "support/frames.hpp"

namespace headgate::test {

/// An engine and its policy between two queues, on a clock that the test moves. Every buffer is an
/// allocation of its own, so that AddressSanitizer sees any byte read or written outside one.
class Bridge : engine::Io {
 public:
  explicit Bridge(std::string_view yaml, bool watch_only = false)
      : policy(with_small_tables(yaml), {}),
        engine({.connections = policy.config()->tables.connections, .watch_only = watch_only},
               policy.decider(0), *this) {}
  ~Bridge() override { engine.stop(now); }

  static config::Config with_small_tables(std::string_view yaml) {
    config::Config config = config::load_text(yaml);
    config.tables.connections = std::min(config.tables.connections, 4096U);
    config.tables.keys = std::min(config.tables.keys, 4096U);
    return config;
  }

  void receive(net::Side from, const std::vector<Bytes>& burst) {
    std::vector<net::Frame> frames;
    for (const Bytes& bytes : burst) {
      frames.push_back(make(bytes.size()));
      std::memcpy(frames.back().data, bytes.data(), bytes.size());
    }
    engine.advance(now);
    engine.process(from, frames, now);
  }

  /// Stops at each deadline on the way.
  void wait(base::Duration length) {
    const base::Instant end = now.mono + length;
    do {
      now.mono = std::clamp(engine.next_deadline(), now.mono + base::Duration(1), end);
      engine.advance(now);
    } while (now.mono < end);
    policy.maintain(now);
  }

  std::deque<Bytes>& sent(net::Side to) { return sent_[static_cast<size_t>(to)]; }

  base::Now now{base::Instant(std::chrono::hours(1)), std::chrono::seconds(1'699'996'400)};
  size_t buffers_out = 0;
  bool has_buffers = true;
  policy::Policy policy;
  engine::Engine engine;

 private:
  net::Frame make(uint32_t size) {
    ++buffers_out;
    auto* data = new uint8_t[size];
    return {data, data, size, size};
  }

  void transmit(net::Side to, std::span<const net::Frame> frames) override {
    for (const net::Frame& frame : frames)
      sent(to).emplace_back(base::as_text({frame.data, frame.size}));
    release(frames);
  }

  void release(std::span<const net::Frame> frames) override {
    for (const net::Frame& frame : frames) delete[] frame.data;
    buffers_out -= frames.size();
  }

  size_t allocate(std::span<net::Frame> frames) override {
    if (!has_buffers) return 0;
    frames[0] = make(1600);  // One at a time, so that `has_buffers` takes effect at once.
    return 1;
  }

  std::array<std::deque<Bytes>, 2> sent_;
};

}  // namespace headgate::test
