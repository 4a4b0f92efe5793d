#pragma once

#include "lifecycle.hpp"

namespace headgate::engine {

/// Chooses the connections to forget: for want of room, or because they are silent.
class Eviction {
 public:
  Eviction(Environment& env, Endpoints& endpoints, HeldFrames& held, Lifecycle& lifecycle)
      : env_(env), endpoints_(endpoints), held_(held), lifecycle_(lifecycle) {}

  /// Between bursts: evicts until the table has room for another.
  void make_room() {
    if (env_.table.size(Retention::half_open) > max_half_open_ || env_.table.size() > env_.capacity)
      trim();
  }
  /// Whether a new connection could only take the place of a busy one.
  bool is_crowded();
  /// Whether handshakes are being forgotten before they have had time to finish.
  bool is_flooded();

  /// Looks at a few connections, so that no burst waits long for it.
  void expire_some();
  [[nodiscard]] base::Instant next_expiry() const { return next_expiry_; }

 private:
  [[nodiscard]] uint32_t idle_ms(const Connection& c) const { return env_.now_ms - c.seen_at_ms; }
  [[nodiscard]] uint32_t proven_count() const;
  Connection& longest_idle(Retention retention);
  Connection& longest_idle_proven();
  void evict(Connection& c, Event why);
  void evict_oldest(Retention retention, uint32_t count, Event why);
  void trim();
  void expire(Connection& c, uint32_t configured_ms);

  Environment& env_;
  Endpoints& endpoints_;
  HeldFrames& held_;
  Lifecycle& lifecycle_;
  const uint32_t max_half_open_ = std::max(env_.capacity / 4, env_.reserve);
  base::Instant next_expiry_;
  flow::Index cursor_ = flow::no_index;
};

}  // namespace headgate::engine
