// The fast way to admit a request of a `global` key that is far from its limit. It does what
// Account::decide() would, in the case that needs no more than the entry and its Share.

#include "headgate/limit/core.hpp"
#include "key_table.hpp"
#include "window.hpp"

namespace headgate::limit {
namespace {

/// Charges a token bucket if `margin` tokens would be left.
bool charge_bucket_with_margin(const Rate& rate, State& state, int64_t cost, int64_t margin,
                               int64_t now_ns) {
  const Wide drained = Wide{now_ns} * rate.count;
  const Wide full_at = std::max(state, drained) + Wide{cost} * rate.period_ns;
  if (full_at - drained + Wide{margin} * rate.period_ns > rate.depth) return false;
  state = full_at;
  return true;
}

/// The same for a window, which must be that of the use that is pending. Times are Unix times.
bool charge_window_with_margin(const Rate& rate, State& state, int64_t cost, int64_t margin,
                               int64_t pending_ns, int64_t now_ns) {
  Window window(rate, state, now_ns);
  if (pending_ns < window.start_ns() || !window.fits(cost + margin)) return false;
  window.book(cost, now_ns);
  state = window.state();
  return true;
}

bool charge_quietly(KeyTable& table, const Quota& quota, State& state, Share& share, int64_t cost,
                    base::Now now) {
  if (share.need == Need::none || share.rebase || share.detail != 0 || share.divisor != 1 ||
      share.pending.tokens <= 0 || table.store.is_down(share.name) ||
      table.notices.may_hold(share.name)) {
    return false;
  }
  const Wide wide_margin = quiet_margin(quota, share.pending.tokens + cost,
                                        table.store.hosts.load(std::memory_order_relaxed));
  if (wide_margin > quota.rate.capacity) return false;
  const auto margin = static_cast<int64_t>(wide_margin);
  const int64_t now_ns = to_ns(now);
  if (quota.rate.kind == Kind::token) {
    if (!charge_bucket_with_margin(quota.rate, state, cost, margin, now_ns)) return false;
  } else if (const int64_t offset_ns = table.store.offset_for(share.name, now);
             !charge_window_with_margin(quota.rate, state, cost, margin,
                                        share.pending.since_ns + offset_ns, now_ns + offset_ns)) {
    return false;
  }
  share.pending.skip_idle_time(quota, now_ns);
  share.pending.tokens += cost;
  return true;
}

}  // namespace

[[gnu::flatten]] bool Core::reserve_quiet(const Quota& quota, uint64_t hash, uint32_t cost,
                                          base::Now now) {
  EntryHead head;
  uint16_t visited = 0;
  Entry* entry = lock_if_cool(quota, hash, to_ns(now), head, visited);
  if (entry == nullptr) return false;
  const bool admitted =
      charge_quietly(table_, quota, entry->state, table_.shares[head.extra], cost, now);
  if (admitted) head.flags = visited;
  entry->unlock(head);
  return admitted;
}

}  // namespace headgate::limit
