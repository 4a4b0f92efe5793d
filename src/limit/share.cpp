// The part of an account that concerns the fleet.

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "account.hpp"
#include "bucket.hpp"

namespace headgate::limit {
namespace {

/// The requests that a host may always admit unconfirmed. A burst that hits H hosts at once
/// overshoots by at most H × min(burst, max(this, burst / H)), plus the refill meanwhile.
constexpr int64_t least_share = 100;

/// A refund on another host can free a key that was spent. So the first refusal is believed for a
/// short time, and one that confirms it for longer.
constexpr int64_t first_trust_ns = 1'000'000'000;
constexpr int64_t later_trust_ns = 60'000'000'000;

void add_use(Use& to, Use more) {
  if (more.tokens == 0) return;
  to.since_ns = to.tokens == 0 ? more.since_ns : std::min(to.since_ns, more.since_ns);
  to.tokens += more.tokens;
}

/// Takes out the use that a bucket's refill has paid for, once it has paid what was `known` before.
/// Reported after an outage, that use would be a debt as long as the outage, because the store
/// forgives nothing from before another host's latest report.
void write_off_refilled(Use& use, const Meter& known) {
  if (use.tokens <= 0) return;
  const Rate& rate = known.rate;
  const Wide from = std::max<Wide>(Wide{use.since_ns} * rate.count, known.state);
  const Wide refilled = (Wide{known.now_ns} * rate.count - from) / rate.period_ns;
  if (refilled <= 0) return;
  const Wide paid = std::min<Wide>(refilled, use.tokens);
  use.tokens -= static_cast<int64_t>(paid);
  use.since_ns = static_cast<int64_t>((from + paid * rate.period_ns) / rate.count);
}

}  // namespace

Meter meter_of(const Quota& quota, const Answer& answer, int64_t offset_ns) {
  Meter meter{quota.rate, 0, answer.now_us * 1000 - offset_ns, offset_ns};
  // Whatever the store says, nothing may overflow.
  const auto bounded = [](double value, double most) {
    return std::isnan(value) ? 0 : std::clamp(value, -most, most);
  };
  if (meter.is_bucket()) {
    const double scale = static_cast<double>(quota.rate.period_ns) / quota.terms.period;
    const auto owed = static_cast<Wide>(bounded(answer.a, 1e33)) * std::llround(scale);
    meter.state = std::max<Wide>(Wide{meter.now_ns} * quota.rate.count + owed, 0);
  } else {
    meter.state = Window::pack(answer.now_us * 1000 / quota.rate.period_ns,
                               static_cast<int64_t>(bounded(answer.a, 1e18)),
                               static_cast<int64_t>(bounded(answer.b, 1e18)));
  }
  return meter;
}

Call call_for(const Quota& quota, const Name& name, uint64_t hash, base::Now now) {
  return {.name = name,
          .algorithm = quota.spec.algorithm,
          .terms = quota.terms,
          .origin = {.hash = hash, .made_ns = to_ns(now), .quota = quota.index}};
}

Meter Account::confirmed() const {
  return {quota_->rate, share_->confirmed, meter_.now_ns, meter_.offset_ns, meter_.chunks};
}

int64_t Account::unconfirmed() const {
  return share_->pending.tokens + share_->earlier.tokens + share_->in_flight.tokens;
}

/// max(least_share, left / H) + rate × the age of the oldest unconfirmed use, less what is taken.
int64_t Account::share_left() const {
  const int64_t hosts = ledger_.link.hosts.load(std::memory_order_relaxed);
  if (hosts == 1) return std::numeric_limits<int64_t>::max();
  int64_t oldest_ns = meter_.now_ns;
  for (const Use& use : {share_->pending, share_->earlier, share_->in_flight}) {
    if (use.tokens != 0) oldest_ns = std::min(oldest_ns, use.since_ns);
  }
  const Rate& rate = quota_->rate;
  const int64_t refill =
      bucket::quotient(Wide{meter_.now_ns - oldest_ns} * rate.count + 1, rate.period_ns) - 1;
  const auto least = least_share * static_cast<int64_t>(quota_->spec.cost);
  return std::max(least, confirmed().available() / hosts) + refill - unconfirmed() - on_cores();
}

bool Account::within_share(int64_t tokens) const {
  const auto least = least_share * static_cast<int64_t>(quota_->spec.cost);
  return unconfirmed() + on_cores() + tokens <= least || tokens <= share_left();
}

void Account::record(int64_t tokens, int64_t at_ns) {
  // A log's times cannot be summed up, so what it admits alone stays with this host.
  if (meter_.rate.kind == Kind::log) return;
  Use* use = &share_->pending;
  if (meter_.is_window()) {
    const int64_t start_ns = std::min(meter_.window().start_ns() - meter_.offset_ns, meter_.now_ns);
    if (use->tokens != 0 && use->since_ns < start_ns) {
      if (share_->earlier.since_ns < start_ns - meter_.rate.period_ns) share_->earlier = {};
      add_use(share_->earlier, *use);
      *use = {};
    }
    if (at_ns < start_ns) use = &share_->earlier;
  }
  if (meter_.is_bucket() && ledger_.link.is_down(share_->name)) {
    write_off_refilled(*use, confirmed());
  }
  add_use(*use, {tokens, at_ns});
  schedule();
}

void Account::schedule() {
  if (share_->need == Need::urgent) return;
  const int64_t unsent = share_->pending.tokens + share_->earlier.tokens;
  if (unsent == 0) return;
  const int64_t hosts = ledger_.link.hosts.load(std::memory_order_relaxed);
  const Wide twice_share = std::min<Wide>(Wide{unsent} * 2 * hosts, meter_.rate.capacity + 1);
  if (!confirmed().fits(static_cast<int64_t>(twice_share))) {
    request(Need::urgent);
  } else {
    request(meter_.fits(meter_.rate.capacity / 2) ? Need::far : Need::near);
  }
}

void Account::request(Need need) {
  if (need <= share_->need || !share_->named) return;
  share_->need = need;
  if (share_->serial != 0) return;  // The end of the call in flight asks again.
  const bool first = ledger_.due(need).add(slot_);
  wake_ |= first && need == Need::urgent && !ledger_.link.is_down(share_->name);
}

void Account::add_seed(Call& call) const {
  const Meter known = confirmed();
  if (known.is_bucket()) {
    const auto owed = static_cast<double>(bucket::owed(known.rate, known.state, known.now_ns));
    const double scale = static_cast<double>(known.rate.period_ns) / call.terms.period;
    call.seed_a = std::floor(owed / scale);
  } else if (known.is_window()) {
    const Window counts = known.window();
    call.seed_a = static_cast<double>(counts.current());
    call.seed_b = known.rate.kind == Kind::sliding ? static_cast<double>(counts.previous()) : 0;
    // The middle of the window, which is in it on any clock that is nearly right.
    call.seed_age_us = (known.rate.period_ns / 2 - counts.left_ns()) / 1000;
  } else if (known.now_ns - share_->logged_ns < known.rate.period_ns) {
    call.seed_a = share_->logged;
    call.seed_age_us = std::max<int64_t>(known.now_ns - share_->logged_ns, 0) / 1000;
  }
}

bool Account::begin_call(uint32_t serial, Call& call) {
  if (share_->need == Need::none || share_->serial != 0) return false;
  if (ledger_.link.is_down(share_->name)) {
    share_->need = Need::none;  // Until Fleet::set_down() finds the group up.
    return false;
  }
  const uint32_t epoch = ledger_.link.epoch.load(std::memory_order_relaxed);
  call = call_for(*quota_, share_->name, entry_->hash.load(std::memory_order_relaxed), now_);
  add_seed(call);
  call.reseed = share_->epoch != epoch && (call.seed_a > 0 || call.seed_b > 0);
  const auto age_us = [&](const Use& use) {
    return use.tokens == 0 ? 0 : std::max<int64_t>(meter_.now_ns - use.since_ns, 0) / 1000;
  };
  call.use = share_->pending.tokens;
  call.age_us = age_us(share_->pending);
  call.earlier_use = share_->earlier.tokens;
  call.earlier_age_us = age_us(share_->earlier);
  share_->need = Need::none;
  share_->epoch = epoch;
  if (call.use == 0 && call.earlier_use == 0 && !call.reseed && !share_->curious) return false;

  share_->in_flight = std::exchange(share_->pending, {});
  add_use(share_->in_flight, std::exchange(share_->earlier, {}));
  share_->serial = call.origin.serial = serial;
  return true;
}

void Account::end_call(const Call& call, const Answer& answer) {
  // An answer from before a loss came to light may come from the store that lost the counts.
  if (share_->epoch != ledger_.link.epoch.load(std::memory_order_relaxed)) return fail_call(call);
  share_->serial = 0;
  share_->in_flight = {};
  share_->need = Need::none;
  hear(call, answer);
  schedule();
}

/// The use goes into what the host knows, which the next call offers as a floor. So it is counted
/// once, whether or not the store had it.
void Account::fail_call(const Call& call) {
  Meter known = confirmed();
  if (known.rate.kind != Kind::log) {
    known.charge(call.earlier_use, call.origin.made_ns - call.earlier_age_us * 1000);
    known.charge(call.use, call.origin.made_ns - call.age_us * 1000);
  }
  share_->confirmed = known.state;
  share_->serial = 0;
  share_->in_flight = {};
  share_->epoch = 0;
  share_->need = Need::none;
  request(Need::near);
}

void Account::hear(const Call& call, const Answer& answer) {
  const Quota& asked = ledger_.quotas[call.origin.quota];
  if (asked.rate.kind != meter_.rate.kind) return;
  share_->heard_ns = meter_.now_ns;
  share_->curious = false;
  if (call.op == Call::Op::refund || answer.admitted) share_->trusted_until_ns = 0;
  divide_by(1);

  if (meter_.rate.kind == Kind::log) {
    // The entry's own log holds this host's use, from which an outage would go on.
    if (call.op == Call::Op::take && answer.admitted) meter_.charge(call.use, meter_.now_ns);
    if (call.op == Call::Op::refund) meter_.charge(-call.use, meter_.now_ns);
    const double age_us = std::fmin(std::fmax(answer.b, 0), asked.terms.period);
    share_->logged = static_cast<uint32_t>(std::fmin(std::fmax(answer.a, 0), Log::max_count));
    share_->logged_ns = (answer.now_us - static_cast<int64_t>(age_us)) * 1000 - meter_.offset_ns;
    return;
  }
  Meter fleet = meter_of(asked, answer, meter_.offset_ns);
  if (&asked != quota_) {
    fleet.convert(quota_->rate);
    fleet.trim();
  }
  share_->confirmed = meter_.state = fleet.state;
  for (const Use& use : {share_->in_flight, share_->earlier, share_->pending}) {
    if (use.tokens != 0) meter_.charge(use.tokens, use.since_ns);
  }
}

/// A notice may be out of date, as after a clear. So it stands only until the store has been asked,
/// and stays out of `confirmed`, with which the store is seeded.
void Account::heed(const Notice& notice) {
  if (notice.terms != quota_->terms) return;
  divide_by(1);
  Meter told = meter_of(*quota_, {notice.now_us, notice.a, notice.b}, meter_.offset_ns);
  told.now_ns = meter_.now_ns;
  if (told.fullness() <= meter_.fullness()) return;
  meter_.state = told.state;
  share_->curious = true;
  request(Need::near);
}

void Account::remember_spent(uint32_t cost, int64_t until_ns) {
  const int64_t now_ns = meter_.now_ns;
  if (now_ns < share_->trusted_until_ns && cost >= share_->spent_cost) return;
  const bool again = share_->trusted_until_ns != 0 && now_ns < share_->spent_until_ns;
  share_->spent_cost = cost;
  share_->spent_until_ns = until_ns;
  share_->trusted_until_ns = std::min(until_ns, now_ns + (again ? later_trust_ns : first_trust_ns));
}

}  // namespace headgate::limit
