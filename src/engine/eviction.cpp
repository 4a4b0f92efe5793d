#include "eviction.hpp"

namespace headgate::engine {
namespace {

using std::chrono::milliseconds;

/// A connection that was seen more recently is in use, or in the middle of its handshake.
constexpr uint32_t busy_ms = 1000;
/// The longest idle of this many is, on average, idler than eight ninths of all.
constexpr uint32_t idle_samples = 8;

/// For closed connections, and those whose source is unchecked.
constexpr uint32_t brief_ms = 10'000;
/// The longest that a client waits between retransmissions is 120 s.
constexpr uint32_t dropped_ms = 130'000;
/// The usual idle time-out of QUIC.
constexpr uint32_t udp_ms = 30'000;
constexpr uint32_t dormant_ms = 24 * 3'600'000;

constexpr uint32_t expiry_step = 256;
constexpr milliseconds longest_round{4'000};
constexpr milliseconds longest_step{100};

uint32_t excess(uint32_t size, uint32_t limit) { return size > limit ? size - limit : 0; }

uint32_t idle_limit_ms(const Connection& c, uint32_t configured_ms) {
  if (c.retention() == Retention::closed || c.source() == SourceProof::unchecked) return brief_ms;
  if (c.protocol() == ClientProtocol::udp) return std::min(udp_ms, configured_ms);
  return c.refusal() == RefusalState::dropped ? dropped_ms : configured_ms;
}

}  // namespace

uint32_t Eviction::proven_count() const {
  return env_.table.size(Retention::dormant) + env_.table.size(Retention::established) +
         env_.table.size(Retention::pinned);
}

/// Keeping the lists in order of use would cost every packet two more cache lines, so they are
/// sampled in turn instead.
Connection& Eviction::longest_idle(Retention retention) {
  Connection* idlest = env_.table.oldest(retention);
  for (uint32_t n = std::min(idle_samples, env_.table.size(retention)); n > 0; --n) {
    Connection& sample = *env_.table.oldest(retention);
    if (idle_ms(sample) > idle_ms(*idlest)) idlest = &sample;
    env_.table.move(sample, retention);
  }
  return *idlest;
}

Connection& Eviction::longest_idle_proven() {
  if (env_.table.size(Retention::dormant) > 0) return longest_idle(Retention::dormant);
  // One that has just been proven is no reason to keep a table of pinned ones for ever.
  const uint32_t established = env_.table.size(Retention::established);
  const bool only_pinned =
      established <= env_.reserve / 2 && env_.table.size(Retention::pinned) > established;
  return longest_idle(only_pinned ? Retention::pinned : Retention::established);
}

void Eviction::evict(Connection& c, Event why) {
  env_.count(lifecycle_.retire(c) ? Event::evicted_and_reset : why);
}

void Eviction::evict_oldest(Retention retention, uint32_t count, Event why) {
  env_.table.prefetch_oldest(retention, count);
  for (; count > 0; --count) evict(*env_.table.oldest(retention), why);
}

void Eviction::trim() {
  flow::ConnectionTable& table = env_.table;
  evict_oldest(Retention::half_open, excess(table.size(Retention::half_open), max_half_open_),
               Event::evicted_half_open);
  while (table.size() > env_.capacity && table.size(Retention::half_open) > 0 &&
         idle_ms(*table.oldest(Retention::half_open)) > busy_ms) {
    evict(*table.oldest(Retention::half_open), Event::evicted_half_open);
  }
  evict_oldest(Retention::closed,
               std::min(excess(table.size(), env_.capacity), table.size(Retention::closed)),
               Event::evicted_closed);

  // Only a proven connection can take a proven one's place.
  while (proven_count() > env_.capacity) {
    Connection& c = longest_idle_proven();
    if (idle_ms(c) <= busy_ms && c.retention() == Retention::established) {
      env_.stats.uninspected[Uninspected::table_full].add();
    }
    evict(c, Event::evicted_idle);
  }
  while (table.size() > env_.capacity + env_.reserve) {
    if (table.size(Retention::half_open) > env_.reserve / 2) {
      evict(*table.oldest(Retention::half_open), Event::evicted_half_open);
    } else {
      evict(longest_idle(Retention::unproven), Event::evicted_idle);
    }
  }
}

bool Eviction::is_crowded() {
  return proven_count() >= env_.capacity && idle_ms(longest_idle_proven()) <= busy_ms;
}

bool Eviction::is_flooded() {
  return env_.table.size(Retention::half_open) >= max_half_open_ &&
         idle_ms(*env_.table.oldest(Retention::half_open)) <= busy_ms;
}

void Eviction::expire(Connection& c, uint32_t configured_ms) {
  const uint32_t limit = idle_limit_ms(c, configured_ms);
  if (idle_ms(c) < limit || held_.is_deciding(c)) {
    if (c.retention() == Retention::dormant) env_.table.move(c, Retention::pinned);
    return;
  }
  // A changed stream would be cut, a proxy's client unknown, and a count of unjudged requests
  // reset.
  const bool is_worth_keeping =
      c.source() == SourceProof::proven && c.retention() != Retention::closed &&
      !c.backend_gone() &&
      (c.offset != 0 || endpoints_.proxied(c) != nullptr || c.has(flow::pick_up));
  if (!is_worth_keeping || idle_ms(c) - limit >= dormant_ms) {
    lifecycle_.retire(c);
  } else if (c.retention() != Retention::dormant) {
    lifecycle_.end_tickets(c);
    env_.table.move(c, Retention::dormant);
  }
}

void Eviction::expire_some() {
  const auto idle = std::chrono::ceil<milliseconds>(env_.config->tables.idle);
  const flow::Index entries = env_.table.high_water();
  for (uint32_t n = std::min(expiry_step, entries); n > 0; --n) {
    cursor_ = cursor_ % entries + 1;
    if (Connection& c = env_.table[cursor_]; c.id != 0) expire(c, idle.count());
  }
  // Every entry is looked at once in a round.
  const base::Duration round = std::min(idle / 4, longest_round) + milliseconds(1);
  const base::Duration step = round * expiry_step / std::max(entries, 1U);
  next_expiry_ = env_.now.mono + std::min<base::Duration>(step, longest_step);
}

}  // namespace headgate::engine
