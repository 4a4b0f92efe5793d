#include "meter.hpp"

#include <algorithm>
#include <limits>

#include "bucket.hpp"

namespace headgate::limit {

int64_t Meter::used() const {
  if (is_window()) return window().used();
  if (rate.kind == Kind::log) return log().tokens_after(now_ns - rate.period_ns);
  return static_cast<int64_t>(state);
}

bool Meter::fits(int64_t cost) const {
  if (is_bucket()) return bucket::excess(rate, state, now_ns, cost) <= 0;
  return is_window() ? window().fits(cost) : used() + cost <= rate.count;
}

int64_t Meter::wait_ns(int64_t cost) const {
  if (fits(cost)) return 0;
  if (is_bucket()) return bucket::quotient(bucket::excess(rate, state, now_ns, cost), rate.count);
  if (is_window()) return window().wait_ns(cost);
  if (rate.kind == Kind::open || cost > rate.count) return rate.period_ns;
  return log().time_before_last(rate.count - cost) + rate.period_ns - now_ns;
}

int64_t Meter::available() const {
  if (is_bucket()) return bucket::available(rate, state, now_ns);
  return std::max<int64_t>(rate.count - used(), 0);
}

int64_t Meter::reset_ns() const {
  if (is_bucket()) return bucket::quotient(bucket::owed(rate, state, now_ns), rate.count);
  if (is_window()) return window().left_ns();
  if (rate.kind == Kind::open || used() == 0) return 0;
  return log().newest_ns() + rate.period_ns - now_ns;
}

double Meter::fullness() const {
  const auto capacity = static_cast<double>(rate.capacity);
  if (!is_bucket()) return static_cast<double>(used()) / capacity;
  const Wide owed = bucket::owed(rate, state, now_ns);
  if (owed == 0) return 0;
  return static_cast<double>(owed) / (capacity * static_cast<double>(rate.period_ns));
}

void Meter::charge(int64_t amount, int64_t at_ns) {
  if (is_bucket()) {
    state = bucket::charged(rate, state, at_ns, amount);
  } else if (is_window()) {
    Window counts = window();
    counts.book(amount * rate.weight, at_ns + offset_ns);
    state = counts.state();
  } else if (rate.kind == Kind::log) {
    Log times = log();
    times.expire(now_ns - rate.period_ns);
    if (amount > 0) times.append(amount * rate.weight, at_ns);
    if (amount < 0 && at_ns > now_ns - rate.period_ns) times.remove(-amount * rate.weight, at_ns);
    state = times.state();
  } else {
    state = std::max<State>(state + amount, 0);
  }
}

void Meter::tidy() {
  if (is_window() || rate.kind == Kind::log) charge(0, now_ns);
}

void Meter::erase() {
  if (rate.kind == Kind::log) log().expire(std::numeric_limits<int64_t>::max());
  state = 0;
}

void Meter::convert(const Rate& to) {
  if (is_bucket()) {
    state = bucket::converted(rate, to, state, now_ns);
  } else if (is_window()) {
    const Window counts = window();
    const int64_t index =
        to.period_ns == rate.period_ns ? counts.index() : Window::index_at(to, now_ns + offset_ns);
    state = Window::pack(index, counts.current(), counts.previous());
  }
  rate = to;
}

void Meter::trim() {
  if (is_bucket()) {
    state = std::min(state, bucket::charged(rate, 0, now_ns, rate.capacity));
  } else if (is_window() && rate.keeps_debt) {
    const Window counts = window();
    state = Window::pack(counts.index(), std::min(counts.current(), rate.count),
                         std::min(counts.previous(), rate.count));
  }
}

Rate divided(Rate rate, uint32_t hosts) {
  if (rate.kind > Kind::leaky) {
    rate.weight = static_cast<int32_t>(hosts);
    return rate;
  }
  const int64_t factor = std::min<int64_t>(hosts, (int64_t{1} << 62) / rate.period_ns);
  rate.period_ns *= factor;
  if (rate.kind == Kind::token) rate.depth *= factor;
  return rate;
}

}  // namespace headgate::limit
