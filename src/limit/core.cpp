#include "headgate/limit/core.hpp"

#include <bit>
#include <cstdlib>
#include <utility>

#include "account.hpp"
#include "key_table.hpp"

namespace headgate::limit {
namespace {

/// Requests in a key's first lease. Later ones follow its demand.
constexpr int64_t first_lease = 32;

/// Two slots for every 256 keys of the table, up to 640 KiB with their leases.
size_t pairs_for(size_t keys) { return std::bit_ceil(std::clamp<size_t>(keys / 256, 64, 4096)); }

}  // namespace

Core::Core(KeyTable& table, unsigned worker)
    : lines_(table.lines.data()),
      shares_(reinterpret_cast<const std::byte*>(&table.shares[0])),
      line_count_(table.lines.size()),
      pair_mask_(pairs_for(table.capacity) - 1),
      pairs_(pair_mask_ + 1),
      leases_(2 * pairs_.size()),
      table_(table),
      worker_(*table.workers[worker]) {
  occupied_.reserve(leases_.size());
}

Core::Lease& Core::lease_of(const Slot& slot) {
  const uint64_t pair = slot.hash & pair_mask_;
  return leases_[2 * pair + (&slot - pairs_[pair].slots.data())];
}

/// The key's lease or note, if it is in force.
Core::Slot* Core::current(const Quota& quota, uint64_t hash, base::Now now) {
  Slot* slot = own_slot(hash);
  return slot != nullptr && slot->quota == quota.index && to_ns(now) < slot->expires_ns ? slot
                                                                                        : nullptr;
}

Core::Slot* Core::own_slot(uint64_t hash) {
  if (occupied_.empty()) return nullptr;
  Slot& slot = slot_for(hash);
  return slot.hash == hash && slot.quota != 0 ? &slot : nullptr;
}

/// A slot that is empty or holds an old note. Keys that find none do without.
Core::Slot* Core::free_slot(uint64_t hash, base::Now now) {
  for (Slot& slot : pairs_[hash & pair_mask_].slots) {
    if (slot.quota == 0 || (slot.tokens < 0 && slot.expires_ns <= to_ns(now))) return &slot;
  }
  return nullptr;
}

void Core::fill(Slot& slot, Slot value, base::Now now) {
  if (occupied_.empty()) next_sweep_ns_ = to_ns(now) + lease_ns;
  if (!slot.listed) occupied_.push_back(&slot);
  slot = value;
  slot.listed = true;
}

void Core::draw(Account& account, const Question& question, int64_t wanted, base::Now now) {
  const Quota& quota = *question.quota;
  Slot* slot = free_slot(question.key.hash, now);
  if (slot == nullptr) return;
  const uint32_t elsewhere = account.on_cores();
  const auto tokens = static_cast<int32_t>(account.lend(wanted, question.cost));
  if (tokens == 0) return;
  const Meter& meter = account.meter();
  const int64_t life_ns = meter.is_window() ? std::min(lease_ns, meter.reset_ns()) : lease_ns;
  fill(*slot,
       {question.key.hash, meter.now_ns + life_ns, -life_ns * quota.lease_count, tokens,
        quota.index},
       now);
  const bool divided_rate = account.share() != nullptr && account.share()->divisor != 1;
  lease_of(*slot) = {meter.state, meter.now_ns, meter.offset_ns, tokens, elsewhere, divided_rate};
}

void Core::note(const Question& question, Outcome outcome, base::Now now) {
  // A connection that closes on another worker must make room at once.
  if (question.quota->rate.kind == Kind::open || question.cost > INT32_MAX) return;
  Slot* slot = free_slot(question.key.hash, now);
  if (slot == nullptr) return;
  const int64_t wait_ns = outcome.wait.count();
  fill(*slot,
       {.hash = question.key.hash,
        .expires_ns = to_ns(now) + lease_ns,
        .mark = wait_ns > 0 ? to_ns(now) + wait_ns : 0,
        .tokens = -static_cast<int32_t>(question.cost),
        .quota = question.quota->index,
        .source = outcome.source},
       now);
}

/// Empties a slot into the key's account, and returns how many tokens to draw next.
int64_t Core::return_lease(Slot& slot, Account& account) {
  int64_t wanted = 0;
  if (slot.tokens >= 0) {
    const Lease& lease = lease_of(slot);
    const Quota& quota = account.quota();
    const int64_t spent = lease.drawn - slot.tokens;
    const bool same_bucket = quota.index == slot.quota && quota.lease_count != 0;
    const State floor = same_bucket ? Wide{slot.expires_ns} * quota.lease_count + slot.mark : 0;
    account.take_back(lease.drawn, spent, lease.drawn_ns, floor);
    wanted = spent * (account.meter().now_ns < slot.expires_ns ? 4 : 2);
  }
  slot = {.listed = true};
  return wanted;
}

void Core::vacate(Slot* slot, base::Now now) {
  if (slot == nullptr) return;
  if (slot->tokens < 0) {
    *slot = {.listed = true};
    return;
  }
  Account account = Account::find(table_, slot->hash, now);  // Not evicted while it has lent.
  return_lease(*slot, account);
}

Outcome Core::decide(const Question& question, base::Now now, bool store_failed) {
  const Quota& quota = *question.quota;
  if (quota.spec.variant != 0) {  // The key may be about to take over these counts.
    vacate(own_slot(variant_hash(question.key.hash, quota.spec.variant)), now);
  }
  Account account = Account::open(table_, quota, question.key.hash, now, worker_.events);
  Slot* slot = own_slot(question.key.hash);
  int64_t wanted = slot != nullptr ? return_lease(*slot, account) : 0;
  if (&account.quota() != &quota) {
    if (const std::optional<Outcome> refusal = account.refuse_excess(question)) {
      note(question, *refusal, now);
      return *refusal;
    }
  }
  account.adopt(quota, question.key);

  const Outcome outcome = account.decide(question, store_failed, worker_.events);
  if (outcome.refused() && !store_failed) {
    note(question, outcome, now);
  } else if (outcome.source == Outcome::Source::host && quota.max_lease > 0) {
    if (account.visit()) wanted = std::max(wanted, first_lease * question.cost);
    if (wanted >= min_lease) draw(account, question, wanted, now);
  }
  return outcome;
}

Outcome Core::check(const Quota& quota, const Key& key, uint32_t cost, base::Now now) {
  if (const Slot* slot = current(quota, key.hash, now); slot && slot->refuses(cost, to_ns(now))) {
    return {base::Duration(slot->mark - to_ns(now)), Outcome::Status::refused, slot->source};
  }
  return decide({&quota, key, cost, false}, now, false);
}

void Core::refund(const Quota& quota, const Key& key, uint32_t cost, base::Now now,
                  Outcome outcome) {
  if (!outcome.admitted() || outcome.source == Outcome::Source::nowhere) return;
  if (outcome.source == Outcome::Source::store) {
    ExactReply& reply = worker_.waits.at(outcome.part).reply;
    if (reply.serial != outcome.part) return;
    keep_own_log(quota, key.hash, -int64_t{reply.charged}, now);
    send_refund(reply);
    return;
  }
  Slot* slot = current(quota, key.hash, now);
  if (slot != nullptr && slot->tokens >= 0 &&
      lease_of(*slot).drawn - slot->tokens >= int64_t{cost}) {
    slot->tokens += static_cast<int32_t>(cost);
    slot->mark -= cost * quota.lease_period;
    return;
  }
  give_back(Charge(quota, key, cost, outcome), now);
}

void Core::give_back(const Charge& charge, base::Now now) {
  // A lease that has been used must be settled first, or its record of that use would stand.
  Slot* slot = own_slot(charge.hash);
  if (slot != nullptr && (slot->tokens < 0 || slot->tokens != lease_of(*slot).drawn)) {
    vacate(slot, now);
  } else if (slot != nullptr) {
    lease_of(*slot).state -= Wide{charge.cost} * table_.quotas[slot->quota].lease_period;
    lease_of(*slot).stale |= table_.quotas[slot->quota].lease_period == 0;
  }
  Account account = charge.overflow ? Account::overflow(table_, table_.quotas[charge.quota], now)
                                    : Account::find(table_, charge.hash, now);
  if (account) account.charge(-int64_t{charge.cost}, to_ns(now));
}

void Core::release(const Charge& charge, base::Now now) { give_back(charge, now); }

void Core::settle(const Charge& charge, int64_t difference, base::Instant charged_at,
                  base::Now now) {
  constexpr int64_t most = int64_t{1} << 40;  // So that no sum overflows.
  if (difference == 0) return;
  difference = std::clamp(difference, -most, most);
  vacate(own_slot(charge.hash), now);
  const Quota& quota = table_.quotas[charge.quota];
  const int64_t at_ns =
      (difference > 0 ? now.mono : std::min(charged_at, now.mono)).time_since_epoch().count();
  if (quota.spec.scope == base::Scope::exact && settle_in_store(charge, difference, at_ns, now))
    return;
  Account account = difference > 0 ? Account::open(table_, quota, charge.hash, now, worker_.events)
                    : charge.overflow ? Account::overflow(table_, quota, now)
                                      : Account::find(table_, charge.hash, now);
  if (account) account.settle(difference, at_ns);
}

/// By the ring, so that it stays ahead of this worker's next question about the key.
bool Core::settle_in_store(const Charge& charge, int64_t difference, int64_t at_ns, base::Now now) {
  Call call;
  {
    Account account = Account::find(table_, charge.hash, now);
    const Share* share = account.share();
    if (share == nullptr || !share->named || table_.store.is_down(share->name)) return false;
    call = call_for(account.quota(), share->name, charge.hash, now);
    account.add_seed(call);
    if (difference < 0) {
      account.forget_spent();
      call.op = Call::Op::refund;
      call.stamp_us = (at_ns + account.meter().offset_ns) / 1000;
    }
  }
  call.use = std::abs(difference);
  if (!send(call)) {
    worker_.events[Event::exact_full].add();
    return false;
  }
  keep_own_log(table_.quotas[call.origin.quota], charge.hash, difference, now);
  return true;
}

/// The entry of an exact log holds this host's use, from which an outage would go on.
void Core::keep_own_log(const Quota& quota, uint64_t hash, int64_t tokens, base::Now now) {
  if (quota.rate.kind != Kind::log || tokens == 0) return;
  Account account = Account::find(table_, hash, now);
  if (account && account.meter().rate.kind == Kind::log) account.charge(tokens, to_ns(now));
}

base::Duration Core::wait(const Quota& quota, const Key& key, uint32_t cost, base::Now now) {
  if (const Slot* slot = current(quota, key.hash, now)) {
    if (slot->tokens >= int64_t{cost}) return {};
    if (slot->tokens == -int64_t{cost}) {
      return base::Duration(std::max<int64_t>(slot->mark - to_ns(now), 0));
    }
  }
  vacate(own_slot(key.hash), now);
  const base::Duration wait = Account::find(table_, key.hash, now).standing(quota, cost).wait;
  // A note of a wait refuses, which is not this host's call for an exact key or during an outage.
  const base::Scope scope = quota.spec.scope;
  const bool decides = scope == base::Scope::local ||
                       (scope == base::Scope::global && table_.store.down.load() == 0);
  if (wait.count() == 0 || decides) note({&quota, key, cost}, {wait}, now);
  return wait;
}

Balance Core::standing(const Quota& quota, const Key& key, base::Now now) {
  const auto cost = static_cast<int64_t>(quota.spec.cost);
  Slot* slot = current(quota, key.hash, now);
  if (slot != nullptr && slot->tokens >= 0 && !lease_of(*slot).stale) {
    const Lease& lease = lease_of(*slot);
    Meter meter{quota.rate, lease.state, to_ns(now), lease.offset_ns};
    meter.charge(lease.drawn - slot->tokens, lease.drawn_ns);
    if (meter.is_bucket()) {
      meter.state = std::max(meter.state, Wide{slot->expires_ns} * quota.lease_count + slot->mark);
    }
    const int64_t remaining = std::max<int64_t>(meter.available() - lease.elsewhere, 0);
    return {static_cast<uint64_t>(remaining), base::Duration(meter.reset_ns()),
            base::Duration(meter.wait_ns(cost)), true};
  }
  if (slot = own_slot(key.hash); slot != nullptr && slot->tokens >= 0) vacate(slot, now);
  return Account::find(table_, key.hash, now).standing(quota, cost);
}

void Core::tick(base::Now now) {
  const uint32_t clears = table_.clears.load(std::memory_order_acquire);
  const bool cleared = std::exchange(clears_seen_, clears) != clears;
  if (!cleared && to_ns(now) < next_sweep_ns_) return;
  next_sweep_ns_ = to_ns(now) + sweep_ns;
  std::erase_if(occupied_, [&](Slot* slot) {
    if (slot->quota != 0 && (cleared || slot->expires_ns <= to_ns(now))) vacate(slot, now);
    slot->listed = slot->quota != 0;
    return !slot->listed;
  });

  // The logs of keys that fell silent give their memory back only when someone looks at them.
  for (int looked = 0; looked < 256 && table_.chunks.half_full(); ++looked) {
    worker_.next_to_tidy = (worker_.next_to_tidy + 1) % table_.slots();
    if (Account account(table_, worker_.next_to_tidy, now); account) account.tidy();
  }
}

void Core::return_leases(base::Now now) {
  for (Slot* slot : occupied_) {
    if (slot->quota != 0) vacate(slot, now);
  }
}

base::Instant Core::next_deadline() const {
  base::Instant deadline = base::never;
  if (!occupied_.empty()) deadline = base::Instant(base::Duration(next_sweep_ns_));
  if (ExactWaits& waits = worker_.waits; waits.unwoken > 0) {
    // The oldest wait may be over by now, which only makes this early.
    deadline =
        std::min(deadline, base::Instant(base::Duration(waits.at(waits.oldest).deadline_ns)));
  }
  return deadline;
}

}  // namespace headgate::limit
