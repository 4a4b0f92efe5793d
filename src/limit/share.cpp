// The part of an account that concerns the fleet.

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "account.hpp"
#include "bucket.hpp"

namespace headgate::limit {
namespace {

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
    meter.state = Window::pack(Window::index_at(quota.rate, answer.now_us * 1000),
                               static_cast<int64_t>(bounded(answer.a, 1e18)),
                               static_cast<int64_t>(bounded(answer.b, 1e18)));
  }
  return meter;
}

Call call_for(const Quota& quota, const Name& name, uint64_t hash, base::Now now) {
  return {.name = name,
          .algorithm = quota.spec.algorithm,
          .monthly = quota.spec.monthly,
          .keeps_use = quota.spec.keeps_use,
          .terms = quota.terms,
          .origin = {.hash = hash, .made_ns = to_ns(now), .quota = quota.index}};
}

uint32_t variant_to_inherit(const Quota& quota) {
  // Counts of a short period are over before they could matter much, and new keys are common there.
  return !quota.spec.monthly && quota.spec.period >= std::chrono::minutes(1) ? quota.spec.variant
                                                                             : 0;
}

Meter Account::confirmed() const {
  return {quota_->rate, share_->confirmed, meter_.now_ns, meter_.offset_ns, meter_.chunks};
}

int64_t Account::unconfirmed() const {
  return share_->pending.tokens + detail_.earlier.tokens + detail_.in_flight.tokens;
}

void Account::add_unconfirmed(Meter& meter) const {
  if (detail_.in_flight.tokens != 0)
    meter.charge(detail_.in_flight.tokens, detail_.in_flight.since_ns);
  add_unsent(meter);
}

void Account::add_unsent(Meter& meter) const {
  for (const Use& use : {detail_.earlier, share_->pending}) {
    if (use.tokens != 0) meter.charge(use.tokens, use.since_ns);
  }
}

/// max(least_share, left / H) + rate × the age of the oldest unconfirmed use, less what is taken.
int64_t Account::share_left() const {
  const int64_t hosts = table_.store.hosts.load(std::memory_order_relaxed);
  if (hosts == 1) return std::numeric_limits<int64_t>::max();
  int64_t oldest_ns = meter_.now_ns;
  for (Use use : {share_->pending, detail_.earlier, detail_.in_flight}) {
    use.skip_idle_time(*quota_, meter_.now_ns);  // Or a quiet key would save up a larger share.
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
    const Window window = meter_.window();
    const int64_t start_ns = std::min(window.start_ns() - meter_.offset_ns, meter_.now_ns);
    const auto is_past = [&](int64_t time_ns) {
      return time_ns < window.previous_start_ns() - meter_.offset_ns;
    };
    if (use->tokens != 0 && use->since_ns < start_ns) {
      if (is_past(detail_.earlier.since_ns)) detail_.earlier = {};
      if (!is_past(use->since_ns)) add_use(detail_.earlier, *use);
      *use = {};
    }
    if (at_ns < start_ns) {
      if (is_past(at_ns)) return;
      if (is_past(detail_.earlier.since_ns)) detail_.earlier = {};
      use = &detail_.earlier;
    }
  }
  if (meter_.is_bucket() && table_.store.is_down(share_->name)) {
    write_off_refilled(*use, confirmed());
  }
  if (tokens > 0) use->skip_idle_time(*quota_, at_ns);
  // A bucket's refund has no time of its own.
  add_use(*use, {tokens, tokens < 0 && meter_.is_bucket() ? meter_.now_ns : at_ns});
  schedule();
}

/// A key whose report waits learns nothing of other hosts' use, so what it knows must be recent.
bool Account::is_quiet(int64_t unsent, uint32_t hosts) const {
  const int64_t wait_ns = quota_->quiet_ns;
  if (wait_ns == 0 || unsent < 0 || detail_.earlier.tokens != 0) return false;
  if (share_->need != Need::quiet && !share_->heard_within(wait_ns + wait_ns / 4, meter_.now_ns))
    return false;
  const int64_t margin = quiet_margin(*quota_, unsent, hosts);
  return margin <= meter_.rate.capacity && meter_.fits(margin);
}

void Account::schedule() {
  if (share_->need == Need::urgent) return;
  if (share_->pending.tokens == 0 && detail_.earlier.tokens == 0) return;
  const int64_t unsent = share_->pending.tokens + detail_.earlier.tokens;
  const uint32_t hosts = table_.store.hosts.load(std::memory_order_relaxed);
  if (is_quiet(unsent, hosts)) return request(Need::quiet);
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
  if (detail_.serial != 0) return;  // The end of the call in flight asks again.
  if (need == Need::quiet) return table_.sweep_for(*quota_).add(slot_);
  const bool first = table_.due(need).add(slot_);
  wake_ |= first && need == Need::urgent && !table_.store.is_down(share_->name);
}

