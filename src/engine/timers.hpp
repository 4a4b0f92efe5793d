#pragma once

#include "context.hpp"

namespace headgate::engine {

/// Ends the pauses whose time or answer has come, and whatever else of a Work is overdue.
void run_deadlines(Context& cx);

/// For a stop: lets go what is held.
void wind_down(Context& cx);

/// Forgets silent connections, a few at a time, so that no burst waits long for it.
class Expiry {
 public:
  void run(Context& cx);
  [[nodiscard]] base::Instant next() const { return next_; }

 private:
  base::Instant next_;
  flow::Index cursor_ = flow::none;
};

}  // namespace headgate::engine
