#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

#include "events.hpp"
#include "headgate/base/ring.hpp"
#include "headgate/base/table_memory.hpp"
#include "headgate/base/time.hpp"
#include "headgate/policy/plan_lookups.hpp"
#include "plan_book.hpp"

namespace headgate::policy {

/// What one worker knows of the plans in the store, and its questions to the thread that serves it.
class PlanCache {
 public:
  struct Reading {
    PlanTag tag = 0;
    bool is_first = false;    ///< Nothing is known, or it has expired. Wait for the answer.
    bool is_stale = false;    ///< A healthy store's answer is on its way, and may replace `tag`.
    bool should_ask = false;  ///< Call ask().
    bool is_guess = false;    ///< The store has never answered for this key.
  };

  PlanCache(size_t capacity, unsigned worker, Events& events);
  void configure(base::Duration lifetime, base::Duration timeout);

  void prefetch(uint64_t key_id) const {
    __builtin_prefetch(&line_of(key_id));
    asm volatile("");  // Or GCC deems the function pure and drops the call.
  }
  Reading read(uint64_t key_id, base::Instant now) {
    Entry* entry = find(key_id);
    if (entry == nullptr) return {.should_ask = true, .is_guess = true};
    if (entry->asking || entry->outdated) return read_unsettled(*entry, now);
    return {.tag = static_cast<PlanTag>(entry->tag),
            .should_ask =
                now >= held_at(*entry) + refresh_after_ || now >= entry->time() + longest_trust_};
  }
  /// False if there is no budget or room for the question, and the key stays as it was read.
  /// `client` is a hash of who asks.
  bool ask(uint64_t key_id, std::string_view api_key, uint64_t client, base::Instant now);
  /// Whether the answer for a key that was asked for is still to come.
  bool is_pending(uint64_t key_id, base::Instant now);
  /// True if any came.
  bool take_answers(base::Instant now);

  // For the serving thread.
  bool next_lookup(PlanLookup& lookup) { return lookups_.pop(lookup); }
  void answer(uint64_t key_id, PlanTag tag, bool failed);
  void unchanged(base::Instant from, base::Instant to);

 private:
  /// Invented keys cost the store at most 2,000 look-ups a second, for each worker. A key that
  /// has a plan gives its share back, so customers are not slowed by each other.
  static constexpr base::Duration miss_cost = std::chrono::microseconds(500);
  /// Half of that budget is a reserve, of which one client gets 20 look-ups a second. So a client
  /// that invents keys does not keep others' keys from being looked up.
  static constexpr base::Duration reserve_cost = std::chrono::milliseconds(50);
  static constexpr size_t max_in_flight = 4096;

  /// The bits of a key's id that an entry keeps. Its line tells some of the others.
  static constexpr uint64_t id_mask = (uint64_t{1} << 52) - 1;

  struct [[gnu::packed]] Entry {
    uint64_t id : 52;
    uint64_t known : 1;
    uint64_t asking : 1;
    uint64_t answered : 1;
    uint64_t outdated : 1;  // It had expired when it was asked for, or the look-up failed.
    uint64_t time_ms : 40;  // When it was last asked for, or when that failed.
    uint64_t tag : 32;

    [[nodiscard]] base::Instant time() const {
      return base::Instant(std::chrono::milliseconds(static_cast<int64_t>(time_ms)));
    }
    void set_time(base::Instant time) {
      time_ms = time.time_since_epoch() / std::chrono::milliseconds(1);
    }
  };
  using Line = std::array<Entry, 4>;
  static_assert(sizeof(Line) == 64);

  struct Answer {
    uint64_t key_id = 0;
    PlanTag tag = 0;
    bool failed = false;
  };

  [[nodiscard]] Line& line_of(uint64_t key_id) const {
    return lines_.data()[base::reduce(key_id, lines_.size())];
  }
  Entry* find(uint64_t key_id) {
    for (Entry& entry : line_of(key_id)) {
      if (entry.id == (key_id & id_mask)) return &entry;
    }
    return nullptr;
  }
  /// The last time at which an entry that was answered is known to have been true.
  [[nodiscard]] base::Instant held_at(const Entry& entry) const {
    const base::Instant to = unchanged_to_.load(std::memory_order_acquire);  // Before its start.
    const base::Instant asked = entry.time();
    return asked >= unchanged_from_.load(std::memory_order_relaxed) ? std::max(asked, to) : asked;
  }
  [[nodiscard]] bool has_expired(const Entry& entry, base::Instant now) const {
    return entry.outdated || now >= held_at(entry) + lifetime_;
  }
  Reading read_unsettled(Entry& entry, base::Instant now);
  bool spend_miss(uint64_t client, base::Instant now);
  Entry& make_room(uint64_t key_id, base::Instant now);
  void give_up(Entry& entry, base::Instant now);

  base::TableMemory<Line> lines_;
  base::Ring<PlanLookup> lookups_{max_in_flight};
  base::Ring<Answer> answers_{2 * max_in_flight};
  Events& events_;
  base::Duration lifetime_{};
  base::Duration refresh_after_{};  // Early, so that a key in steady use is never held.
  base::Duration longest_trust_{};  // Of an entry that is not read again since nothing has changed.
  base::Duration timeout_{};
  std::atomic<base::Instant> unchanged_from_{base::never};
  std::atomic<base::Instant> unchanged_to_{};
  base::Instant budget_whole_at_ = base::Instant::min();
  std::array<base::Instant, 1024> reserve_whole_at_{};
  unsigned worker_;
  bool store_failing_ = false;
};

}  // namespace headgate::policy
