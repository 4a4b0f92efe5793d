#pragma once

#include <algorithm>
#include <ctime>
#include <deque>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "rig.hpp"

// Holds a host to a plain model of lists of limits, calendar months and settled costs. The store is
// a parameter, so the same check runs against the reference store and against Redis.
namespace headgate::limit {

/// One limit as the manual words it. Times are whole seconds from `test_epoch`, and never go back.
class SettlingModel {
 public:
  explicit SettlingModel(const Spec& spec)
      : spec_(spec), count_(static_cast<int64_t>(spec.count)), period_(spec.period / 1s) {}

  void advance(int64_t now) {
    owed_ = std::max<int64_t>(owed_ - (now - now_) * count_, 0);
    for (int64_t window = window_of(now_);
         !spec_.monthly && window < window_of(now) && windows_[window] > count_; ++window) {
      windows_[window + 1] += std::exchange(windows_[window], count_) - count_;
    }
    std::erase_if(times_, [&](int64_t time) { return time <= now - period_; });
    now_ = now;
  }

  [[nodiscard]] bool admits(int64_t cost) {
    if (spec_.algorithm == Algorithm::leaky_bucket && !spec_.monthly)
      return owed_ <= count_ * period_;
    return used() + carried() + cost <= count_;
  }

  /// Below zero, takes back what was charged at that time.
  void charge(int64_t tokens, int64_t time) {
    owed_ = std::max<int64_t>(owed_ + tokens * period_, 0);
    int64_t& counted = windows_[window_of(time)];
    counted = std::max<int64_t>(counted + tokens, 0);
    times_.insert(times_.end(), is_log() ? std::max<int64_t>(tokens, 0) : 0, time);
    for (; tokens < 0 && std::ranges::count(times_, time) > 0; ++tokens) {
      times_.erase(std::ranges::find(times_, time));
    }
  }

  [[nodiscard]] int64_t used() {
    if (is_window()) return windows_[window_of(now_)];
    return is_log() ? static_cast<int64_t>(times_.size()) : (owed_ + period_ - 1) / period_;
  }
  [[nodiscard]] int64_t used_before() { return is_window() ? windows_[window_of(now_) - 1] : 0; }

 private:
  [[nodiscard]] bool is_log() const {
    return spec_.algorithm == Algorithm::sliding_log && !spec_.monthly;
  }
  [[nodiscard]] bool is_window() const {
    return spec_.monthly || spec_.algorithm == Algorithm::fixed_window ||
           spec_.algorithm == Algorithm::sliding_window;
  }
  [[nodiscard]] int64_t window_of(int64_t time) const {
    const std::time_t unix_time = test_epoch / 1s + time;
    if (!spec_.monthly) return unix_time / period_;
    std::tm date{};
    gmtime_r(&unix_time, &date);
    return date.tm_year * 12 + date.tm_mon;
  }
  [[nodiscard]] int64_t carried() {
    if (spec_.monthly || spec_.algorithm != Algorithm::sliding_window) return 0;
    return used_before() * (period_ - (test_epoch / 1s + now_) % period_) / period_;
  }

  Spec spec_;
  int64_t count_;
  int64_t period_;
  int64_t now_ = 0;
  int64_t owed_ = 0;  // Tokens times the period.
  std::map<int64_t, int64_t> windows_;
  std::deque<int64_t> times_;
};

using StoreFunction = std::function<std::vector<Answer>(std::span<const Call>, int64_t now_us)>;

/// One key under 12 a minute, 90 a day and 300 a month, from October 2024 to beyond February 2028.
/// Scope `global` is not for a leaky bucket or a log, which it would make exact.
class ListCheck {
 public:
  ListCheck(Algorithm algorithm, Scope scope, uint64_t seed, StoreFunction store)
      : store_(std::move(store)), random_(seed) {
    const auto add = [&](Spec spec) {
      spec.algorithm = algorithm;
      spec.scope = scope;
      spec.variant = static_cast<uint32_t>(limits_.size() + 1);
      spec.queue = spec.count;
      spec.max_delay = spec.period;
      limits_.push_back({&host_.quota(spec), Client(seed, spec.variant), SettlingModel(spec)});
    };
    add({.count = 12, .period = 1min});
    add({.count = 90, .period = 24h});
    add({.monthly = true, .count = 300});
  }

  /// Returns the first difference.
  std::string run(int steps) {
    for (int step = 0; step < steps; ++step) {
      pass_time(step * 45 / steps);
      const bool settles = !open_.empty() && random_() % 3 == 0;
      if (settles) settle_one();
      const std::string fault = !settles && !request() ? "verdict" : compare_counts();
      if (!fault.empty()) return fault + " at step " + std::to_string(step);
    }
    return admitted_ < steps / 10 || refused_ < steps / 20 ? "too few of one verdict" : "";
  }

