// The fast way to admit a request under a local window, or of a `global` key that is far from its
// limit. It does what Account::decide() would, in the cases that need only the entry and its Share.

#include "headgate/limit/core.hpp"
#include "key_table.hpp"
#include "window.hpp"

namespace headgate::limit {
namespace {

/// Admits if the key's report is planned already, and `charge(margin)` finds that it can still
/// wait.
template <class Take>
bool admit_quietly(KeyTable& table, const Quota& quota, Share& share, int64_t cost, int64_t now_ns,
                   Take charge) {
  if (share.need == Need::none || share.rebase || share.detail != 0 || share.divisor != 1 ||
      share.pending.tokens <= 0 || table.store.is_down(share.name) ||
      table.notices.may_hold(share.name)) {
    return false;
  }
  const uint32_t hosts = table.store.hosts.load(std::memory_order_relaxed);
  if (!charge(quiet_margin(quota, share.pending.tokens + cost, hosts))) return false;
  share.pending.skip_idle_time(quota, now_ns);
  share.pending.tokens += cost;
  return true;
}

}  // namespace

[[gnu::flatten]] bool Core::reserve_in_quiet_bucket(const Quota& quota, uint64_t hash,
                                                    uint32_t cost, int64_t now_ns) {
  return admit_if_cool(quota, hash, now_ns, [&](State& state, uint32_t share) {
    return admit_quietly(table_, quota, table_.shares[share], cost, now_ns, [&](int64_t margin) {
      const Rate& rate = quota.rate;
      const Wide drained = Wide{now_ns} * rate.count;
      // Not std::max(): through its references, GCC reloads a whole from halves just stored.
      const Wide full_at =
          (state > drained ? state : drained) + Wide{int64_t{cost}} * rate.period_ns;
      if (full_at - drained + Wide{margin} * rate.period_ns > rate.depth) return false;
      state = full_at;
      return true;
    });
  });
}

[[gnu::flatten]] bool Core::reserve_in_window(const Quota& quota, uint64_t hash, uint32_t cost,
                                              base::Now now) {
  if (quota.spec.scope == base::Scope::exact) return false;
  const int64_t now_ns = to_ns(now);
  return admit_if_cool(quota, hash, now_ns, [&](State& state, uint32_t extra) {
    Share* share = quota.global ? &table_.shares[extra] : nullptr;
    const int64_t offset_ns =
        share ? table_.store.offset_for(share->name, now) : now.unix_offset.count();
    Window window(quota.rate, state, now_ns + offset_ns);
    const auto charge = [&](int64_t margin) {
      if (!window.fits(cost + margin)) return false;
      window.book(cost, now_ns + offset_ns);
      state = window.state();
      return true;
    };
    if (share == nullptr) return charge(extra);  // The tokens on cores.
    return share->pending.since_ns + offset_ns >= window.start_ns() &&
           admit_quietly(table_, quota, *share, cost, now_ns, charge);
  });
}

}  // namespace headgate::limit
