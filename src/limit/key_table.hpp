#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <limits>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "exact_waits.hpp"
#include "headgate/base/counter.hpp"
#include "headgate/base/table_memory.hpp"
#include "headgate/limit/limiter.hpp"
#include "log.hpp"
#include "notice_board.hpp"
#include "quotas.hpp"
#include "record_pool.hpp"
#include "share.hpp"
#include "slot_set.hpp"
#include "spin_lock.hpp"
#include "sweep.hpp"

namespace headgate::limit {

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

struct alignas(64) CoreState {
  CoreState(uint16_t index, size_t exact_calls) : waits(index, exact_calls) {}

  Events events;
  ExactWaits waits;
  uint32_t next_to_tidy = 0;
};

/// All that the threads of a host share.
class KeyTable {
 public:
  static constexpr uint32_t no_slot = std::numeric_limits<uint32_t>::max();

  explicit KeyTable(const Limiter::Options& options);

  [[nodiscard]] uint32_t slots() const { return static_cast<uint32_t>(lines.size() * 2); }
  Entry& entry(uint32_t slot) { return lines[slot / 2].entries[slot % 2]; }
  /// Not for Need::quiet, whose keys wait in a sweep.
  SlotSet& due(Need need) {
    return due_[static_cast<size_t>(need) - static_cast<size_t>(Need::far)];
  }
  Sweep& sweep_for(const Quota& quota) { return sweeps[quota.quiet_ns == long_quiet_ns ? 1 : 0]; }

  /// Takes no lock, so the entry may be another key's by the time that it is locked.
  uint32_t find(uint64_t hash);
  /// Finds or makes an entry. `no_slot` if all that it could take must be kept.
  uint32_t insert(uint64_t hash, const Quota& quota, base::Now now, Events& events);

  /// The entries that remember something. Exact until `census_slots` have been used.
  uint64_t count_keys(base::Now now);

  /// Gives a share the record that `detail` needs, or none.
  void keep_detail(Share& share, const ShareDetail& detail);
  void free_share(uint32_t index);

  // These two take no lock, so what they find must be checked in its entry.
  void for_each_used_slot(const std::function<void(uint32_t)>& visit);
  template <class Visit>
  void for_each_named_share(Visit visit) {
    Share share;
    for (uint32_t index = 1; index < shares.end(); ++index) {
      unlocked_copy(share, shares[index]);
      if (share.named && share.slot < slots()) visit(share);
    }
  }

  void on_wake(std::function<void()> wake);
  void arm() { armed_.exchange(true); }
  void wake();

  struct DetailRecord {
    ShareDetail detail;
    uint32_t next;
  };

  const size_t capacity;
  base::TableMemory<Line> lines;
  Quotas quotas;
  // Each has a record for every slot, and one for a borrower.
  RecordPool<Share, &Share::slot> shares;
  RecordPool<DetailRecord, &DetailRecord::next> details;
  Chunks chunks;
  std::vector<std::unique_ptr<CoreState>> workers;
  alignas(64) StoreStatus store;
  NoticeBoard notices;
  std::array<Sweep, 2> sweeps;
  std::atomic<uint32_t> clears{0};
  alignas(64) std::mutex borrowers;  ///< Never taken by a worker.

 private:
  static constexpr uint32_t census_slots = 1 << 15;

  uint32_t choose_victim(uint64_t hash, base::Now now);
  void note_first_use(uint32_t slot);

  std::vector<std::atomic<uint32_t>> first_used_;  // Each is a slot plus one, or zero.
  std::atomic<uint32_t> slots_used_{0};            // Stops soon after `first_used_` is full.
  std::array<SlotSet, 3> due_;
  std::array<SpinLock, 1024> insertions_;  // By hash, so that no key gets two entries.
  alignas(64) std::atomic<bool> armed_{false};
  std::atomic<const std::function<void()>*> wake_{nullptr};
  std::list<std::function<void()>> wakes_;  // Old ones stay, since a worker may be running one.
};

/// Zero marks an unused entry, so no key may be stored under it.
constexpr uint64_t stored(uint64_t hash) { return hash == 0 ? 1 : hash; }

constexpr int64_t to_ns(base::Now now) { return now.mono.time_since_epoch().count(); }

}  // namespace headgate::limit
