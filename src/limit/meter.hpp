#pragma once

#include <cstdint>

#include "headgate/limit/quota.hpp"
#include "log.hpp"
#include "window.hpp"

namespace headgate::limit {

/// One key's state under one rate at one moment, whatever the algorithm. Times are monotonic.
/// A copy of a log's meter shares its chunks, so only one of the two may be changed.
struct Meter {
  Rate rate;
  State state = 0;
  int64_t now_ns = 0;
  int64_t offset_ns = 0;  ///< From monotonic time to the clock that windows are aligned to.
  Chunks* chunks = nullptr;

  [[nodiscard]] bool is_bucket() const { return rate.kind <= Kind::leaky; }
  [[nodiscard]] bool is_window() const { return limit::is_window(rate.kind); }
  [[nodiscard]] Window window() const { return {rate, state, now_ns + offset_ns}; }

  /// Does not divide, except once after several idle windows.
  [[nodiscard]] bool fits(int64_t cost) const;
  /// Zero if it fits.
  [[nodiscard]] int64_t wait_ns(int64_t cost) const;
  [[nodiscard]] int64_t available() const;
  /// For all but buckets.
  [[nodiscard]] int64_t used() const;
  /// Until the window ends, or all is forgotten. For a leaky bucket also the next request's delay.
  [[nodiscard]] int64_t reset_ns() const;
  /// How much it remembers: zero for nothing, and one when spent.
  [[nodiscard]] double fullness() const;

  /// Last month's count limits nothing, but is kept to be read.
  [[nodiscard]] bool has_last_month() const {
    return rate.kind == Kind::month && window().previous() > 0;
  }

  /// Below zero, takes back a charge that was made at that time.
  void charge(int64_t amount, int64_t at_ns);
  /// Frees what a log no longer needs, and brings a window up to date.
  void tidy();
  void erase();
  /// Keeps the tokens used, under another rate of the same kind.
  void convert(const Rate& to);
  /// Forgives what a lowered limit would turn into debt.
  void trim();

 private:
  [[nodiscard]] Log log() const { return {*chunks, state}; }
};

/// The part of a rate that is left to each of `hosts` that cannot reach the store: the whole burst,
/// and a share of the refill, or of what a window or log still has.
Rate divided(Rate rate, uint32_t hosts);

}  // namespace headgate::limit
