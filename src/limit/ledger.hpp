#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <vector>

#include "headgate/base/counter.hpp"
#include "headgate/base/table_memory.hpp"
#include "headgate/limit/host.hpp"
#include "log.hpp"
#include "notice_board.hpp"
#include "pool.hpp"
#include "quotas.hpp"
#include "slot_set.hpp"
#include "spin_lock.hpp"
#include "waits.hpp"

namespace headgate::limit {

/// Tokens that the store has not confirmed, and when the first of them was used.
struct Use {
  int64_t tokens = 0;
  int64_t since_ns = 0;
};

/// How soon a key should be reconciled.
enum class Need : uint8_t { none, far, near, urgent };

/// What a host knows of a key with a shared scope. The entry's lock guards it.
struct Share {
  State confirmed = 0;  ///< The fleet's state, as last heard.
  Name name{};
  Use pending;
  Use earlier;  ///< Pending too, from the window before.
  Use in_flight;
  int64_t heard_ns = 0;
  int64_t spent_until_ns = 0;  ///< An exact key: when the store said that it admits `spent_cost`.
  int64_t trusted_until_ns = 0;
  int64_t logged_ns = 0;  ///< An exact log: the newest time in the store, and how many it holds.
  uint32_t logged = 0;
  uint32_t spent_cost = 0;
  uint32_t on_cores = 0;
  uint32_t serial = 0;   ///< Of the call in flight, or zero.
  uint32_t epoch = 0;    ///< Differs from the link's when the store may lack `confirmed`.
  uint32_t divisor = 1;  ///< The entry's state is measured in the rate divided by this.
  Need need = Need::none;
  bool named = false;
  bool curious = false;  ///< Wants the fleet's state even with no use to report.
};

struct ShareRecord {
  Share share;
  // Read without the lock by those who go through the pool.
  std::atomic<uint64_t> tag;  ///< The start of the name, or zero.
  std::atomic<uint32_t> slot;
  uint32_t next;
};

/// What workers need to know of the store. Only the fleet's thread writes it.
struct Link {
  static constexpr int64_t unknown = std::numeric_limits<int64_t>::min();

  std::atomic<uint64_t> down{0};
  std::atomic<uint32_t> hosts{1};
  std::atomic<uint32_t> epoch{1};
  std::atomic<base::OnFailure> on_failure{base::OnFailure::local};
  std::atomic<int64_t> timeout_ns{Fleet::Settings{}.timeout.count()};
  /// From monotonic time to each group's clock.
  std::array<std::atomic<int64_t>, group_count> offset_ns;

  [[nodiscard]] bool is_down(const Name& name) const {
    return (down.load(std::memory_order_relaxed) >> group_of(name) & 1) != 0;
  }
  [[nodiscard]] int64_t offset_for(const Name& name, base::Now now) const {
    const int64_t known = offset_ns[group_of(name)].load(std::memory_order_relaxed);
    return known == unknown ? now.unix_offset.count() : known;
  }
};

enum class Event : uint8_t {
  eviction,
  overflow,
  share_refusal,
  outage_decision,
  exact_timeout,
  exact_full,
  count_
};
using Events = base::Counters<Event>;

struct alignas(64) Worker {
  Worker(uint16_t index, size_t exact_calls) : waits(index, exact_calls) {}

  Events events;
  Waits waits;
  uint32_t next_to_tidy = 0;
};

/// All that the threads of a host share.
class Ledger {
 public:
  static constexpr uint32_t no_slot = std::numeric_limits<uint32_t>::max();

  explicit Ledger(const Host::Options& options);

  [[nodiscard]] uint32_t slots() const { return static_cast<uint32_t>(lines.size() * 2); }
  Entry& entry(uint32_t slot) { return lines[slot / 2].entries[slot % 2]; }
  SlotSet& due(Need need) { return due_[static_cast<size_t>(need) - 1]; }

  /// Takes no lock, so the entry may be another key's by the time that it is locked.
  uint32_t find(uint64_t hash);
  /// Finds or makes an entry. `no_slot` if all that it could take must be kept.
  uint32_t insert(uint64_t hash, const Quota& quota, base::Now now, Events& events);

  /// The entries that remember something. Exact until `census_slots` have been used.
  uint64_t count_keys(base::Now now);

  void on_wake(std::function<void()> wake);
  void arm() { armed_.exchange(true); }
  void wake();

  const size_t capacity;
  base::TableMemory<Line> lines;
  Quotas quotas;
  Pool<ShareRecord> shares;
  Chunks chunks;
  std::vector<std::unique_ptr<Worker>> workers;
  Link link;
  NoticeBoard notices;
  std::atomic<uint32_t> clears{0};

 private:
  static constexpr uint32_t census_slots = 1 << 15;

  uint32_t choose_victim(uint64_t hash, base::Now now);
  void note_first_use(uint32_t slot);

  std::vector<std::atomic<uint32_t>> first_used_;  // Each is a slot plus one, or zero.
  std::atomic<uint32_t> slots_used_{0};            // Stops soon after `first_used_` is full.
  std::array<SlotSet, 3> due_;
  std::array<SpinLock, 1024> insertions_;  // By hash, so that no key gets two entries.
  alignas(64) std::atomic<bool> armed_{false};
  SpinLock wake_lock_;
  std::function<void()> wake_;
};

/// Zero marks an unused entry, so no key may be stored under it.
constexpr uint64_t stored(uint64_t hash) { return hash == 0 ? 1 : hash; }

constexpr int64_t to_ns(base::Now now) { return now.mono.time_since_epoch().count(); }

}  // namespace headgate::limit
