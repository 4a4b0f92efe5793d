#pragma once

#include <array>
#include <cstring>
#include <deque>
#include <memory>
#include <string_view>
#include <vector>

#include "headgate/config/load.hpp"
#include "headgate/engine/engine.hpp"
#include "support/frames.hpp"

namespace headgate::test {

/// An engine and its policy between two queues, on a clock that the test moves. Every buffer is an
/// allocation of its own, so that AddressSanitizer sees any byte read or written outside one.
class Bridge : engine::Io {
  std::unique_ptr<policy::Policy> own_policy_;
  bool takes_shortcuts_ = true;

 public:
  explicit Bridge(std::string_view yaml, bool watch_only = false)
      : own_policy_(new policy::Policy(with_small_tables(yaml), {})),
        policy(*own_policy_),
        engine(options(watch_only), policy.decider(0), *this) {}
  /// With a policy that outlives it, since making one takes much longer than making an engine.
  Bridge(policy::Policy& shared, base::Now start, bool watch_only = false,
         bool takes_shortcuts = true)
      : takes_shortcuts_(takes_shortcuts),
        now(start),
        policy(shared),
        engine(options(watch_only), policy.decider(0), *this) {}
  ~Bridge() override { engine.stop(now); }

  static config::Config with_small_tables(std::string_view yaml) {
    config::Config config = config::load_text(yaml);
    if (config.tables.connections > 16384) config.tables.connections = 4096;
    config.tables.keys = std::min(config.tables.keys, 4096U);
    return config;
  }

  void receive(net::Side from, const std::vector<Bytes>& burst) {
    for (const Bytes& bytes : burst) add_frame(bytes);
    process(from);
  }
  void receive_one(net::Side from, const Bytes& bytes) {
    add_frame(bytes);
    process(from);
  }

  /// Stops at each deadline on the way.
  void wait(base::Duration length) {
    const base::Instant end = now.mono + length;
    do {
      now.mono = std::clamp(engine.next_deadline(), now.mono + base::Duration(1), end);
      engine.advance(now);
    } while (now.mono < end);
    if (own_policy_) policy.maintain(now);
  }

  /// Replaces the engine, and loses whatever it would have sent at a stop. The counts carry on.
  void crash() {
    const auto before = sent_;
    engine.stop(now);
    sent_ = before;
    std::destroy_at(&engine);
    std::construct_at(&engine, options(false), policy.decider(0), static_cast<engine::Io&>(*this));
  }

  /// Replaces the engine with one that has the saved connections.
  size_t restart() {
    const std::vector<uint8_t> saved = engine.stop_and_save(now);
    crash();
    return engine.restore(saved, now);
  }

  std::deque<Bytes>& sent(net::Side to) { return sent_[static_cast<size_t>(to)]; }

  static constexpr base::Now first_start{base::Instant(std::chrono::hours(1)),
                                         std::chrono::seconds(1'699'996'400)};
  base::Now now = first_start;
  size_t buffers_out = 0;
  bool has_buffers = true;
  uint32_t tailroom = 0;  ///< Of the buffers that frames arrive in.
  policy::Policy& policy;
  engine::Engine engine;

 private:
  [[nodiscard]] engine::Engine::Options options(bool watch_only) const {
    return {.connections = policy.config()->tables.connections,
            .watch_only = watch_only,
            .takes_shortcuts = takes_shortcuts_};
  }

  void add_frame(const Bytes& bytes) {
    frames_.push_back(make(bytes.size(), tailroom));
    std::memcpy(frames_.back().data, bytes.data(), bytes.size());
  }

  void process(net::Side from) {
    engine.advance(now);
    engine.process(from, frames_, now);
    frames_.clear();
  }

  net::Frame make(uint32_t size, uint32_t more = 0) {
    ++buffers_out;
    auto* data = new uint8_t[size + more];
    return {data, data, size, size + more};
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

  std::vector<net::Frame> frames_;
  std::array<std::deque<Bytes>, 2> sent_;
};

}  // namespace headgate::test
