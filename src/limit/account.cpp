#include "account.hpp"

#include <algorithm>
#include <limits>

#include "bucket.hpp"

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

Account::Account(KeyTable& table, uint32_t slot, base::Now now)
    : table_(table), now_(now), slot_(slot) {
  if (slot == KeyTable::no_slot) return;
  lock(table.entry(slot));
  if (!is(0)) load();
}

Account::Account(KeyTable& table, uint64_t hash, const Quota* make, base::Now now, Events* events)
    : table_(table), now_(now) {
  while (true) {
    slot_ = table.find(hash);
    if (slot_ == KeyTable::no_slot && make == nullptr) return;
    if (slot_ == KeyTable::no_slot) slot_ = table.insert(hash, *make, now, *events);
    if (slot_ == KeyTable::no_slot) {
      (*events)[Event::overflow].add();
      lock(make->local->overflow);
      break;
    }
    lock(table.entry(slot_));
    if (is(hash)) break;
    unlock();
  }
  load();
}

Account::Account(KeyTable& table, const Quota& overflowing, base::Now now)
    : table_(table), now_(now) {
  lock(overflowing.local->overflow);
  load();
}

Account::Account(KeyTable& table, EntryCopy& copy, base::Now now)
    : table_(table),
      now_(now),
      slot_(copy.slot),
      hash_(copy.hash),
      head_(copy.head),
      share_(&copy.share),
      detail_(copy.detail) {
  meter_.state = copy.state;
  if (hash_ != 0) load();
  if (quota_ == nullptr || quota_->spec.scope == base::Scope::local) share_ = nullptr;
}

Account Account::find(KeyTable& table, uint64_t hash, base::Now now) {
  return {table, stored(hash), nullptr, now, nullptr};
}

Account Account::open(KeyTable& table, const Quota& quota, uint64_t hash, base::Now now,
                      Events& events) {
  return {table, stored(hash), &quota, now, &events};
}

Account Account::overflow(KeyTable& table, const Quota& quota, base::Now now) {
  return {table, quota, now};
}

Account::~Account() {
  if (entry_ != nullptr) {
    if (quota_ != nullptr) entry_->state = meter_.state;
    if (share_ != nullptr) table_.keep_detail(*share_, detail_);
    unlock();
  }
  if (wake_) table_.wake();
}

void Account::lock(Entry& entry) {
  entry_ = &entry;
  head_ = entry.lock();
  hash_ = entry.hash.load(std::memory_order_relaxed);
  meter_.state = entry.state;
}

void Account::unlock() {
  entry_->unlock(head_);
  entry_ = nullptr;
}

/// Makes the meter, and does to it what borrowers have asked for. Only a worker can make that last.
void Account::load() {
  const bool is_worker = entry_ != nullptr;
  quota_ = &table_.quotas[head_.quota];
  meter_ = {quota_->rate, meter_.state, to_ns(now_), now_.unix_offset.count(), &table_.chunks};
  meter_.rate.keeps_debt |= (head_.flags & flag::in_debt) != 0;
  if ((head_.flags & flag::erased) != 0) {
    meter_.erase();
    if (is_worker) head_.flags &= ~flag::erased;
  }
  if (quota_->spec.scope == base::Scope::local) return;
  if (is_worker && share_ == nullptr) {
    share_ = &table_.shares[head_.extra];
    if (share_->detail != 0) detail_ = table_.details[share_->detail].detail;
  }
  meter_.offset_ns = table_.store.offset_for(share_->name, now_);
  if (share_->rebase) {
    meter_.state = share_->confirmed;
    add_unconfirmed(meter_);
    if (is_worker) share_->rebase = false;
  }
  if (share_->divisor != 1) meter_.rate = divided(meter_.rate, share_->divisor);
}

double Account::memory() const {
  if (quota_ == nullptr) return 0;
  const auto cost = static_cast<int64_t>(quota_->spec.cost);
  if (on_cores() > 0 || spent_for_ns(std::numeric_limits<int64_t>::max()) > 0) return must_keep;
  const double fullness = meter_.fullness();
  // Use that has refilled here may still add up to something with that of other hosts.
  if (fullness == 0)
    return (share_ != nullptr && unconfirmed() != 0) || meter_.has_last_month() ? 1e-18 : 0;
  const bool limited = (head_.flags & flag::refused) != 0 || !meter_.fits(cost);
  return limited || meter_.rate.kind == Kind::open ? must_keep : std::min(fullness, 1.0);
}

