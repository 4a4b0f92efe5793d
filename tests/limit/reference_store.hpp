#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "headgate/limit/store.hpp"

namespace headgate::limit {

/// The store of headgate/limit/store.hpp, in memory.
class ReferenceStore {
 public:
  /// Keeps lists together.
  std::vector<Answer> apply_all(std::span<const Call> calls, int64_t now_us) {
    std::vector<Answer> answers;
    while (!calls.empty()) {
      size_t size = 1;
      while (size < calls.size() && calls[size - 1].with_next) ++size;
      std::vector<Answer> peeks;
      for (Call call : calls.first(size > 1 ? size : 0)) {
        call.op = Call::Op::peek;
        peeks.push_back(apply(call, now_us));
        peeks.back().held_back = peeks.back().admitted;
      }
      const bool admits = std::ranges::all_of(peeks, &Answer::admitted);
      for (size_t i = 0; i < size; ++i)
        answers.push_back(admits ? apply(calls[i], now_us) : peeks[i]);
      calls = calls.subspan(size);
    }
    return answers;
  }

  Answer apply(const Call& call, int64_t now_us) {
    if (call.variant != 0 && !holds(call.name, now_us)) inherit(call, now_us);
    const bool present = holds(call.name, now_us);
    Step step{call, present ? keys_[call.name] : Stored{}, present, static_cast<double>(now_us)};
    switch (call.algorithm) {
      case base::Algorithm::token_bucket:
      case base::Algorithm::leaky_bucket: step.bucket(); break;
      case base::Algorithm::sliding_log: step.log(); break;
      default: step.window();
    }
    if (step.changed) {
      const double life_us = std::ceil((step.life_us + ttl_margin_us) / 1000) * 1000;
      step.key.expires_us = now_us + static_cast<int64_t>(life_us);
      keys_[call.name] = step.key;
    }
    step.answer.now_us = static_cast<int64_t>(step.now);
    return step.answer;
  }

  void clear(const Name& name, int64_t now_us) {
    keys_[name] = {.b = 1, .expires_us = now_us + cleared_ttl_us};
  }
  void lose_everything() { keys_.clear(); }

  [[nodiscard]] std::optional<int64_t> expires_us(const Name& name) const {
    const auto found = keys_.find(name);
    return found == keys_.end() ? std::nullopt : std::optional(found->second.expires_us);
  }

 private:
  struct Stored {
    double at = 0;
    double a = 0;
    double b = 0;
    double depth = 0;
    std::deque<double> times;
    int64_t expires_us = 0;
  };

  [[nodiscard]] bool holds(const Name& name, int64_t now_us) const {
    return expires_us(name).value_or(0) > now_us;
  }

  void inherit(const Call& call, int64_t now_us) {
    const Name name = variant_name(call.name, call.variant);
    if (!holds(name, now_us)) return;
    const Stored former = keys_[name];
    const bool same_depth = former.depth == call.terms.depth;
    bool alike = same_depth && std::fmod(former.at, call.terms.period) == 0;
    if (call.algorithm <= base::Algorithm::leaky_bucket)
      alike = same_depth && former.b == call.terms.period;
    if (call.algorithm == base::Algorithm::sliding_log) alike = !former.times.empty();
    if (alike) keys_[call.name] = former;
  }

  struct Step {
    const Call& call;
    Stored key;
    bool present;
    double now;
    double count = call.terms.count;
    double period = call.terms.period;
    double depth = call.terms.depth;
    double use = static_cast<double>(call.use);
    bool seeding = (!present || call.reseed) && (call.seed_a > 0 || call.seed_b > 0);
    bool changed = seeding || (call.op == Call::Op::add && (use != 0 || call.earlier_use != 0)) ||
                   call.op == Call::Op::refund;
    double life_us = 0;
    Answer answer{};

    /// True if the call is to be charged.
    bool decide(bool admitted) {
      if (call.op != Call::Op::take && call.op != Call::Op::peek) return false;
      answer.admitted = admitted;
      const bool charged = admitted && call.op == Call::Op::take;
      changed |= charged;
      return charged;
    }

    /// True if the bucket holds more than the call's terms allow, and so stays in its own.
    bool stays_in_old_bucket() {
      const double old_count = -key.depth;
      key.a = std::max(key.a - (now - key.at) * old_count, 0.0);
      key.at = now;
      const double excess = key.a - depth / period * key.b;
      if (excess <= 0) return false;
      answer.a = depth + std::ceil(excess / old_count) * count;
      changed = call.op == Call::Op::refund || (call.op == Call::Op::add && use != 0);
      key.a += (call.op == Call::Op::add ? use : -use) * key.b;
      life_us = std::max(key.a, 0.0) / old_count;
      return true;
    }

    void bucket() {
      const double mark = call.keeps_use ? -count : depth;
      constexpr double lowest = -0x1p53;
      double a = lowest;
      if (present) {
        now = std::max(now, key.at);
        const bool differs = key.b != period || key.depth != mark;
        if (differs && call.keeps_use && key.depth < 0 && stays_in_old_bucket()) return;
        a = key.a;
        if (differs) {
          a = std::min(std::floor(std::max(a, 0.0) / key.b * period), depth);
        }
        a = std::max(a - (now - key.at) * count, lowest);
      }
      if (seeding) a = std::max(a, call.seed_a);

      if (call.op == Call::Op::add) {
        if (use > 0) a = std::max(a, static_cast<double>(-call.age_us) * count);
        a += use * period;
      }
      if (call.op == Call::Op::refund) a -= use * period;
      const double own = call.algorithm == base::Algorithm::leaky_bucket ? 0 : use * period;
      if (decide(std::max(a, 0.0) + own <= depth)) a = std::max(a, 0.0) + use * period;

      key = {now, a, period, mark};
      life_us = std::max(a, 0.0) / count;
      answer.a = a;
    }

