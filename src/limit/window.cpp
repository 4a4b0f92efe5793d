#include "window.hpp"

#include <algorithm>
#include <chrono>

namespace headgate::limit {
namespace {

constexpr int64_t small_step_ns = 60'000'000'000;

}  // namespace

[[gnu::noinline]] void Window::catch_up() {
  const int64_t elapsed_ns = now_ns_ - start_ns();
  if (rate_.kind == Kind::month && elapsed_ns >= length_ns()) {
    turn_month();
  } else if (elapsed_ns >= rate_.period_ns) {
    roll(elapsed_ns < 2 * rate_.period_ns ? 1 : elapsed_ns / rate_.period_ns);
  } else if (elapsed_ns < -std::max(rate_.period_ns, small_step_ns)) {
    // A small step back stays in the later window. After a large one, waiting for the clock to
    // catch up would lock the key out, so its counts go back with the clock.
    index_ = index_at(rate_, now_ns_);
  }
}

int64_t Window::index_at(const Rate& rate, int64_t at_ns) {
  using namespace std::chrono;
  at_ns = std::max<int64_t>(at_ns, 0);
  if (rate.kind != Kind::month) return at_ns / rate.period_ns;
  const year_month_day date{sys_days(days(at_ns / day_ns))};
  const year_month its_month = date.year() / date.month();
  return int64_t{sys_days(its_month / 1).time_since_epoch().count()} * 32 +
         static_cast<unsigned>((its_month / last).day());
}

bool Window::is_valid(const Rate& rate, State state) {
  const int64_t index = static_cast<int64_t>(state >> 2 * count_bits) & index_mask;
  return index <= index_at(rate, int64_t{1} << 62);
}

int64_t Window::previous_start_ns() const {
  if (rate_.kind != Kind::month) return start_ns() - rate_.period_ns;
  return index_at(rate_, start_ns() - 1) / 32 * day_ns;
}

void Window::turn_month() {
  const int64_t end_ns = start_ns() + length_ns();
  index_ = index_at(rate_, now_ns_);
  previous_ = start_ns() == end_ns ? current_ : 0;
  current_ = 0;
}

State Window::pack(int64_t index, int64_t current, int64_t previous) {
  const auto field = [](int64_t count) -> __uint128_t {
    return std::clamp<int64_t>(count, 0, count_mask);
  };
  return static_cast<State>(static_cast<__uint128_t>(index) << 2 * count_bits |
                            field(current) << count_bits | field(previous));
}

void Window::roll(int64_t windows) {
  index_ += windows;
  if (!rate_.keeps_debt) {
    previous_ = windows == 1 ? current_ : 0;
    current_ = 0;
    return;
  }
  const auto rest =
      static_cast<int64_t>(std::max<Wide>(current_ - Wide{rate_.count} * (windows - 1), 0));
  previous_ = std::min(rest, rate_.count);
  current_ = rest - previous_;
}

/// The previous window's count times its share still in range, times the period.
Wide Window::carried_ns() const {
  if (rate_.kind != Kind::sliding) return 0;
  return Wide{previous_} * std::min(left_ns(), rate_.period_ns);
}

int64_t Window::used() const {
  const Wide carried = carried_ns();
  return current_ + (carried == 0 ? 0 : static_cast<int64_t>(carried / rate_.period_ns));
}

bool Window::fits(int64_t cost) const {
  const int64_t room = rate_.count - current_ - cost;
  return room >= 0 && carried_ns() < Wide{room + 1} * rate_.period_ns;
}

int64_t Window::wait_ns(int64_t cost) const {
  constexpr int64_t longest_ns = int64_t{1} << 61;
  if (rate_.kind == Kind::month) return left_ns();
  if (cost > rate_.count) return rate_.period_ns;
  Window then = *this;
  if (current_ + cost > rate_.count) {
    const int64_t windows = rate_.keeps_debt ? (current_ + cost - 1) / rate_.count : 1;
    if (Wide{windows} * rate_.period_ns > longest_ns) return longest_ns;
    then.roll(windows);
  }
  int64_t in_range_ns = rate_.period_ns;
  if (rate_.kind == Kind::sliding && then.previous_ > 0) {
    const int64_t room = rate_.count - then.current_ - cost;
    const Wide most_ns = (Wide{room + 1} * rate_.period_ns - 1) / then.previous_;
    in_range_ns = static_cast<int64_t>(std::min<Wide>(most_ns, rate_.period_ns));
  }
  return then.left_ns() - in_range_ns;
}

void Window::book(int64_t amount, int64_t at_ns) {
  if (at_ns >= std::min(start_ns(), now_ns_)) {
    current_ += amount;
  } else if (at_ns >= previous_start_ns()) {
    previous_ += amount;
    if (rate_.keeps_debt && previous_ > rate_.count) {
      current_ += previous_ - rate_.count;
      previous_ = rate_.count;
    }
  }
}

}  // namespace headgate::limit