bool Account::outlasts(int64_t span_ns) const {
  if (meter_.rate.kind == Kind::open) return false;
  Meter later = meter_;
  later.now_ns += span_ns;
  return later.fullness() > 0 || later.has_last_month() || on_cores() > 0 ||
         (detail_.logged > 0 && later.now_ns - detail_.logged_ns < later.rate.period_ns);
}

Counts Account::counts() const {
  Meter all = meter_;
  if (all.rate.kind != Kind::log) {
    // A shared key's own meter may hold a notice, or count an outage's use several times.
    if (share_ != nullptr) {
      all = confirmed();
      add_unconfirmed(all);
    }
    if ((head_.flags & flag::cleared) == 0 && on_cores() > 0) all.charge(on_cores(), all.now_ns);
  }
  Counts counts{all.state, detail_.logged_ns, detail_.logged, (head_.flags & flag::in_debt) != 0};
  if (share_ != nullptr && share_->named) counts.name = share_->name;
  return counts;
}

void Account::take_over(const Counts& counts, std::span<const Log::Run> runs) {
  meter_.erase();
  meter_.state = counts.state;
  for (const Log::Run& run : runs) meter_.charge(run.tokens, run.at_ns);
  if (share_ == nullptr) {
    if (counts.in_debt && meter_.rate.kind != Kind::month) head_.flags |= flag::in_debt;
    return;
  }
  // The next call offers them as a floor, so they count once whether or not the store has them.
  if (meter_.rate.kind != Kind::log) share_->confirmed = counts.state;
  share_->epoch = 0;
  detail_.logged = counts.logged;
  detail_.logged_ns = counts.logged > 0 ? counts.logged_ns : 0;
  if (counts.name) set_name(*counts.name);
}

/// Takes or gives up a share.
void Account::set_scope(const Quota& quota) {
  const bool shared = quota.spec.scope != base::Scope::local;
  if (shared == (share_ != nullptr)) return;
  const uint32_t lent = on_cores();
  detail_ = {};
  if (shared) {
    head_.extra = table_.shares.take();
    share_ = &table_.shares[head_.extra];
    *share_ = Share{.slot = slot_, .epoch = table_.store.epoch.load(std::memory_order_relaxed)};
  } else {
    table_.free_share(head_.extra);
    share_ = nullptr;
  }
  set_on_cores(lent);
}

void Account::replace(uint64_t hash, const Quota& quota) {
  if (quota_ != nullptr) meter_.erase();
  set_scope(*quota.local);
  set_scope(quota);
  hash_ = hash;
  entry_->hash.store(hash, std::memory_order_relaxed);
  head_.quota = quota.index;
  head_.flags = 0;
  load();
  if (quota.spec.variant != 0 && !quota.spec.monthly && !quota.spec.open) inherit();
}

bool Account::passes_to(const Quota& quota) const {
  return quota_ != nullptr && quota_->spec.variant == 0 && quota_->rate.kind == quota.rate.kind &&
         quota_->spec.period == quota.spec.period;
}

/// The one case in which a worker holds two entries. It seeks the second only after it has made the
/// first, so two workers cannot each wait for the other's.
void Account::inherit() {
  Account former = find(table_, variant_hash(hash_, quota_->spec.variant), now_);
  if (!former.passes_to(*quota_)) return;
  Counts counts = former.counts();
  counts.name.reset();
  if (meter_.rate.kind == Kind::log) {
    former.meter_.state = 0;  // Its chunks go with the counts.
  } else if (former.quota_->terms != quota_->terms) {
    Meter kept = former.meter_;
    kept.rate = former.quota_->rate;
    kept.state = counts.state;
    kept.convert(quota_->rate);
    kept.trim();
    counts = {kept.state};
  }
  take_over(counts);
}

/// Until the key's use, which goes on draining at its old rate, leaves room under `quota`. Zero if
/// there is no excess to forgive, or if the store or `on_failure` decides.
int64_t Account::excess_wait_ns(const Quota& quota, int64_t cost) const {
  const Rate& rate = meter_.rate;
  if (!quota.spec.keeps_use || &quota == quota_ || is_overflow() || rate.kind != quota.rate.kind ||
      rate.kind > Kind::sliding) {
    return 0;
  }
  const StoreStatus& store = table_.store;
  const bool alone = share_ != nullptr && store.is_down(share_->name);
  if (alone ? store.on_failure.load(std::memory_order_relaxed) != base::OnFailure::local
            : quota.spec.scope == base::Scope::exact) {
    return 0;
  }
  if (meter_.is_window()) {
    const int64_t lost_room = rate.capacity - quota.rate.capacity;
    return meter_.fits(lost_room) ? 0 : meter_.wait_ns(lost_room + cost);
  }
  const Wide excess =
      bucket::owed(rate, meter_.state, meter_.now_ns) - Wide{quota.rate.capacity} * rate.period_ns;
  return excess <= 0 ? 0 : bucket::quotient(excess + Wide{cost} * rate.period_ns, rate.count);
}

