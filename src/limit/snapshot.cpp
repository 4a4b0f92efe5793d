// The key table as bytes that outlast the process. Version 1, all little-endian:
//
//   start   u32 version, i64 Unix time in nanoseconds
//   'Q'     A quota, before its first key: u16 index, u64 rule, u8 algorithm, u8 scope, u8 monthly,
//           u32 variant, u64 count, i64 period, u64 burst, u64 queue, i64 max_delay, u64 cost
//   'K'     A key: u16 quota, u64 hash, u8 bits (1: a window in debt; 2: a name follows), the name,
//           and by the quota's kind
//             bucket  i128 units owed at the start time
//             window  i128 as Window::pack() makes it
//             log     u32 tokens in the store and i64 age of the newest; u32 runs, each an i64 age
//                     and u16 tokens, oldest first
//   'E'     The end: u64 keys

#include <algorithm>
#include <string>
#include <vector>

#include "borrow.hpp"
#include "bucket.hpp"
#include "headgate/base/bytes.hpp"
#include "headgate/base/error.hpp"
#include "headgate/limit/limiter.hpp"

namespace headgate::limit {
namespace {

constexpr uint32_t snapshot_version = 1;
constexpr size_t snapshot_chunk_bytes = 1 << 16;
constexpr uint8_t bit_in_debt = 1;
constexpr uint8_t bit_named = 2;

class SnapshotWriter {
 public:
  SnapshotWriter(const Limiter::Sink& sink, base::Now now) : sink_(sink), now_ns_(to_ns(now)) {
    put(snapshot_version, now.since_epoch().count());
  }

  void add(const Quota& quota, uint64_t hash, const Counts& counts,
           std::span<const Log::Run> runs) {
    if (!written_[quota.index]) add(quota);
    put('K', quota.index, hash,
        static_cast<uint8_t>((counts.in_debt ? bit_in_debt : 0) | (counts.name ? bit_named : 0)));
    if (counts.name) put(*counts.name);
    if (quota.rate.kind == Kind::log) {
      put(counts.logged, age_of(counts.logged_ns), static_cast<uint32_t>(runs.size()));
      for (const Log::Run& run : runs) put(age_of(run.at_ns), run.tokens);
    } else {
      put(quota.rate.kind <= Kind::leaky ? bucket::owed(quota.rate, counts.state, now_ns_)
                                         : counts.state);
    }
    ++keys_;
    if (bytes_.size() >= snapshot_chunk_bytes) flush();
  }

  void finish() {
    put('E', keys_);
    flush();
  }

 private:
  template <class... T>
  void put(T... values) {
    size_t at = bytes_.size();
    bytes_.resize(at + (sizeof(T) + ...));
    ((base::store(&bytes_[at], values), at += sizeof(T)), ...);
  }
  /// Workers go on after the start time.
  [[nodiscard]] int64_t age_of(int64_t at_ns) const {
    return std::max<int64_t>(now_ns_ - at_ns, 0);
  }

  void add(const Quota& quota) {
    const Spec& spec = quota.spec;
    put('Q', quota.index, spec.rule, spec.algorithm, spec.scope, spec.monthly, spec.variant,
        spec.count, spec.period.count(), spec.burst, spec.queue, spec.max_delay.count(), spec.cost);
    written_[quota.index] = true;
  }

  void flush() {
    sink_(bytes_);
    bytes_.clear();
  }

  const Limiter::Sink& sink_;
  int64_t now_ns_;
  std::vector<uint8_t> bytes_;
  std::vector<bool> written_ = std::vector<bool>(1 << 16);
  uint64_t keys_ = 0;
};

/// Gives the keys of a snapshot one by one, with their times on this boot's monotonic clock.
class SnapshotReader {
 public:
  SnapshotReader(std::span<const uint8_t> bytes, Quotas& quotas, base::Now now)
      : rest_(bytes), quotas_(quotas), now_ns_(to_ns(now)) {
    if (const auto version = get<uint32_t>(); version != snapshot_version) {
      throw base::BadInput("saved counts: version " + std::to_string(version) +
                           " is not this release's, which is " + std::to_string(snapshot_version));
    }
    // A wall clock that was set back makes no time pass.
    elapsed_ns_ = std::max<int64_t>(now.since_epoch().count() - get_time(), 0);
  }

