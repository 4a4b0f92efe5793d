#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include "headgate/base/time.hpp"
#include "headgate/config/jwt.hpp"
#include "headgate/jwt/keys.hpp"

namespace headgate::jwt {

/// The keys in force: the secret, and the last good set from the file or URL. Any thread may call
/// any method.
class KeySource {
 public:
  using Keys = std::shared_ptr<const std::vector<SigningKey>>;

  /// Each key in force has its serial at the place `serial % serial_places`. So a worker can tell
  /// with one load whether the key that signed a cached token has been withdrawn.
  static constexpr size_t serial_places = 256;
  using Serials = std::array<uint32_t, serial_places>;

  /// Reads a file at once, and throws base::BadInput if it is no good. A URL is left to load(), and
  /// starts with the keys that `earlier` had from it.
  KeySource(config::Jwt settings, const KeySource* earlier);

  [[nodiscard]] Keys keys() const;
  /// Whether load() has yet to be tried for a URL.
  [[nodiscard]] bool is_unloaded() const { return attempts() == 0; }

  /// Reads the file or URL again. A failure is logged and counted, and changes no key.
  void load(const std::stop_token& stop = {});
  /// Calls load() from time to time, and `after_load` after it, until it is stopped.
  void follow(const std::stop_token& stop, const std::function<void()>& after_load);
  /// Asks follow() to load early, for a token that no key fits. True if it will do so soon
  /// enough for the token to wait.
  bool hurry();

  [[nodiscard]] uint64_t attempts() const { return attempts_.load(std::memory_order_acquire); }
  [[nodiscard]] uint64_t failures() const { return failures_.load(std::memory_order_relaxed); }

  /// Copies the serials if they have changed since `version`, which it updates. It takes no lock.
  void copy_serials(uint64_t& version, Serials& serials) const {
    if (version_.load(std::memory_order_relaxed) != version) copy_changed_serials(version, serials);
  }

 private:
  void copy_changed_serials(uint64_t& version, Serials& serials) const;
  [[nodiscard]] std::string place() const;
  [[nodiscard]] base::Duration least_interval() const;
  void take(const std::string& text);
  void put_in_force(std::vector<SigningKey> keys);

  const config::Jwt settings_;
  std::atomic<uint64_t> version_{0};
  std::array<std::atomic<uint32_t>, serial_places> serials_{};
  std::atomic<uint64_t> attempts_{0};
  std::atomic<uint64_t> failures_{0};

  mutable std::mutex mutex_;  // Guards the rest.
  std::condition_variable_any hurried_;
  Keys keys_;
  std::string text_;  // That the keys were read from.
  std::string complaint_;
  base::Instant loaded_at_;
  uint32_t last_serial_ = 0;
  bool is_hurried_ = false;
};

}  // namespace headgate::jwt