 private:
  struct Limit {
    const Quota* quota;
    Client client;
    SettlingModel model;
  };
  struct Admission {
    int64_t time;
    uint32_t cost;
  };

  [[nodiscard]] base::Now now() const { return at(time_ * 1s); }

  /// Mostly seconds and hours, but on to just before the end of a month if it is behind.
  void pass_time(int months_due) {
    using namespace std::chrono;
    const sys_days turn = (2024y / October + months(months_due)) / 1;
    const int64_t due = (turn.time_since_epoch() - test_epoch) / 1s - 20;
    const int64_t gap = static_cast<int64_t>(random_() % (random_() % 12 == 0 ? 40'000 : 6));
    // Now and then a whole month has no use.
    time_ = std::max(time_ + gap, months_due % 7 == 3 ? 0 : due);
    for (Limit& limit : limits_) limit.model.advance(time_);
    host_.core(0).tick(now());
  }

  void sync() {
    std::array<Call, 16> calls;
    Fleet& fleet = host_.fleet();
    fleet.flush();
    size_t count = fleet.take_exact(now(), calls);
    count += fleet.take(now(), std::span(calls).subspan(count));
    if (count == 0) return;
    const auto answers = store_(std::span(calls).first(count), now().since_epoch() / 1us);
    for (size_t i = 0; i < count; ++i) fleet.answer(calls[i], answers[i], now());
  }

  /// As the policy does it. True if the verdict is the model's.
  bool request() {
    Core& core = host_.core(0);
    const auto cost = static_cast<uint32_t>(1 + random_() % 5);
    std::vector<Question> questions;
    std::vector<Outcome> outcomes;
    for (Limit& limit : limits_) {
      questions.push_back({limit.quota, limit.client, cost});
      outcomes.push_back(core.reserve(*limit.quota, limit.client, cost, now()));
    }
    if (!outcomes[0].admitted() && std::ranges::none_of(outcomes, &Outcome::refused)) {
      const WaitId wait = core.ask(questions, 0, now()).value();
      sync();
      static_cast<void>(core.next_woken(now()).value());
      for (size_t i = 0; i < questions.size(); ++i)
        outcomes[i] = core.resume(wait, questions[i], now());
      core.end_wait(wait);
    }
    const bool admitted = std::ranges::all_of(outcomes, &Outcome::admitted);
    const bool due =
        std::ranges::all_of(limits_, [&](Limit& limit) { return limit.model.admits(cost); });
    for (size_t i = 0; i < limits_.size(); ++i) {
      if (admitted) {
        limits_[i].model.charge(cost, time_);
      } else if (outcomes[i].source != Outcome::Source::store) {  // The store must need none.
        core.refund(*limits_[i].quota, limits_[i].client, cost, now(), outcomes[i]);
      }
    }
    if (admitted) open_.push_back({time_, cost});
    ++(admitted ? admitted_ : refused_);
    return admitted == due;
  }

  void settle_one() {
    const auto which =
        open_.end() - 1 - static_cast<ptrdiff_t>(random_() % std::min<size_t>(open_.size(), 4));
    // No more than a log's whole limit, beyond which the store need not count.
    const int64_t difference =
        static_cast<int64_t>(random_() % (random_() % 4 == 0 ? 13 : 4)) - which->cost;
    for (Limit& limit : limits_) {
      host_.core(0).settle({*limit.quota, limit.client, which->cost, {}}, difference,
                           at(which->time * 1s).mono, now());
      limit.model.charge(difference, difference > 0 ? time_ : which->time);
    }
    open_.erase(which);
  }

  /// By the store's counts for a shared scope.
  std::string compare_counts() {
    sync();
    for (Limit& limit : limits_) {
      std::optional<Answer> fleet;
      if (limit.quota->spec.scope != Scope::local) {
        const Call question = Limiter::question_about(*limit.quota, limit.client.name());
        fleet = store_({&question, 1}, now().since_epoch() / 1us).at(0);
      }
      const Usage usage = host_.usage(*limit.quota, limit.client.hash(), now(), fleet);
      const auto spell = [](uint64_t used, uint64_t before) {
        return std::to_string(used) + '/' + std::to_string(before);
      };
      std::string counted = spell(usage.used, usage.used_before.value_or(0));
      const std::string due = spell(limit.model.used(), limit.model.used_before());
      if (counted != due)
        return counted.append(" for ").append(due).append(" of ") +
               std::to_string(limit.quota->spec.count);
    }
    return "";
  }

  StoreFunction store_;
  std::mt19937_64 random_;
  Limiter host_{{100, 1, 16}};
  std::deque<Limit> limits_;
  std::vector<Admission> open_;
  int64_t time_ = 0;
  int admitted_ = 0;
  int refused_ = 0;
};

}  // namespace headgate::limit