std::optional<Outcome> Account::refuse_excess(const Question& question) {
  const int64_t wait_ns = excess_wait_ns(*question.quota, question.cost);
  return wait_ns > 0 ? std::optional(refuse(wait_ns)) : std::nullopt;
}

void Account::adopt(const Quota& quota, const Key& key) {
  if (is_overflow()) return;
  if (&quota != quota_) {
    divide_by(1);
    if (quota.rate.kind != meter_.rate.kind) {
      clear();
      meter_.erase();
      head_.flags &= ~flag::erased;
      meter_.rate = quota.rate;
    }
    // A debt is measured in the old limit, and goes with it.
    if ((head_.flags & flag::in_debt) != 0) meter_.trim();
    head_.flags &= ~flag::in_debt;
    Meter known = share_ != nullptr ? confirmed() : meter_;
    for (Meter* meter : {&meter_, &known}) {
      meter->convert(quota.rate);
      meter->trim();
    }
    const bool was_local = share_ == nullptr;
    set_scope(quota);
    if (share_ != nullptr) {
      share_->confirmed = quota.rate.kind == Kind::log ? 0 : known.state;
      forget_spent();
      if (was_local) share_->epoch = 0;  // The store has not heard of this use.
    }
    head_.quota = quota.index;
    quota_ = &quota;
  }
  if (share_ != nullptr && !share_->named && key.name != nullptr) {
    set_name(key.name(key.context));
    schedule();
  }
}

void Account::set_name(const Name& name) {
  share_->name = name;
  share_->named = true;
  meter_.offset_ns = table_.store.offset_for(name, now_);
}

void Account::clear() {
  head_.flags = on_cores() > 0 ? flag::cleared : 0;
  if (meter_.rate.kind != Kind::open) head_.flags |= flag::erased;
  if (share_ == nullptr) return;
  *share_ = Share{.name = share_->name,
                  .slot = share_->slot,
                  .detail = share_->detail,
                  .epoch = share_->epoch,
                  .named = share_->named};
  detail_ = {.on_cores = detail_.on_cores};
}

void Account::divide_by(uint32_t hosts) {
  if (share_ == nullptr || share_->divisor == hosts) return;
  share_->divisor = static_cast<uint16_t>(hosts);
  meter_.convert(divided(quota_->rate, hosts));
}

int64_t Account::spent_for_ns(int64_t cost) const {
  if (share_ == nullptr || meter_.now_ns >= detail_.trusted_until_ns) return 0;
  return cost >= detail_.spent_cost ? detail_.spent_until_ns - meter_.now_ns : 0;
}

int64_t Account::wait_ns(const Meter& meter, int64_t cost) const {
  const int64_t wanted = cost + on_cores();
  if (meter.fits(wanted)) return 0;
  return std::max<int64_t>(meter.wait_ns(std::min(wanted, std::max(meter.rate.capacity, cost))), 1);
}

Outcome Account::refuse(int64_t wait_ns, bool is_guess) {
  head_.flags |= flag::refused;
  const Source source = is_guess ? Source::outage : Source::nowhere;
  return {base::Duration(wait_ns), Status::refused, is_overflow() ? Source::overflow : source};
}

