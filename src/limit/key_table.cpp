#include "key_table.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "borrow.hpp"
#include "headgate/base/error.hpp"
#include "headgate/base/hash.hpp"

namespace headgate::limit {
namespace {

// A table has 0.9 lines of two entries for each key: 58 bytes. At capacity about 37% of the lines
// are full, so a new key finds all twelve of its lines full about once in 100,000 times.
constexpr unsigned lines_per_key = 12;

size_t lines_for(size_t keys) {
  if (keys > 1'000'000'000) throw base::BadInput("tables.keys: too many; use at most 1000000000");
  return keys * 9 / 10 + 2;
}

/// The slots that a key may take, in order. Entries are replaced but never emptied, so a search
/// ends at the first unused one.
class Candidates {
 public:
  Candidates(uint64_t hash, size_t lines) : hash_(hash), lines_(lines) {}

  uint32_t next() {
    if (taken_++ % 2 == 1) return ++slot_;
    if (taken_ > 2 * lines_per_key) return KeyTable::no_slot;
    slot_ = static_cast<uint32_t>(base::reduce(hash_, lines_) * 2);
    hash_ *= 0x9e37'79b9'7f4a'7c15;
    return slot_;
  }

 private:
  uint64_t hash_;
  size_t lines_;
  unsigned taken_ = 0;
  uint32_t slot_ = 0;
};

}  // namespace

KeyTable::KeyTable(const Limiter::Options& options)
    : capacity(options.keys),
      lines(lines_for(options.keys)),
      shares(slots() + 1),
      details(slots() + 1),
      chunks(options.keys * 4 + 4096),
      notices(options.keys),
      sweeps{Sweep(slots(), short_quiet_ns), Sweep(slots(), long_quiet_ns)},
      first_used_(std::min(slots(), census_slots)),
      due_{SlotSet(slots()), SlotSet(slots()), SlotSet(slots())} {
  for (auto& offset : store.offset_ns) offset = StoreStatus::unknown;
  for (unsigned index = 0; index < options.workers; ++index) {
    workers.push_back(std::make_unique<CoreState>(index, options.exact_calls));
  }
}

uint32_t KeyTable::find(uint64_t hash) {
  Candidates candidates(hash, lines.size());
  for (uint32_t slot = candidates.next(); slot != no_slot; slot = candidates.next()) {
    const uint64_t held = entry(slot).hash.load(std::memory_order_relaxed);
    if (held == hash) return slot;
    if (held == 0) break;
  }
  return no_slot;
}

/// An unused slot if there is one, so that keys which are idle between visits keep theirs.
uint32_t KeyTable::choose_victim(uint64_t hash, base::Now now) {
  Candidates unused(hash, lines.size());
  for (uint32_t slot = unused.next(); slot != no_slot; slot = unused.next()) {
    if (entry(slot).hash.load(std::memory_order_relaxed) == 0) return slot;
  }
  uint32_t victim = no_slot;
  double least = Account::must_keep;
  Candidates all(hash, lines.size());
  for (uint32_t slot = all.next(); slot != no_slot && least > 0; slot = all.next()) {
    const double memory = Account(*this, slot, now).memory();
    if (memory < least) {
      least = memory;
      victim = slot;
    }
  }
  return victim;
}

uint32_t KeyTable::insert(uint64_t hash, const Quota& quota, base::Now now, Events& events) {
  const std::lock_guard guard(insertions_[hash % insertions_.size()]);
  if (const uint32_t slot = find(hash); slot != no_slot) return slot;
  // Another worker may use or take the victim between its choice and its lock.
  for (int attempt = 0; attempt < 4; ++attempt) {
    const uint32_t slot = choose_victim(hash, now);
    if (slot == no_slot) break;
    const uint64_t chosen = entry(slot).hash.load(std::memory_order_relaxed);
    Account victim(*this, slot, now);
    const double memory = victim.memory();
    if (memory >= Account::must_keep || !victim.is(chosen)) continue;
    if (memory > 0) events[Event::eviction].add();
    if (chosen == 0) note_first_use(slot);
    victim.replace(hash, quota);
    return slot;
  }
  return no_slot;
}

void KeyTable::note_first_use(uint32_t slot) {
  if (slots_used_.load(std::memory_order_relaxed) > first_used_.size()) return;
  const uint32_t index = slots_used_.fetch_add(1, std::memory_order_relaxed);
  if (index < first_used_.size()) first_used_[index].store(slot + 1, std::memory_order_relaxed);
}

uint64_t KeyTable::count_keys(base::Now now) {
  const auto remembers = [&](uint32_t slot) {
    double memory = 0;
    if (entry(slot).hash.load(std::memory_order_relaxed) != 0) {
      borrow_slot(*this, slot, now, [&](const Account& account) { memory = account.memory(); });
    }
    return memory > 0;
  };
  uint64_t keys = 0;
  if (slots_used_.load() <= first_used_.size()) {
    for_each_used_slot([&](uint32_t slot) { keys += remembers(slot) ? 1 : 0; });
    return keys;
  }
  // Keys are spread evenly, so the first lines stand for all, to within about 1% of the capacity.
  for (uint32_t slot = 0; slot < census_slots; ++slot) keys += remembers(slot) ? 1 : 0;
  return keys * slots() / census_slots;
}

void KeyTable::for_each_used_slot(const std::function<void(uint32_t)>& visit) {
  if (const uint32_t used = slots_used_.load(); used <= first_used_.size()) {
    for (uint32_t index = 0; index < used; ++index) {
      if (const uint32_t noted = first_used_[index].load(std::memory_order_relaxed))
        visit(noted - 1);
    }
    return;
  }
  constexpr uint32_t ahead = 32;
  for (uint32_t slot = 0; slot < slots(); ++slot) {
    if (slot + ahead < slots()) {
      const uint32_t share = entry(slot + ahead).head().extra;
      if (share < shares.end()) __builtin_prefetch(&shares[share]);
    }
    if (entry(slot).hash.load(std::memory_order_relaxed) != 0) visit(slot);
  }
}

void KeyTable::keep_detail(Share& share, const ShareDetail& detail) {
  if (detail != ShareDetail{}) {
    if (share.detail == 0) share.detail = details.take();
    details[share.detail].detail = detail;
  } else if (share.detail != 0) {
    details.give(std::exchange(share.detail, 0));
  }
}

void KeyTable::free_share(uint32_t index) {
  keep_detail(shares[index], {});
  shares[index].named = false;
  shares.give(index);
}

void KeyTable::on_wake(std::function<void()> wake) {
  const std::lock_guard guard(borrowers);
  wake_ = wake ? &wakes_.emplace_back(std::move(wake)) : nullptr;
}

void KeyTable::wake() {
  // An exchange on both sides orders the queued work before the sleeper's last look.
  if (!armed_.exchange(false)) return;
  if (const auto* wake = wake_.load()) (*wake)();
}

}  // namespace headgate::limit