    [[nodiscard]] double start(double time) const {
      using namespace std::chrono;
      if (!call.monthly) return time - std::fmod(time, period);
      const year_month_day date{sys_days(floor<days>(microseconds(static_cast<int64_t>(time))))};
      const microseconds first = sys_days(date.year() / date.month() / 1).time_since_epoch();
      return static_cast<double>(first.count());
    }

    void roll(Stored& counts) const {
      if (call.monthly && counts.at < start(now)) {
        counts = {start(now), 0, counts.at == start(start(now) - 1) ? counts.a : 0, counts.depth};
      }
      const double windows = std::ceil((start(now) - counts.at) / period);
      counts.at = start(now);
      if (windows <= 0) return;
      const double rest = std::max(counts.a - count * (windows - 1), 0.0);
      counts.b = std::min(rest, count);
      counts.a = rest - counts.b;
    }

    void book(double tokens, double time) {
      if (time >= key.at) {
        key.a = std::max(key.a + tokens, 0.0);
      } else if (time >= start(key.at - 1)) {
        key.b = std::max(key.b + tokens, 0.0);
        if (call.monthly) return;
        key.a += std::max(key.b - count, 0.0);
        key.b = std::min(key.b, count);
      }
    }

    [[nodiscard]] double carried() const {
      if (call.algorithm != base::Algorithm::sliding_window) return 0;
      return std::floor(key.b * (key.at + period - now) / period);
    }

    /// True if the window holds more than the call's terms allow, and so stays in its own.
    bool stays_in_old_window() {
      Call old = call;
      old.terms = {key.depth, period, key.depth};
      old.reseed = false;
      Step own{old, key, true, now};
      own.roll(own.key);
      key = own.key;
      if (key.a + carried() <= count) return false;
      answer = {.a = std::min(key.a, count), .b = std::min(key.b, count)};
      changed = own.changed;
      own.window();
      key = own.key;
      life_us = own.life_us;
      return true;
    }

    void window() {
      now = std::max(now, key.at);
      if (key.depth != depth && !call.monthly) {
        if (call.keeps_use && key.depth > 0 && stays_in_old_window()) return;
        key = {key.at, std::min(key.a, count), std::min(key.b, count), depth};
      }
      roll(key);
      if (seeding) {
        Stored seed{start(now - static_cast<double>(call.seed_age_us)), call.seed_a, call.seed_b};
        roll(seed);
        key.a = std::max(key.a, seed.a);
        key.b = std::max(key.b, seed.b);
      }

      if (call.op == Call::Op::add) {
        book(static_cast<double>(call.earlier_use), now - static_cast<double>(call.earlier_age_us));
        book(use, now - static_cast<double>(call.age_us));
      }
      if (call.op == Call::Op::refund) book(-use, static_cast<double>(call.stamp_us));
      if (decide(key.a + use + carried() <= count)) key.a += use;

      const double windows = std::max(std::ceil(key.a / count), 1.0) + 1;
      life_us = (call.monthly ? start(key.at + period) + period : key.at + period * windows) - now;
      answer.a = key.a;
      answer.b = key.b;
    }

    void log() {
      std::deque<double>& times = key.times;
      const auto append = [&](double tokens, double time) {
        times.insert(times.end(), static_cast<size_t>(std::max(tokens, 0.0)), time);
      };
      const auto seed_age = static_cast<double>(call.seed_age_us);
      if (!present && seed_age < period) append(call.seed_a, now - seed_age);
      if (!times.empty()) now = std::max(now, times.back());
      while (!times.empty() && times.front() <= now - period) times.pop_front();

      if (call.op == Call::Op::add) append(std::min(use, count), now);
      const auto stamp = static_cast<double>(call.stamp_us);
      const auto distance = [&](double time) { return std::abs(time - stamp); };
      const bool refunds = call.op == Call::Op::refund && stamp > now - period;
      for (int64_t left = refunds ? call.use : 0; left > 0 && !times.empty(); --left) {
        const auto nearest = std::ranges::min_element(times, {}, distance);
        if (distance(*nearest) > stamp_tolerance_us) break;
        times.erase(nearest);
      }
      const double excess = static_cast<double>(times.size()) + use - count;
      if (decide(excess <= 0)) append(use, now);
      if (excess > 0 && (call.op == Call::Op::take || call.op == Call::Op::peek)) {
        const double from = use > count ? now : times[static_cast<size_t>(excess) - 1];
        answer.wait_us = static_cast<int64_t>(from + period - now);
      }

      life_us = times.empty() ? 0 : times.back() + period - now;
      answer.a = static_cast<double>(times.size());
      answer.b = times.empty() ? 0 : now - times.back();
    }
  };

  std::map<Name, Stored> keys_;
};

}  // namespace headgate::limit
