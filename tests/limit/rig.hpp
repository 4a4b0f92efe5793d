#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "headgate/base/hash.hpp"
#include "headgate/limit/limiter.hpp"
#include "reference_store.hpp"

namespace headgate::limit {

using namespace std::chrono_literals;
using base::Algorithm;
using base::Duration;
using base::Scope;

inline constexpr std::array all_algorithms{Algorithm::token_bucket, Algorithm::leaky_bucket,
                                           Algorithm::fixed_window, Algorithm::sliding_log,
                                           Algorithm::sliding_window};

/// A midnight, so that every usual window starts at time zero.
constexpr Duration test_epoch = std::chrono::days(20'000);

inline base::Now at(Duration time) { return {base::Instant(time + 1000s), test_epoch - 1000s}; }

/// A key whose name is the same on every host.
class Client {
 public:
  explicit Client(uint64_t number, uint32_t variant = 0) : number_(number), variant_(variant) {}

  operator Key() const { return {hash(), &make_name, this}; }
  [[nodiscard]] uint64_t hash() const {
    static const base::Hasher hasher(7);
    return variant_hash(hasher.words(number_, 0), variant_);
  }
  [[nodiscard]] Name name() const {
    return variant_name(name_of(std::to_string(number_)), variant_);
  }

 private:
  static Name make_name(const void* self) { return static_cast<const Client*>(self)->name(); }

  uint64_t number_;
  uint32_t variant_;
};

/// One host with one rule.
struct Rig {
  explicit Rig(const Spec& spec, const Limiter::Options& options = {1000, 1, 512})
      : host(options), quota(&host.quota(spec)) {}

  Outcome request(Duration time, uint64_t client = 1, unsigned worker = 0) {
    Core& core = host.core(worker);
    core.tick(at(time));
    return core.reserve(*quota, Client(client, quota->spec.variant),
                        static_cast<uint32_t>(quota->spec.cost), at(time));
  }

  int admitted_of(int requests, Duration time, uint64_t client = 1) {
    int admitted = 0;
    for (int i = 0; i < requests; ++i) admitted += request(time, client).admitted() ? 1 : 0;
    return admitted;
  }

  uint64_t remaining(Duration time, uint64_t client = 1) {
    return host.core(0).standing(*quota, Client(client, quota->spec.variant), at(time)).remaining;
  }

  void reload(const Spec& spec) { quota = &host.quota(spec); }

  /// Carries out all calls that are due, in no time, and returns how many there were.
  size_t sync(ReferenceStore& store, Duration time) {
    std::array<Call, 256> calls;
    Fleet& fleet = host.fleet();
    size_t count = fleet.take_exact(at(time), calls);
    count += fleet.take(at(time), std::span(calls).subspan(count));
    const auto answers = store.apply_all(std::span(calls).first(count), (test_epoch + time) / 1us);
    for (size_t i = 0; i < count; ++i) {
      if (const auto notice = fleet.answer(calls[i], answers[i], at(time)))
        notices.push_back(*notice);
    }
    return count;
  }

  /// A request that waits for the store if it must.
  Outcome request(ReferenceStore& store, Duration time, uint64_t number = 1) {
    Outcome outcome = request(time, number);
    if (outcome.status != Outcome::Status::ask) return outcome;
    Core& core = host.core(0);
    const Client client(number, quota->spec.variant);
    const Question question{quota, client, static_cast<uint32_t>(quota->spec.cost)};
    const WaitId wait = core.ask({&question, 1}, 0, at(time)).value();
    sync(store, time);
    static_cast<void>(core.next_woken(at(time)).value());
    outcome = core.resume(wait, question, at(time));
    core.end_wait(wait);
    return outcome;
  }

  Limiter host;
  const Quota* quota;
  std::vector<Notice> notices;  ///< That sync() has brought.
};

}  // namespace headgate::limit
