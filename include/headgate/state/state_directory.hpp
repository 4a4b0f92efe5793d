#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "headgate/base/hash.hpp"
#include "headgate/policy/policy.hpp"

// What outlasts the process: the files in `state_dir`.
namespace headgate::state {

class StateFiles;

/// Reads and writes the state. Without a directory it has a fresh secret, and keeps nothing. A file
/// that cannot be read or written costs a warning, and never throws.
class StateDirectory {
 public:
  /// Throws base::Failure if the directory cannot be opened, or another process has it.
  explicit StateDirectory(const std::optional<std::string>& directory);
  ~StateDirectory();

  [[nodiscard]] bool keeps_state() const { return files_ != nullptr; }

  /// Saved keys and connections are known only by their hashes, so this is the same after a
  /// restart. Each purpose has its own.
  [[nodiscard]] base::Hasher hasher(std::string_view purpose) const;

  /// Counts, bans and exemptions. Before the workers and the sync thread start.
  void restore(policy::Policy& policy) const;

  /// Gives each worker's saved connections to `restore`, which returns how many it took. They are
  /// deleted first, since a connection that has moved on would be corrupted by its old state.
  using RestoreWorker = std::function<size_t(size_t worker, std::span<const uint8_t>)>;
  void restore_connections(size_t workers, const RestoreWorker& restore) const;
  void save_connections(std::span<const std::vector<uint8_t>> by_worker) const;

 private:
  friend class Saver;

  void save_secret() const;

  std::unique_ptr<StateFiles> files_;
  base::Hasher::Secret secret_ = base::Hasher::random_secret();
};

/// Saves counts, bans and exemptions every few seconds, on a thread of its own.
class Saver {
 public:
  Saver(const StateDirectory& state_dir, policy::Policy& policy);
  ~Saver();

  /// Once nothing changes them any more: saves them for the last time.
  void finish();

 private:
  class Writer;
  std::unique_ptr<Writer> writer_;
};

}  // namespace headgate::state
