#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "headgate/base/time.hpp"
#include "headgate/limit/core.hpp"
#include "headgate/limit/fleet.hpp"
#include "headgate/limit/quota.hpp"

namespace headgate::limit {

struct Stats {
  uint64_t capacity = 0;
  uint64_t keys = 0;            ///< That remember something. A sample, after 32,768 keys.
  uint64_t evictions = 0;       ///< Of entries that still remembered something.
  uint64_t overflows = 0;       ///< Look-ups that ended in a rule's overflow bucket.
  uint64_t log_merges = 0;      ///< Times that a sliding log, out of memory, kept as a later time.
  uint64_t share_refusals = 0;  ///< This host had used its share of a global limit, unconfirmed.
  uint64_t outage_decisions = 0;  ///< Made by `on_failure`.
  uint64_t exact_timeouts = 0;    ///< Exact calls that failed or were not answered in time.
  uint64_t exact_full = 0;        ///< Requests that found no room to wait for the store.
};

/// The counts of one host: a table of fixed size, each worker's way to it, and the store's.
/// Any thread may call any method, unless it says otherwise. None of them makes a worker wait.
class Limiter {
 public:
  struct Options {
    size_t keys = 1'000'000;
    unsigned workers = 1;
    size_t exact_calls = 8192;  ///< That one worker may wait for. One key gets a quarter of them.
  };

  explicit Limiter(const Options& options);
  ~Limiter();
  Limiter(const Limiter&) = delete;
  Limiter& operator=(const Limiter&) = delete;

  /// Equal specs give the same object. A key that comes with another quota than last time keeps
  /// what it has used. Throws base::BadInput for numbers out of range. Not for workers.
  const Quota& quota(const Spec& spec);

  /// Each is for one thread.
  Core& core(unsigned worker) { return *cores_[worker]; }
  Fleet& fleet() { return fleet_; }

  /// Charges nothing and makes no entry. Tokens that cores hold count as used.
  [[nodiscard]] Balance standing(const Quota& quota, uint64_t hash, base::Now now) const;
  /// The same with what was used. With the store's answer to question_about(), it goes by the
  /// fleet's count and what this host has yet to report. The wait is for a request of `given_cost`,
  /// or else of Spec::cost.
  [[nodiscard]] Usage usage(const Quota& quota, uint64_t hash, base::Now now,
                            const std::optional<Answer>& fleet = {},
                            std::optional<uint32_t> given_cost = {}) const;
  [[nodiscard]] static Call question_about(const Quota& quota, const Name& name,
                                           std::optional<uint32_t> cost = {});
  /// Forgets a key here, and on each core at its next tick. False if there was no entry.
  /// Connections that are open stay counted.
  bool clear(uint64_t hash);

  [[nodiscard]] Stats stats(base::Now now) const;

  /// Only once the workers have stopped: charges what they used of the tokens that they hold, so
  /// that the last report and the last save() are exact.
  void return_leases(base::Now now);

  using Sink = std::function<void(std::span<const uint8_t>)>;
  /// Gives the counts as versioned bytes, in pieces. Leaves out open connections, and keys that
  /// will have forgotten their use within `horizon`. Tokens that cores hold count as used.
  void save(base::Now now, base::Duration horizon, const Sink& sink) const;
  /// Before the workers and the fleet start: takes the joined pieces of a save(), and returns how
  /// many keys found room. Keys must hash as they did then. Limits may have changed, as in a
  /// reload. Throws base::BadInput, and takes no key, if the bytes are damaged or of another
  /// version.
  size_t restore(std::span<const uint8_t> bytes, base::Now now);

 private:
  std::unique_ptr<KeyTable> table_;
  std::vector<std::unique_ptr<Core>> cores_;
  Fleet fleet_;
};

}  // namespace headgate::limit
