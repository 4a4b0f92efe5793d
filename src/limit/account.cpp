#include "account.hpp"

#include <algorithm>
#include <limits>

#include "headgate/base/bytes.hpp"

namespace headgate::limit {
namespace {

using Status = Outcome::Status;
using Source = Outcome::Source;

// What a client is told when nobody can know better.
constexpr int64_t outage_wait_ns = 1'000'000'000;
constexpr int64_t round_trip_ns = 1'000'000;
/// A key that is only checked asks for the fleet's state this often.
constexpr int64_t curiosity_ns = 1'000'000'000;

}  // namespace

Account::Account(Ledger& ledger, uint32_t slot, base::Now now)
    : ledger_(ledger), now_(now), slot_(slot) {
  if (slot == Ledger::no_slot) return;
  lock(ledger.entry(slot));
  if (!is(0)) load();
}

Account::Account(Ledger& ledger, uint64_t hash, const Quota* make, base::Now now, Events* events)
    : ledger_(ledger), now_(now) {
  while (true) {
    slot_ = ledger.find(hash);
    if (slot_ == Ledger::no_slot && make == nullptr) return;
    if (slot_ == Ledger::no_slot) slot_ = ledger.insert(hash, *make, now, *events);
    if (slot_ == Ledger::no_slot) {
      (*events)[Event::overflow].add();
      lock(make->local->overflow);
      break;
    }
    lock(ledger.entry(slot_));
    if (is(hash)) break;
    unlock();
  }
  load();
}

Account::Account(Ledger& ledger, const Quota& overflowing, base::Now now)
    : ledger_(ledger), now_(now) {
  lock(overflowing.local->overflow);
  load();
}

Account Account::find(Ledger& ledger, uint64_t hash, base::Now now) {
  return {ledger, stored(hash), nullptr, now, nullptr};
}

Account Account::open(Ledger& ledger, const Quota& quota, uint64_t hash, base::Now now,
                      Events& events) {
  return {ledger, stored(hash), &quota, now, &events};
}

Account Account::overflow(Ledger& ledger, const Quota& quota, base::Now now) {
  return {ledger, quota, now};
}

Account::~Account() {
  if (quota_ != nullptr) entry_->state = meter_.state;
  if (entry_ != nullptr) unlock();
  if (wake_) ledger_.wake();
}

void Account::lock(Entry& entry) {
  entry_ = &entry;
  word_ = entry.lock();
}

void Account::unlock() {
  entry_->unlock(word_);
  entry_ = nullptr;
}

void Account::load() {
  quota_ = &ledger_.quotas[entry_->quota];
  meter_ = {quota_->rate, entry_->state, to_ns(now_), now_.unix_offset.count(), &ledger_.chunks};
  if (quota_->spec.scope == base::Scope::local) return;
  share_ = &ledger_.shares[entry_->extra].share;
  meter_.offset_ns = ledger_.link.offset_for(share_->name, now_);
  if (share_->divisor != 1) meter_.rate = divided(meter_.rate, share_->divisor);
}

bool Account::is(uint64_t hash) const {
  return entry_->hash.load(std::memory_order_relaxed) == hash;
}

double Account::memory() const {
  if (quota_ == nullptr) return 0;
  const auto cost = static_cast<int64_t>(quota_->spec.cost);
  if (on_cores() > 0 || spent_for_ns(std::numeric_limits<int64_t>::max()) > 0) return must_keep;
  const double fullness = meter_.fullness();
  // Use that has refilled here may still add up to something with that of other hosts.
  if (fullness == 0) return share_ != nullptr && unconfirmed() != 0 ? 1e-18 : 0;
  const bool limited = (word_ & flag::refused) != 0 || !meter_.fits(cost);
  return limited || meter_.rate.kind == Kind::open ? must_keep : std::min(fullness, 1.0);
}

/// Takes or gives up a share. The pool has one for every slot.
void Account::set_scope(const Quota& quota) {
  const bool shared = quota.spec.scope != base::Scope::local;
  if (shared == (share_ != nullptr)) return;
  const uint32_t lent = on_cores();
  if (shared) {
    entry_->extra = ledger_.shares.take();
    ShareRecord& record = ledger_.shares[entry_->extra];
    record.slot.store(slot_, std::memory_order_relaxed);
    share_ = &(record.share = {.epoch = ledger_.link.epoch.load(std::memory_order_relaxed)});
  } else {
    ledger_.shares[entry_->extra].tag.store(0, std::memory_order_relaxed);
    ledger_.shares.give(entry_->extra);
    share_ = nullptr;
  }
  set_on_cores(lent);
}

void Account::replace(uint64_t hash, const Quota& quota) {
  if (quota_ != nullptr) meter_.erase();
  set_scope(*quota.local);
  set_scope(quota);
  entry_->hash.store(hash, std::memory_order_relaxed);
  entry_->quota = quota.index;
  entry_->state = 0;
  word_ = 0;
  load();
}

void Account::adopt(const Quota& quota, const Key& key) {
  if (is_overflow()) return;
  if (&quota != quota_) {
    divide_by(1);
    if (quota.rate.kind != meter_.rate.kind) {
      clear();
      meter_.erase();
      meter_.rate = quota.rate;
    }
    Meter known = share_ != nullptr ? confirmed() : meter_;
    for (Meter* meter : {&meter_, &known}) {
      meter->convert(quota.rate);
      meter->trim();
    }
    const bool was_local = share_ == nullptr;
    set_scope(quota);
    if (share_ != nullptr) {
      share_->confirmed = quota.rate.kind == Kind::log ? 0 : known.state;
      share_->trusted_until_ns = 0;
      if (was_local) share_->epoch = 0;  // The store has not heard of this use.
    }
    entry_->quota = quota.index;
    quota_ = &quota;
  }
  if (share_ != nullptr && !share_->named && key.name != nullptr) {
    share_->name = key.name(key.context);
    share_->named = true;
    const auto tag = stored(base::load<uint64_t>(share_->name.data()));
    ledger_.shares[entry_->extra].tag.store(tag, std::memory_order_relaxed);
    meter_.offset_ns = ledger_.link.offset_for(share_->name, now_);
    schedule();
  }
}

void Account::clear() {
  if (meter_.rate.kind != Kind::open) meter_.erase();
  word_ = on_cores() > 0 ? flag::cleared : 0;
  if (share_ == nullptr) return;
  meter_.rate = quota_->rate;
  *share_ = {.name = share_->name,
             .on_cores = share_->on_cores,
             .epoch = share_->epoch,
             .named = share_->named};
}

void Account::divide_by(uint32_t hosts) {
  if (share_ == nullptr || share_->divisor == hosts) return;
  share_->divisor = hosts;
  meter_.convert(divided(quota_->rate, hosts));
}

int64_t Account::spent_for_ns(int64_t cost) const {
  if (share_ == nullptr || meter_.now_ns >= share_->trusted_until_ns) return 0;
  return cost >= share_->spent_cost ? share_->spent_until_ns - meter_.now_ns : 0;
}

int64_t Account::wait_ns(const Meter& meter, int64_t cost) const {
  const int64_t wanted = cost + on_cores();
  if (meter.fits(wanted)) return 0;
  return std::max<int64_t>(meter.wait_ns(std::min(wanted, std::max(meter.rate.capacity, cost))), 1);
}

Outcome Account::refuse(int64_t wait_ns, bool is_guess) {
  word_ |= flag::refused;
  const Source source = is_guess ? Source::outage : Source::nowhere;
  return {base::Duration(wait_ns), Status::refused, is_overflow() ? Source::overflow : source};
}

Outcome Account::decide(const Question& question, bool store_failed, Events& events) {
  const Link& link = ledger_.link;
  const base::Scope scope = question.quota->spec.scope;
  const int64_t cost = question.cost;
  bool alone = false;
  if (scope != base::Scope::local) {
    alone = store_failed || (share_ != nullptr ? link.is_down(share_->name)
                                               : link.down.load() == Fleet::all_groups);
    if (alone) {
      events[Event::outage_decision].add();
      const base::OnFailure mode = link.on_failure.load(std::memory_order_relaxed);
      if (mode == base::OnFailure::allow) return {};
      if (mode == base::OnFailure::refuse) {
        return {base::Duration(outage_wait_ns), Status::refused, Source::outage};
      }
    }
    // The answer to a call in flight may be older than the notice, and would replace it.
    if (scope == base::Scope::global && share_ != nullptr && share_->serial == 0) {
      if (const auto notice = ledger_.notices.take(share_->name)) heed(*notice);
    }
    divide_by(alone ? link.hosts.load(std::memory_order_relaxed) : 1);
    if (const int64_t spent_ns = spent_for_ns(cost); spent_ns > 0) return refuse(spent_ns);
    if (scope == base::Scope::exact && !alone) return {.status = Status::ask};
  }

  meter_.tidy();
  if (const int64_t short_ns = wait_ns(meter_, cost); short_ns > 0) {
    return refuse(short_ns, share_ != nullptr && share_->divisor != 1);
  }
  if (share_ != nullptr && !alone && unconfirmed() > 0 && !within_share(cost)) {
    events[Event::share_refusal].add();
    return refuse(round_trip_ns, true);
  }
  if ((word_ & flag::refused) != 0 && meter_.fullness() == 0) word_ &= ~flag::refused;

  const base::Duration delay(meter_.rate.kind == Kind::leaky ? meter_.reset_ns() : 0);
  if (question.charge) {
    charge(cost);
    return {delay, Status::admitted, is_overflow() ? Source::overflow : Source::host};
  }
  if (share_ != nullptr &&
      (share_->heard_ns == 0 || meter_.now_ns - share_->heard_ns > curiosity_ns)) {
    share_->curious = true;
    request(Need::far);
  }
  return {delay};
}

void Account::charge(int64_t tokens) {
  meter_.charge(tokens, meter_.now_ns);
  if (share_ != nullptr) record(tokens, meter_.now_ns);
}

Standing Account::standing(const Quota& quota, int64_t cost) const {
  Meter view{quota.rate, 0, to_ns(now_), now_.unix_offset.count(), &ledger_.chunks};
  if (quota_ == nullptr || quota.rate.kind != meter_.rate.kind) {
    return {static_cast<uint64_t>(view.available()), base::Duration(view.reset_ns()),
            base::Duration(view.wait_ns(cost))};
  }
  view = meter_;
  if (&quota != quota_) {
    view.convert(quota.rate);
    view.trim();
  }
  int64_t remaining = std::max<int64_t>(view.available() - on_cores(), 0);
  int64_t reset_ns = view.reset_ns();
  int64_t short_ns = wait_ns(view, cost);
  if (share_ != nullptr && quota.spec.scope == base::Scope::exact) {
    const int64_t logged_for_ns = share_->logged_ns + view.rate.period_ns - view.now_ns;
    if (share_->logged > 0 && logged_for_ns > 0) {
      remaining = std::clamp<int64_t>(view.rate.count - share_->logged, 0, remaining);
      reset_ns = std::max(reset_ns, logged_for_ns);
    }
    if (&quota == quota_) short_ns = std::max(short_ns, spent_for_ns(cost));
  }
  return {static_cast<uint64_t>(remaining), base::Duration(reset_ns), base::Duration(short_ns),
          true};
}

bool Account::visit() {
  word_ = flag::visited(word_, meter_.now_ns);
  return (word_ & flag::hot) == flag::hot;
}

int64_t Account::lend(int64_t wanted, int64_t cost) {
  const int64_t lent = on_cores();
  if (is_overflow() || (word_ & flag::cleared) != 0 || lent > std::numeric_limits<int32_t>::max()) {
    return 0;
  }
  int64_t free = meter_.available() / meter_.rate.weight - lent;
  if (share_ != nullptr && share_->divisor == 1) free = std::min(free, share_left());
  // Most stays with the host, so that no worker is refused for long while another has tokens.
  const auto parts = static_cast<int64_t>(2 * ledger_.workers.size());
  const int64_t tokens = std::min({wanted, free / parts, int64_t{quota_->max_lease}});
  if (tokens < 2 * cost) return 0;
  set_on_cores(static_cast<uint32_t>(lent + tokens));
  return tokens;
}

void Account::take_back(int64_t lent, int64_t spent, int64_t lent_ns, State floor) {
  set_on_cores(static_cast<uint32_t>(on_cores() - lent));
  if ((word_ & flag::cleared) != 0) {
    if (on_cores() == 0) word_ &= ~flag::cleared;
    return;
  }
  if (spent == 0) return;
  meter_.charge(spent, lent_ns);
  if (floor != 0 && meter_.rate.period_ns == quota_->rate.period_ns) {
    meter_.state = std::max(meter_.state, floor);
  }
  if (share_ != nullptr) record(spent, lent_ns);
}

}  // namespace headgate::limit
