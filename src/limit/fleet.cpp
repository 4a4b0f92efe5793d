#include "headgate/limit/fleet.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "account.hpp"
#include "headgate/base/bytes.hpp"
#include "ledger.hpp"

namespace headgate::limit {
namespace {

// Urgent rounds begin at once, but no more than 500 a second in the long run. With the regular 100,
// a key that is always at its limit costs at most 600 calls a second, however hot it is.
constexpr base::Duration urgent_gap = std::chrono::milliseconds(2);
constexpr base::Duration urgent_credit = 16 * urgent_gap;

/// A key that admits again sooner than this is not worth telling every host about.
constexpr int64_t least_notice_ns = 1'000'000'000;

bool is_time(int64_t store_us) {
  return store_us > 0 && store_us <= std::numeric_limits<int64_t>::max() / 2000;
}

/// The offset of a group's clock lies between two bounds. It moves only as far as it must to agree
/// with them, so it settles within the shortest round trip and then stands still.
void bound_offset(Link& link, unsigned group, int64_t least_ns, int64_t most_ns, base::Now now) {
  auto& offset = link.offset_ns[group];
  const int64_t known_ns = offset.load(std::memory_order_relaxed);
  const int64_t best_ns = std::clamp(known_ns == Link::unknown ? now.unix_offset.count() : known_ns,
                                     least_ns, std::max(least_ns, most_ns));
  if (known_ns == Link::unknown) {
    for (auto& each : link.offset_ns) each.store(best_ns, std::memory_order_relaxed);
  } else if (best_ns != known_ns) {
    offset.store(best_ns, std::memory_order_relaxed);
  }
}

/// The store read its clock between the making of the call and now.
void learn_clock(Link& link, const Call& call, const Answer& answer, base::Now now) {
  const int64_t store_ns = answer.now_us * 1000;
  const int64_t most_ns = call.op == Call::Op::refund  // Which does not say when it was made.
                              ? std::numeric_limits<int64_t>::max()
                              : store_ns + 999 - call.origin.made_ns;
  bound_offset(link, group_of(call.name), store_ns - to_ns(now), most_ns, now);
}

std::optional<Notice> notice_of(const Quota& quota, const Call& call, const Answer& answer,
                                int64_t offset_ns) {
  if (quota.spec.scope != base::Scope::global || call.use + call.earlier_use <= 0) {
    return std::nullopt;
  }
  const auto cost = static_cast<int64_t>(quota.spec.cost);
  const int64_t wait_ns = meter_of(quota, answer, offset_ns).wait_ns(cost);
  if (wait_ns < least_notice_ns) return std::nullopt;
  return Notice{call.name, answer.now_us, answer.now_us + wait_ns / 1000,
                answer.a,  answer.b,      call.terms};
}

bool has_waiter(const Call& call) { return call.op == Call::Op::take || call.op == Call::Op::peek; }

/// A full ring loses the verdict, and the request times out.
void deliver(Ledger& ledger, const Call& call, Verdict verdict) {
  verdict.name = call.name;
  verdict.hash = call.origin.hash;
  verdict.serial = call.origin.serial;
  verdict.quota = call.origin.quota;
  verdict.charged = call.op == Call::Op::take ? static_cast<uint32_t>(call.use) : 0;
  Waits& waits = ledger.workers[call.origin.worker]->waits;
  static_cast<void>(waits.verdicts.push(verdict));
  if (waits.doorbell != nullptr) waits.doorbell->ring();
}

/// When an admitted request may leave, or a refused one would pass.
int64_t ready_ns(const Quota& quota, const Call& call, const Answer& answer, int64_t offset_ns) {
  const int64_t answered_ns = answer.now_us * 1000 - offset_ns;
  if (answer.admitted && quota.rate.kind != Kind::leaky) return 0;
  if (quota.rate.kind == Kind::log) {
    return answered_ns + std::clamp<int64_t>(answer.wait_us, 1, quota.rate.period_ns / 1000) * 1000;
  }
  Meter meter = meter_of(quota, answer, offset_ns);
  if (!answer.admitted) return answered_ns + meter.wait_ns(call.use);
  if (call.op == Call::Op::take) meter.charge(-call.use, answered_ns);
  return meter.reset_ns() == 0 ? 0 : answered_ns + meter.reset_ns();
}

}  // namespace

void Fleet::configure(const Settings& settings) {
  settings_ = settings;
  flushing_ = false;
  ledger_.link.on_failure = settings.on_failure;
  ledger_.link.timeout_ns = settings.timeout.count();
}

void Fleet::set_hosts(uint32_t hosts) {
  ledger_.link.hosts = std::clamp<uint32_t>(hosts, 1, 1 << 16);
}

void Fleet::set_down(uint64_t groups) {
  ledger_.link.down = groups;
  if ((parked_ & ~groups) != 0) request_all(parked_ & ~groups);
  parked_ &= groups;
}

void Fleet::request_all(uint64_t groups) {
  for (uint32_t index = 1; index < ledger_.shares.end(); ++index) {
    const ShareRecord& record = ledger_.shares[index];
    if (record.tag.load(std::memory_order_relaxed) == 0) continue;
    Account account(ledger_, record.slot.load(std::memory_order_relaxed), {});
    if (account.share() != nullptr && (groups >> group_of(account.share()->name) & 1) != 0) {
      account.request(Need::near);
    }
  }
}

void Fleet::earn_budget(base::Instant now) {
  const auto earned_in = [&](base::Duration time) {
    return std::chrono::duration<double>(time).count() *
           static_cast<double>(settings_.keys_per_second);
  };
  const double most = std::max(earned_in(2 * settings_.interval), 1.0);
  budget_ = std::min(budget_ + earned_in(std::max(now - budget_at_, base::Duration{})), most);
  budget_at_ = now;
}

bool Fleet::make_call(uint32_t slot, base::Now now, Call& call) {
  Account account(ledger_, slot, now);
  if (++serial_ == 0) ++serial_;
  if (!account || account.share() == nullptr) return false;
  parked_ |= ledger_.link.down & uint64_t{1} << group_of(account.share()->name);
  return account.begin_call(serial_, call);
}

size_t Fleet::take(base::Now now, std::span<Call> calls) {
  if (ledger_.link.down == all_groups) return 0;
  earn_budget(now.mono);
  if (now.mono >= next_urgent_round_ && ledger_.due(Need::urgent).begin_round()) {
    next_urgent_round_ = std::max(next_urgent_round_, now.mono - urgent_credit) + urgent_gap;
  }
  if (now.mono >= next_round_) {
    next_round_ = now.mono + settings_.interval;
    ledger_.due(Need::near).begin_round();
    ledger_.due(Need::far).begin_round();
  }

  size_t count = 0;
  for (const Need need : {Need::urgent, Need::near, Need::far}) {
    SlotSet& due = ledger_.due(need);
    while (count < calls.size() && (flushing_ || budget_ >= 1)) {
      std::optional<uint32_t> slot = due.take();
      if (!slot && flushing_ && ledger_.link.down == 0 && due.begin_round()) slot = due.take();
      if (!slot) break;
      if (!make_call(*slot, now, calls[count])) continue;
      ++count;
      budget_ = std::max(budget_ - 1, 0.0);
    }
  }
  if (count == 0) flushing_ = false;
  return count;
}

void Fleet::flush() {
  flushing_ = true;
  next_round_ = next_urgent_round_ = {};
}

base::Instant Fleet::next_due(base::Now now) const {
  if (ledger_.link.down == all_groups) return now.mono + settings_.interval;
  base::Instant due = next_round_;
  if (ledger_.due(Need::urgent).fresh()) due = std::min(due, next_urgent_round_);
  for (const Need need : {Need::urgent, Need::near, Need::far}) {
    if (ledger_.due(need).in_round()) due = now.mono;
  }
  // With the budget spent, wait until it is worth a batch.
  return std::max(due,
                  budget_ < 1 ? budget_at_ + std::min(urgent_gap, settings_.interval) : now.mono);
}

size_t Fleet::take_exact(base::Now now, std::span<Call> calls) {
  size_t count = 0;
  for (size_t asked = 0; asked < ledger_.workers.size() && count < calls.size(); ++asked) {
    next_worker_ = (next_worker_ + 1) % ledger_.workers.size();
    base::Ring<Call>& ring = ledger_.workers[next_worker_]->waits.calls;
    while (count < calls.size() && ring.pop(calls[count])) {
      const Call& call = calls[count];
      const bool late =
          has_waiter(call) && to_ns(now) - call.origin.made_ns >= settings_.timeout.count();
      if (late || ledger_.link.is_down(call.name)) {
        fail(call, now);
      } else {
        ++count;
      }
    }
  }
  return count;
}

std::optional<Notice> Fleet::answer(const Call& call, const Answer& answer, base::Now now) {
  if (!is_time(answer.now_us)) {
    fail(call, now);
    return std::nullopt;
  }
  learn_clock(ledger_.link, call, answer, now);
  if (call.origin.exact) {
    answer_exact(call, answer, now);
    return std::nullopt;
  }
  Account account = Account::find(ledger_, call.origin.hash, now);
  if (account.share() == nullptr || account.share()->serial != call.origin.serial) {
    return std::nullopt;
  }
  account.end_call(call, answer);
  return notice_of(ledger_.quotas[call.origin.quota], call, answer, account.meter().offset_ns);
}

void Fleet::answer_exact(const Call& call, const Answer& answer, base::Now now) {
  Verdict verdict{.stamp_us = answer.now_us,
                  .is = answer.admitted ? Verdict::Is::admitted : Verdict::Is::refused};
  if (has_waiter(call)) {
    verdict.ready_ns = ready_ns(ledger_.quotas[call.origin.quota], call, answer,
                                ledger_.link.offset_for(call.name, now));
  }
  if (Account account = Account::find(ledger_, call.origin.hash, now); account.share() != nullptr) {
    account.hear(call, answer);
    if (has_waiter(call) && !answer.admitted && account.quota().index == call.origin.quota) {
      account.remember_spent(static_cast<uint32_t>(call.use), verdict.ready_ns);
    }
  }
  if (has_waiter(call)) deliver(ledger_, call, verdict);
}

void Fleet::fail(const Call& call, base::Now now) {
  if (has_waiter(call)) return deliver(ledger_, call, {.is = Verdict::Is::failed});
  if (call.origin.exact) return;
  Account account = Account::find(ledger_, call.origin.hash, now);
  if (account.share() != nullptr && account.share()->serial == call.origin.serial) {
    account.fail_call(call);
  }
}

void Fleet::hear(const Notice& notice) {
  if (is_time(notice.now_us) && notice.until_us > 0) {
    ledger_.notices.post(notice);
  } else {
    ledger_.notices.take(notice.name);
  }
}

void Fleet::hear_clock(uint64_t groups, int64_t store_ms, base::Instant asked_at, base::Now now) {
  if (!is_time(store_ms) || !is_time(store_ms * 1000)) return;
  const int64_t store_ns = store_ms * 1'000'000;
  const int64_t most_ns = store_ns + 999'999 - asked_at.time_since_epoch().count();
  for (unsigned group = 0; group < group_count; ++group) {
    if ((groups >> group & 1) == 0) continue;
    bound_offset(ledger_.link, group, store_ns - to_ns(now), most_ns, now);
  }
}

void Fleet::reseed() {
  // Zero is the epoch of a key that must be offered again whatever the link's is.
  if (++ledger_.link.epoch == 0) ++ledger_.link.epoch;
  request_all(all_groups);
}

void Fleet::forget(const Name& name) {
  const uint64_t tag = stored(base::load<uint64_t>(name.data()));
  for (uint32_t index = 1; index < ledger_.shares.end(); ++index) {
    const ShareRecord& record = ledger_.shares[index];
    if (record.tag.load(std::memory_order_relaxed) != tag) continue;
    Account account(ledger_, record.slot.load(std::memory_order_relaxed), {});
    if (account.share() != nullptr && account.share()->name == name) account.clear();
  }
  ++ledger_.clears;
}

void Fleet::on_wake(std::function<void()> wake) { ledger_.on_wake(std::move(wake)); }
void Fleet::arm() { ledger_.arm(); }
void Fleet::wake() { ledger_.wake(); }

}  // namespace headgate::limit