void Account::add_seed(Call& call) const {
  if (share_->heard == 0) call.variant = variant_to_inherit(*quota_);
  const Meter known = confirmed();
  if (known.is_bucket()) {
    const auto owed = static_cast<double>(bucket::owed(known.rate, known.state, known.now_ns));
    const double scale = static_cast<double>(known.rate.period_ns) / call.terms.period;
    call.seed_a = std::floor(owed / scale);
  } else if (known.is_window()) {
    const Window counts = known.window();
    call.seed_a = static_cast<double>(counts.current());
    call.seed_b = static_cast<double>(counts.previous());
    // The middle of the window, which is in it on any clock that is nearly right.
    call.seed_age_us = (counts.length_ns() / 2 - counts.left_ns()) / 1000;
  } else if (known.now_ns - detail_.logged_ns < known.rate.period_ns) {
    call.seed_a = detail_.logged;
    call.seed_age_us = std::max<int64_t>(known.now_ns - detail_.logged_ns, 0) / 1000;
  }
}

bool Account::begin_call(uint32_t serial, Call& call) {
  if (!share_->named || detail_.serial != 0) return false;
  if (table_.store.is_down(share_->name)) {
    share_->need = Need::none;  // Until Fleet::set_down() finds the group up.
    return false;
  }
  const uint8_t epoch = table_.store.epoch.load(std::memory_order_relaxed);
  call = call_for(*quota_, share_->name, hash_, now_);
  add_seed(call);
  call.reseed = share_->epoch != epoch && (call.seed_a > 0 || call.seed_b > 0);
  const auto age_us = [&](const Use& use) {
    return use.tokens == 0 ? 0 : std::max<int64_t>(meter_.now_ns - use.since_ns, 0) / 1000;
  };
  call.use = share_->pending.tokens;
  call.age_us = age_us(share_->pending);
  call.earlier_use = detail_.earlier.tokens;
  call.earlier_age_us = age_us(detail_.earlier);
  share_->need = Need::none;
  share_->epoch = epoch;
  if (call.use == 0 && call.earlier_use == 0 && !call.reseed && !share_->curious) return false;

  detail_.in_flight = std::exchange(share_->pending, {});
  add_use(detail_.in_flight, std::exchange(detail_.earlier, {}));
  detail_.serial = call.origin.serial = serial;
  return true;
}

void Account::end_call(const Call& call, const Answer& answer) {
  // An answer from before a loss came to light may come from the store that lost the counts.
  if (share_->epoch != table_.store.epoch.load(std::memory_order_relaxed)) return fail_call(call);
  detail_.serial = 0;
  detail_.in_flight = {};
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
  detail_.serial = 0;
  detail_.in_flight = {};
  share_->epoch = 0;
  share_->need = Need::none;
  request(Need::near);
}

void Account::fail_charge(const Call& call) {
  Meter known = confirmed();
  if (known.rate.kind == Kind::log || share_->divisor != 1) return;
  known.charge(call.use, call.origin.made_ns);
  share_->confirmed = known.state;
  share_->rebase = true;
  share_->epoch = 0;
  request(Need::near);
}

void Account::hear(const Call& call, const Answer& answer) {
  const Quota& asked = table_.quotas[call.origin.quota];
  if (asked.rate.kind != meter_.rate.kind) return;
  share_->mark_heard(meter_.now_ns);
  share_->curious = false;
  if (call.op == Call::Op::refund || answer.admitted) forget_spent();
  share_->divisor = 1;
  meter_.rate = quota_->rate;

  if (meter_.rate.kind == Kind::log) {
    const double age_us = std::fmin(std::fmax(answer.b, 0), asked.terms.period);
    detail_.logged = static_cast<uint32_t>(std::fmin(std::fmax(answer.a, 0), Log::max_count));
    detail_.logged_ns = (answer.now_us - static_cast<int64_t>(age_us)) * 1000 - meter_.offset_ns;
    return;
  }
  Meter fleet = meter_of(asked, answer, meter_.offset_ns);
  if (&asked != quota_) {
    fleet.convert(quota_->rate);
    fleet.trim();
  }
  share_->confirmed = meter_.state = fleet.state;
  share_->rebase = true;
  add_unconfirmed(meter_);
}

/// A notice may be out of date, as after a clear. So it stands only until the store has been asked,
/// and stays out of `confirmed`, with which the store is seeded.
void Account::heed(const Notice& notice) {
  if (notice.terms != quota_->terms) return;
  divide_by(1);
  Meter told = meter_of(*quota_, {notice.now_us, notice.a, notice.b}, meter_.offset_ns);
  const bool was_freed = told.fits(static_cast<int64_t>(quota_->spec.cost));
  told.now_ns = meter_.now_ns;
  if (told.fullness() > meter_.fullness()) {
    meter_.state = told.state;
  } else if (!was_freed) {
    return;
  }
  share_->curious = true;
  request(Need::near);
}

void Account::forget_spent() {
  detail_.spent_cost = 0;
  detail_.spent_until_ns = detail_.trusted_until_ns = 0;
}

void Account::remember_spent(uint32_t cost, int64_t until_ns) {
  const int64_t now_ns = meter_.now_ns;
  if (now_ns < detail_.trusted_until_ns && cost >= detail_.spent_cost) return;
  const bool again = detail_.trusted_until_ns != 0 && now_ns < detail_.spent_until_ns;
  detail_.spent_cost = cost;
  detail_.spent_until_ns = until_ns;
  detail_.trusted_until_ns = std::min(until_ns, now_ns + (again ? later_trust_ns : first_trust_ns));
}

}  // namespace headgate::limit
