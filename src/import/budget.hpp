#pragma once

#include <algorithm>
#include <cstddef>
#include <exception>
#include <set>
#include <stdexcept>
#include <string>
#include <utility>

// The ways in which a translation falls short.
namespace headgate::import {

/// Why a translation is not quite what nginx does.
using Caveats = std::set<std::string>;

/// Thrown for a variable or a comparison that no `match` or `key` can express.
struct Untranslatable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct OverBudget : std::exception {};

/// Combining servers, locations and conditions can take exponential time. This bounds it.
class Budget {
 public:
  static constexpr size_t max_steps = 20'000'000;

  void spend(size_t steps) {
    spent_ += steps;
    if (spent_ > ceiling_) throw OverBudget();
  }

  /// Runs work that has a cheaper substitute, on a part of what is left. False if it ran out.
  template <class Work>
  bool attempt(Work work) {
    const size_t outer = ceiling_;
    ceiling_ = spent_ + (outer - std::min(outer, spent_)) / 4;
    bool finished = true;
    try {
      work();
    } catch (const OverBudget&) {
      finished = false;
    }
    ceiling_ = outer;
    return finished;
  }

 private:
  size_t spent_ = 0;
  size_t ceiling_ = max_steps;
};

}  // namespace headgate::import
