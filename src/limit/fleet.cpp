#include "headgate/limit/fleet.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "borrow.hpp"
#include "key_table.hpp"

namespace headgate::limit {
namespace {

// Urgent rounds begin at once, but no more than 500 a second in the long run. With the regular 100,
// a key that is always at its limit costs at most 600 calls a second, however hot it is.
constexpr base::Duration urgent_gap = std::chrono::milliseconds(2);
constexpr base::Duration urgent_credit = 16 * urgent_gap;

/// A key that admits again sooner than this is not worth telling every host about.
constexpr int64_t least_notice_ns = 1'000'000'000;

/// The offset of a group's clock lies between two bounds. It moves only as far as it must to agree
/// with them, so it settles within the shortest round trip and then stands still.
void bound_offset(StoreStatus& store, unsigned group, int64_t least_ns, int64_t most_ns,
                  base::Now now) {
  auto& offset = store.offset_ns[group];
  const int64_t known_ns = offset.load(std::memory_order_relaxed);
  const int64_t best_ns =
      std::clamp(known_ns == StoreStatus::unknown ? now.unix_offset.count() : known_ns, least_ns,
                 std::max(least_ns, most_ns));
  if (known_ns == StoreStatus::unknown) {
    for (auto& each : store.offset_ns) each.store(best_ns, std::memory_order_relaxed);
  } else if (best_ns != known_ns) {
    offset.store(best_ns, std::memory_order_relaxed);
  }
}

/// The store read its clock between the making of the call and now.
void learn_clock(StoreStatus& store, const Call& call, const Answer& answer, base::Now now) {
  const int64_t store_ns = answer.now_us * 1000;
  const int64_t most_ns = call.op == Call::Op::refund  // Which does not say when it was made.
                              ? std::numeric_limits<int64_t>::max()
                              : store_ns + 999 - call.origin.made_ns;
  bound_offset(store, group_of(call.name), store_ns - to_ns(now), most_ns, now);
}

std::optional<Notice> notice_of(const Quota& quota, const Call& call, const Answer& answer,
                                int64_t offset_ns) {
  const int64_t use = call.use + call.earlier_use;
  if (!quota.global || use == 0) return std::nullopt;
  const auto cost = static_cast<int64_t>(quota.spec.cost);
  Meter meter = meter_of(quota, answer, offset_ns);
  if (use < 0)
    meter.charge(-use, meter.now_ns);  // Hosts that knew it as spent would never ask again.
  const int64_t wait_ns = meter.wait_ns(cost);
  if (wait_ns < least_notice_ns) return std::nullopt;
  return Notice{call.name, answer.now_us, answer.now_us + wait_ns / 1000,
                answer.a,  answer.b,      call.terms};
}

bool has_waiter(const Call& call) { return call.op == Call::Op::take || call.op == Call::Op::peek; }

/// A full ring loses the reply, and the request times out.
void deliver(KeyTable& table, const Call& call, ExactReply reply) {
  reply.name = call.name;
  reply.hash = call.origin.hash;
  reply.serial = call.origin.serial;
  reply.quota = call.origin.quota;
  ExactWaits& waits = table.workers[call.origin.worker]->waits;
  static_cast<void>(waits.replies.push(reply));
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
  table_.store.on_failure = settings.on_failure;
  table_.store.timeout_ns = settings.timeout.count();
}

void Fleet::set_hosts(uint32_t hosts) {
  table_.store.hosts = std::clamp<uint32_t>(hosts, 1, UINT16_MAX);
}

void Fleet::set_down(uint64_t groups) {
  table_.store.down = groups;
  if ((parked_ & ~groups) != 0) request_all(parked_ & ~groups);
  parked_ &= groups;
}

void Fleet::request_all(uint64_t groups) {
  table_.for_each_named_share([&](const Share& share) {
    if ((groups >> group_of(share.name) & 1) != 0) table_.due(Need::near).add(share.slot);
  });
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
  if (++serial_ == 0) ++serial_;
  bool made = false;
  borrow_slot(table_, slot, now, [&](Account& account) {
    made = account.share() != nullptr && account.begin_call(serial_, call);
    if (account.share() != nullptr)
      parked_ |= table_.store.down & uint64_t{1} << group_of(account.share()->name);
  });
  return made;
}

size_t Fleet::take(base::Now now, std::span<Call> calls) {
  if (table_.store.down == all_groups) return 0;
  earn_budget(now.mono);
  if (now.mono >= next_urgent_round_ && table_.due(Need::urgent).begin_round()) {
    next_urgent_round_ = std::max(next_urgent_round_, now.mono - urgent_credit) + urgent_gap;
  }
  if (now.mono >= next_round_) {
    next_round_ = now.mono + settings_.interval;
    for (Sweep& sweep : table_.sweeps) sweep.advance(to_ns(now), table_.due(Need::far));
    table_.due(Need::near).begin_round();
    table_.due(Need::far).begin_round();
  }

  size_t count = 0;
  for (const Need need : {Need::urgent, Need::near, Need::far}) {
    SlotSet& due = table_.due(need);
    while (count < calls.size() && (flushing_ || budget_ >= 1)) {
      std::optional<uint32_t> slot = due.take();
      if (!slot && flushing_ && table_.store.down == 0 && due.begin_round()) slot = due.take();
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
  for (Sweep& sweep : table_.sweeps) sweep.empty_into(table_.due(Need::far));
  next_round_ = next_urgent_round_ = {};
}

base::Instant Fleet::next_due(base::Now now) const {
  if (table_.store.down == all_groups) return now.mono + settings_.interval;
  base::Instant due = next_round_;
  if (table_.due(Need::urgent).fresh()) due = std::min(due, next_urgent_round_);
  for (const Need need : {Need::urgent, Need::near, Need::far}) {
    if (table_.due(need).in_round()) due = now.mono;
  }
  // With the budget spent, wait until it is worth a batch.
  return std::max(due,
                  budget_ < 1 ? budget_at_ + std::min(urgent_gap, settings_.interval) : now.mono);
}

size_t Fleet::take_exact(base::Now now, std::span<Call> calls) {
  size_t count = 0;
  for (size_t asked = 0; asked < table_.workers.size() && count < calls.size(); ++asked) {
    next_worker_ = (next_worker_ + 1) % table_.workers.size();
    ExactWaits& waits = table_.workers[next_worker_]->waits;
    std::vector<Call>& list = waits.list;
    while (count < calls.size()) {
      for (Call call; (list.empty() || list.back().with_next) && waits.calls.pop(call);)
        list.push_back(call);
      if (list.empty() || list.back().with_next || count + list.size() > calls.size()) break;
      const Call& first = list.front();
      const bool late =
          has_waiter(first) && to_ns(now) - first.origin.made_ns >= settings_.timeout.count();
      if (late || table_.store.is_down(first.name)) {
        for (const Call& call : list) fail(call, now);
      } else {
        for (const Call& call : list) calls[count++] = call;
      }
      list.clear();
    }
  }
  return count;
}

std::optional<Notice> Fleet::answer(const Call& call, const Answer& answer, base::Now now) {
  if (!is_store_time(answer.now_us)) {
    fail(call, now);
    return std::nullopt;
  }
  learn_clock(table_.store, call, answer, now);
  if (call.origin.exact) {
    answer_exact(call, answer, now);
    return std::nullopt;
  }
  bool awaited = false;
  const bool found = borrow_key(table_, call.origin.hash, now, [&](Account& account) {
    awaited = account.detail().serial == call.origin.serial;
    if (awaited) account.end_call(call, answer);
  });
  if (!found || !awaited) return std::nullopt;
  return notice_of(table_.quotas[call.origin.quota], call, answer,
                   table_.store.offset_for(call.name, now));
}

void Fleet::answer_exact(const Call& call, const Answer& answer, base::Now now) {
  ExactReply reply{.stamp_us = answer.now_us,
                   .is = answer.admitted ? ExactReply::Is::admitted : ExactReply::Is::refused};
  if (call.op == Call::Op::take && !answer.held_back)
    reply.charged = static_cast<uint32_t>(call.use);
  if (has_waiter(call)) {
    reply.ready_ns = ready_ns(table_.quotas[call.origin.quota], call, answer,
                              table_.store.offset_for(call.name, now));
  }
  borrow_key(table_, call.origin.hash, now, [&](Account& account) {
    if (account.share() == nullptr) return;
    account.hear(call, answer);
    if (has_waiter(call) && !answer.admitted && account.quota().index == call.origin.quota) {
      account.remember_spent(static_cast<uint32_t>(call.use), reply.ready_ns);
    }
  });
  if (has_waiter(call)) deliver(table_, call, reply);
}

void Fleet::fail(const Call& call, base::Now now) {
  if (has_waiter(call)) return deliver(table_, call, {.is = ExactReply::Is::failed});
  if (call.op == Call::Op::refund) return;
  borrow_key(table_, call.origin.hash, now, [&](Account& account) {
    if (account.share() == nullptr) return;
    if (call.origin.exact) return account.fail_charge(call);
    if (account.detail().serial == call.origin.serial) account.fail_call(call);
  });
}

void Fleet::hear(const Notice& notice) {
  if (is_store_time(notice.now_us) && notice.until_us > 0) {
    table_.notices.post(notice);
  } else {
    table_.notices.take(notice.name);
  }
}

void Fleet::hear_clock(uint64_t groups, int64_t store_ms, base::Instant asked_at, base::Now now) {
  if (!is_store_time(store_ms) || !is_store_time(store_ms * 1000)) return;
  const int64_t store_ns = store_ms * 1'000'000;
  const int64_t most_ns = store_ns + 999'999 - asked_at.time_since_epoch().count();
  for (unsigned group = 0; group < group_count; ++group) {
    if ((groups >> group & 1) == 0) continue;
    bound_offset(table_.store, group, store_ns - to_ns(now), most_ns, now);
  }
}

void Fleet::reseed() {
  // Zero is the epoch of a key that must be offered again whatever the store's is.
  if (++table_.store.epoch == 0) ++table_.store.epoch;
  request_all(all_groups);
}

void Fleet::forget(const Name& name) {
  table_.for_each_named_share([&](const Share& share) {
    if (share.name != name) return;
    borrow_slot(table_, share.slot, {}, [&](Account& account) {
      if (account.share() != nullptr && account.share()->name == name) account.clear();
    });
  });
  ++table_.clears;
}

void Fleet::on_wake(std::function<void()> wake) { table_.on_wake(std::move(wake)); }
void Fleet::arm() { table_.arm(); }
void Fleet::wake() { table_.wake(); }

}  // namespace headgate::limit