  /// False at the end.
  bool next() {
    char tag = get<char>();
    for (; tag == 'Q'; tag = get<char>()) read_quota();
    if (tag != 'K') {
      require(tag == 'E' && get<uint64_t>() == keys_ && rest_.empty());
      return false;
    }
    quota = by_index_[get<uint16_t>()];
    require(quota != nullptr);
    hash = get<uint64_t>();
    const auto bits = get<uint8_t>();
    counts = {.in_debt = (bits & bit_in_debt) != 0};
    if ((bits & bit_named) != 0) counts.name = get<Name>();
    read_state();
    ++keys_;
    return true;
  }

  const Quota* quota = nullptr;
  uint64_t hash = 0;
  Counts counts;
  std::vector<Log::Run> runs;

 private:
  static void require(bool holds) {
    if (!holds) throw base::BadInput("saved counts: damaged or cut short");
  }
  template <class T>
  T get() {
    require(rest_.size() >= sizeof(T));
    const T value = base::load<T>(rest_.data());
    rest_ = rest_.subspan(sizeof(T));
    return value;
  }
  int64_t get_time() {
    const auto time_ns = get<int64_t>();
    require(time_ns >= 0 && time_ns < int64_t{1} << 62);
    return time_ns;
  }

  void read_quota() {
    const auto index = get<uint16_t>();
    Spec spec{.rule = get<uint64_t>(), .algorithm = get<base::Algorithm>()};
    spec.scope = get<base::Scope>();
    require(spec.algorithm <= base::Algorithm::sliding_window && spec.scope <= base::Scope::exact);
    spec.monthly = get<uint8_t>() != 0;
    spec.variant = get<uint32_t>();
    spec.count = get<uint64_t>();
    spec.period = base::Duration(get<int64_t>());
    spec.burst = get<uint64_t>();
    spec.queue = get<uint64_t>();
    spec.max_delay = base::Duration(get<int64_t>());
    spec.cost = get<uint64_t>();
    require(spec.cost <= UINT32_MAX);
    by_index_[index] = &quotas_.intern(spec);
  }

  void read_state() {
    const Rate& rate = quota->rate;
    runs.clear();
    if (rate.kind <= Kind::leaky) {
      const auto owed = get<Wide>();
      require(owed >= 0 && owed < Wide{1} << 124);
      counts.state =
          Wide{now_ns_} * rate.count + std::max<Wide>(owed - Wide{elapsed_ns_} * rate.count, 0);
    } else if (rate.kind != Kind::log) {
      counts.state = get<State>();
      require(Window::is_valid(rate, counts.state));
    } else {
      counts.logged = std::min<uint32_t>(get<uint32_t>(), Log::max_count);
      counts.logged_ns = time_of(get_time());
      for (auto left = get<uint32_t>(); left > 0; --left) {
        const int64_t at_ns = time_of(get_time());
        runs.push_back({at_ns, get<uint16_t>()});
      }
    }
  }
  /// All that is older than the period is alike.
  [[nodiscard]] int64_t time_of(int64_t age_ns) const {
    return now_ns_ - std::min(elapsed_ns_ + age_ns, quota->rate.period_ns);
  }

  std::span<const uint8_t> rest_;
  Quotas& quotas_;
  int64_t now_ns_;
  int64_t elapsed_ns_ = 0;
  std::vector<const Quota*> by_index_ = std::vector<const Quota*>(1 << 16);
  uint64_t keys_ = 0;
};

}  // namespace

void Limiter::save(base::Now now, base::Duration horizon, const Sink& sink) const {
  SnapshotWriter writer(sink, now);
  std::vector<Log::Run> runs;
  table_->for_each_used_slot([&](uint32_t slot) {
    const Quota* quota = nullptr;
    uint64_t hash = 0;
    Counts counts;
    const auto read = [&](const Account& account) {
      quota = account && account.outlasts(horizon.count()) ? &account.quota() : nullptr;
      if (quota == nullptr) return;
      hash = account.hash();
      counts = account.counts();
    };
    borrow_slot(*table_, slot, now, read, &runs);
    if (quota != nullptr) writer.add(*quota, hash, counts, runs);
  });
  writer.finish();
}

size_t Limiter::restore(std::span<const uint8_t> bytes, base::Now now) {
  for (SnapshotReader check(bytes, table_->quotas, now); check.next();) {
  }
  Events events;
  size_t restored = 0;
  for (SnapshotReader saved(bytes, table_->quotas, now); saved.next();) {
    Account account = Account::open(*table_, *saved.quota, saved.hash, now, events);
    if (account.is_overflow() || &account.quota() != saved.quota) continue;
    account.take_over(saved.counts, saved.runs);
    ++restored;
  }
  return restored - events[Event::eviction].get();
}

}  // namespace headgate::limit