Outcome Account::decide(const Question& question, bool store_failed, Events& events) {
  const StoreStatus& store = table_.store;
  const base::Scope scope = question.quota->spec.scope;
  const int64_t cost = question.cost;
  bool alone = false;
  if (scope != base::Scope::local) {
    alone = store_failed || (share_ != nullptr ? store.is_down(share_->name)
                                               : store.down.load() == Fleet::all_groups);
    if (alone) {
      events[Event::outage_decision].add();
      const base::OnFailure mode = store.on_failure.load(std::memory_order_relaxed);
      if (mode == base::OnFailure::allow) return {};
      if (mode == base::OnFailure::refuse) {
        return {base::Duration(outage_wait_ns), Status::refused, Source::outage};
      }
    }
    // The answer to a call in flight may be older than the notice, and would replace it.
    if (scope == base::Scope::global && share_ != nullptr && detail_.serial == 0) {
      if (const auto notice = table_.notices.take(share_->name)) heed(*notice);
    }
    divide_by(alone ? store.hosts.load(std::memory_order_relaxed) : 1);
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
  constexpr uint16_t past = flag::refused | flag::in_debt;
  if ((head_.flags & past) != 0 && meter_.fullness() == 0) head_.flags &= ~past;

  const base::Duration delay(meter_.rate.kind == Kind::leaky ? meter_.reset_ns() : 0);
  if (question.charge) {
    charge(cost, meter_.now_ns);
    return {delay, Status::admitted, is_overflow() ? Source::overflow : Source::host};
  }
  if (share_ != nullptr && !share_->heard_within(curiosity_ns, meter_.now_ns)) {
    share_->curious = true;
    request(Need::far);
  }
  return {delay};
}

void Account::charge(int64_t tokens, int64_t at_ns) {
  meter_.charge(tokens, at_ns);
  if (share_ != nullptr) record(tokens, at_ns);
}

void Account::settle(int64_t tokens, int64_t at_ns) {
  const Kind kind = meter_.rate.kind;
  const bool local_window = share_ == nullptr && (kind == Kind::fixed || kind == Kind::sliding);
  // What a lowered limit has left above it is no debt.
  const bool was_within = local_window && meter_.window().current() <= meter_.rate.count;
  charge(tokens, at_ns);
  if (was_within && meter_.window().current() > meter_.rate.count) head_.flags |= flag::in_debt;
}

void Account::use_log(std::span<const Log::Run> runs, Chunks& chunks) {
  Log log(chunks, 0);
  for (const Log::Run& run : runs) log.append(run.tokens, run.at_ns);
  meter_.chunks = &chunks;
  meter_.state = log.state();
}

Meter Account::view(const Quota& quota) const {
  if (quota_ == nullptr || quota.rate.kind != meter_.rate.kind) {
    return {quota.rate, 0, to_ns(now_), now_.unix_offset.count(), &table_.chunks};
  }
  Meter seen = meter_;
  if (&quota != quota_) {
    seen.convert(quota.rate);
    seen.trim();
  }
  return seen;
}

Balance Account::standing(const Quota& quota, int64_t cost) const {
  const Meter view = this->view(quota);
  if (quota_ == nullptr || quota.rate.kind != meter_.rate.kind) {
    return {static_cast<uint64_t>(view.available()), base::Duration(view.reset_ns()),
            base::Duration(view.wait_ns(cost))};
  }
  int64_t remaining = std::max<int64_t>(view.available() - on_cores(), 0);
  int64_t reset_ns = view.reset_ns();
  int64_t short_ns = excess_wait_ns(quota, cost);
  if (short_ns == 0) short_ns = wait_ns(view, cost);
  if (share_ != nullptr && quota.spec.scope == base::Scope::exact) {
    const int64_t logged_for_ns = detail_.logged_ns + view.rate.period_ns - view.now_ns;
    if (detail_.logged > 0 && logged_for_ns > 0) {
      remaining = std::clamp<int64_t>(view.rate.count - detail_.logged, 0, remaining);
      reset_ns = std::max(reset_ns, logged_for_ns);
    }
    if (&quota == quota_) short_ns = std::max(short_ns, spent_for_ns(cost));
  }
  return {static_cast<uint64_t>(remaining), base::Duration(reset_ns), base::Duration(short_ns),
          true};
}

bool Account::visit() {
  head_.flags = flag::visited(head_.flags, meter_.now_ns);
  return (head_.flags & flag::hot) == flag::hot;
}

int64_t Account::lend(int64_t wanted, int64_t cost) {
  const int64_t lent = on_cores();
  if (is_overflow() || (head_.flags & flag::cleared) != 0 ||
      lent > std::numeric_limits<int32_t>::max()) {
    return 0;
  }
  int64_t free = meter_.available() / meter_.rate.weight - lent;
  if (share_ != nullptr && share_->divisor == 1) free = std::min(free, share_left());
  // Most stays with the host, so that no worker is refused for long while another has tokens.
  const auto parts = static_cast<int64_t>(2 * table_.workers.size());
  const int64_t tokens = std::min({wanted, free / parts, int64_t{quota_->max_lease}});
  if (tokens < 2 * cost) return 0;
  set_on_cores(static_cast<uint32_t>(lent + tokens));
  return tokens;
}

void Account::take_back(int64_t lent, int64_t spent, int64_t lent_ns, State floor) {
  set_on_cores(static_cast<uint32_t>(on_cores() - lent));
  if ((head_.flags & flag::cleared) != 0) {
    if (on_cores() == 0) head_.flags &= ~flag::cleared;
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
