#include "eviction.hpp"

#include "lifecycle.hpp"

namespace headgate::engine {
namespace {

/// A connection that was seen more recently is in use, or in the middle of its handshake.
constexpr uint32_t busy_ms = 1000;
/// The longest idle of this many is, on average, idler than eight ninths of all.
constexpr uint32_t idle_samples = 8;
/// What a burst of jumbo frames can take, and some replies.
constexpr uint32_t spare_blocks = 2048;

uint32_t idle_ms(const Context& cx, const Connection& c) { return cx.now_ms - c.seen_at_ms; }

uint32_t proven_count(const Context& cx) {
  return cx.table.size(Standing::established) + cx.table.size(Standing::pinned);
}

/// Keeping the lists in order of use would cost every packet two more cache lines, so they are
/// sampled in turn instead.
Connection& longest_idle(Context& cx, Standing standing) {
  Connection* idlest = cx.table.oldest(standing);
  for (uint32_t n = std::min(idle_samples, cx.table.size(standing)); n > 0; --n) {
    Connection& sample = *cx.table.oldest(standing);
    if (idle_ms(cx, sample) > idle_ms(cx, *idlest)) idlest = &sample;
    cx.table.move(sample, standing);
  }
  return *idlest;
}

Connection& longest_idle_proven(Context& cx) {
  // One that has just been proven is no reason to keep a table of pinned ones for ever.
  const bool only_pinned = cx.table.size(Standing::established) <= cx.reserve / 2 &&
                           cx.table.size(Standing::pinned) > cx.table.size(Standing::established);
  return longest_idle(cx, only_pinned ? Standing::pinned : Standing::established);
}

void evict(Context& cx, Connection& c, Event why) {
  cx.count(retire(cx, c) ? Event::evicted_and_reset : why);
}

void evict_oldest(Context& cx, Standing standing, uint32_t count, Event why) {
  cx.table.prefetch_oldest(standing, count);
  for (; count > 0; --count) evict(cx, *cx.table.oldest(standing), why);
}

uint32_t excess(uint32_t size, uint32_t limit) { return size > limit ? size - limit : 0; }

void trim_table(Context& cx) {
  flow::ConnectionTable& table = cx.table;
  while (table.size() > cx.capacity && table.size(Standing::half_open) > 0 &&
         idle_ms(cx, *table.oldest(Standing::half_open)) > busy_ms) {
    evict(cx, *table.oldest(Standing::half_open), Event::evicted_half_open);
  }
  evict_oldest(cx, Standing::closed,
               std::min(excess(table.size(), cx.capacity), table.size(Standing::closed)),
               Event::evicted_closed);

  // Only a proven connection can take a proven one's place.
  while (proven_count(cx) > cx.capacity) {
    Connection& c = longest_idle_proven(cx);
    if (idle_ms(cx, c) <= busy_ms && c.standing == Standing::established) {
      cx.stats.uninspected[Uninspected::table_full].add();
    }
    evict(cx, c, Event::evicted_idle);
  }
  while (table.size() > cx.capacity + cx.reserve) {
    if (table.size(Standing::half_open) > cx.reserve / 2) {
      evict(cx, *table.oldest(Standing::half_open), Event::evicted_half_open);
    } else {
      evict(cx, longest_idle(cx, Standing::unproven), Event::evicted_idle);
    }
  }
}

void free_blocks(Context& cx) {
  Connection& owner = cx.table[cx.journals.next_owner()];
  const Work* work = cx.extras.work_of(owner);
  if (work != nullptr && work->request) {
    give_up_request(cx, cx.table[cx.extras.oldest_request()->connection], Event::head_evicted);
  } else if (owner.journal != flow::none) {
    cx.journals.clear(owner.journal);
    owner.journal_lost = owner.server_seen;
  } else {
    cx.count(Event::evicted_and_reset);
    abort(cx, owner);
  }
}

}  // namespace

void make_room(Context& cx) {
  const uint32_t max_half_open = std::max(cx.capacity / 4, cx.reserve);
  if (const uint32_t count = excess(cx.table.size(Standing::half_open), max_half_open)) {
    evict_oldest(cx, Standing::half_open, count, Event::evicted_half_open);
  }
  if (cx.table.size() > cx.capacity) trim_table(cx);

  while (cx.extras.too_many_requests()) {
    give_up_request(cx, cx.table[cx.extras.oldest_request()->connection], Event::head_evicted);
  }
  while (cx.journals.blocks_available() < spare_blocks) free_blocks(cx);
  while (cx.extras.works_available() < Engine::burst_size) {
    Connection& c = cx.table[cx.extras.next_work().connection];
    evict(cx, c, Event::evicted_idle);
  }
}

bool is_crowded(Context& cx) {
  return proven_count(cx) >= cx.capacity && idle_ms(cx, longest_idle_proven(cx)) <= busy_ms;
}

bool retire(Context& cx, Connection& c) {
  bool resets = false;
  if (c.anchor != flow::none && !cx.watching) {
    const Work* work = cx.extras.work_of(c);
    const bool unfinished = work != nullptr && work->request && !c.picked_up;
    const bool irreplaceable = c.shifted || cx.extras.anchor_of(c).proxied;
    resets = unfinished || (irreplaceable && c.standing != Standing::closed);
  }
  if (resets) abort(cx, c);
  forget(cx, c);
  return resets;
}

}  // namespace headgate::engine
