#pragma once

#include <array>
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
    bool is_first = false;    ///< Nothing is known yet, and an answer is on its way.
    bool is_stale = false;    ///< `tag` has expired, and a healthy store's answer is on its way.
    bool should_ask = false;  ///< Call ask().
    bool is_guess = false;    ///< The store has never answered for this key.
  };

  PlanCache(size_t capacity, unsigned worker, Events& events);
  void configure(base::Duration lifetime, base::Duration timeout);

  void prefetch(uint64_t key_id) const {
    __builtin_prefetch(&line_of(key_id));
    asm volatile("");  // Or GCC deems the function pure and drops the call.
  }
  Reading read(uint64_t key_id, base::Instant now);
  /// False if there is no budget or room for the question, and the key stays as it was read.
  /// `client` is a hash of who asks.
  bool ask(uint64_t key_id, std::string_view api_key, uint64_t client, base::Instant now);
  /// True if any came.
  bool take_answers(base::Instant now);

  // For the serving thread.
  bool next_lookup(PlanLookup& lookup) { return lookups_.pop(lookup); }
  void answer(uint64_t key_id, PlanTag tag, bool failed);

 private:
  /// Invented keys cost the store at most 2,000 look-ups a second, for each worker. A key that
  /// has a plan gives its share back, so customers are not slowed by each other.
  static constexpr base::Duration miss_cost = std::chrono::microseconds(500);
  /// Half of that budget is a reserve, of which one client gets 20 look-ups a second. So a client
  /// that invents keys does not keep others' keys from being looked up.
  static constexpr base::Duration reserve_cost = std::chrono::milliseconds(50);
  static constexpr size_t max_in_flight = 4096;

  struct Entry {
    uint64_t key_id;
    base::Instant due;  // When it expires or, while asking, times out.
    PlanTag tag;
    bool known;
    bool asking;
    bool answered;
  };
  using Line = std::array<Entry, 4>;

  struct Answer {
    uint64_t key_id = 0;
    PlanTag tag = 0;
    bool failed = false;
  };

  [[nodiscard]] Line& line_of(uint64_t key_id) const {
    return lines_.data()[base::reduce(key_id, lines_.size())];
  }
  Entry* find(uint64_t key_id);
  bool spend_miss(uint64_t client, base::Instant now);
  Entry& make_room(uint64_t key_id, base::Instant now);
  void give_up(Entry& entry, base::Instant now);

  base::TableMemory<Line> lines_;
  base::Ring<PlanLookup> lookups_{max_in_flight};
  base::Ring<Answer> answers_{2 * max_in_flight};
  Events& events_;
  base::Duration lifetime_{};
  base::Duration timeout_{};
  base::Instant budget_whole_at_ = base::Instant::min();
  std::array<base::Instant, 1024> reserve_whole_at_{};
  unsigned worker_;
  bool store_failing_ = false;
};

}  // namespace headgate::policy
