#pragma once

#include <string>
#include <utility>

#include "backoff.hpp"
#include "command.hpp"
#include "headgate/base/time.hpp"

namespace headgate::redis {

/// How long Redis must work for an outage to be over. A failure within it is the same outage.
constexpr base::Duration settling_time = std::chrono::seconds(2);

/// Whether work is sent to a server. Any failure trips it, and then only probes are sent, one at a
/// time and with back-off, until one succeeds.
class CircuitBreaker {
 public:
  [[nodiscard]] bool allows_work() const { return working_; }
  /// Tripped because nothing answers, rather than because of what was answered.
  [[nodiscard]] bool is_silent() const { return !working_ && silent_; }
  [[nodiscard]] const std::string& reason() const { return reason_; }
  [[nodiscard]] base::Instant reset_at() const { return reset_at_; }
  [[nodiscard]] base::Instant retry_at() const { return retry_at_; }

  void reset(base::Instant now) {
    if (!std::exchange(working_, true)) reset_at_ = now;
  }

  void retry_now() { retry_at_ = {}; }

  /// Commands that fail together back off once.
  void work_failed(const ServerReply& reply, base::Instant now) {
    if (working_) probe_failed(reply, now);
  }

  void probe_failed(const ServerReply& reply, base::Instant now) {
    if (working_ && now - reset_at_ >= settling_time) backoff_.reset();
    working_ = false;
    silent_ = reply.kind == ServerReply::Kind::lost;
    reason_ = reply.failed() ? reply.text : "an answer of an unknown form";
    retry_at_ = now + backoff_.next();
  }

 private:
  bool working_ = true;
  bool silent_ = false;
  std::string reason_;
  base::Instant reset_at_;
  base::Instant retry_at_;
  Backoff backoff_;
};

}  // namespace headgate::redis
