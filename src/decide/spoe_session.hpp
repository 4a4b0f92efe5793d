#pragma once

#include <string>

#include "haproxy_requests.hpp"
#include "session.hpp"
#include "spop.hpp"

namespace headgate::decide {

/// `decide.spoe`: a connection from HAProxy. It carries SPOP frames, or else log lines, since SPOE
/// has no event for the end of a request. config/haproxy/ holds the messages that it expects.
class SpoeSession final : public Session {
 public:
  static constexpr size_t max_frame_bytes = config::Inspect::max_head_limit;
  static constexpr size_t max_log_line_bytes = 64 << 10;
  static constexpr base::Duration max_hold = std::chrono::hours(1);

  SpoeSession(Broker& broker, HaproxyRequests& requests, base::Now now);

  void on_answer(const CallId& id, const RenderedVerdict& answer, base::Now now) override;
  void on_alarm(const CallId& id) override;

 private:
  enum class Phase : uint8_t { opening, frames, log_lines };
  struct Message;

  size_t read(std::string_view bytes, base::Now now) override;
  [[nodiscard]] bool may_idle() const override { return phase_ != Phase::opening; }
  void on_close(base::Now now) override;

  size_t read_log_lines(std::string_view bytes, base::Now now);
  void handle(spop::Reader frame, base::Now now);
  void greet(spop::Reader& frame);
  void read_messages(CallId id, spop::Reader& frame, base::Now now);
  void ask(CallId id, const Message& message, base::Now now);
  void set_if_it_fits(spop::Writer& ack, std::string_view variable, std::string_view text) const;
  void write_fields(spop::Writer& ack, std::string_view fields);
  void disconnect(spop::Status status, std::string_view why);

  HaproxyRequests& requests_;
  const base::Instant opened_at_;
  Phase phase_ = Phase::opening;
  size_t frame_limit_ = max_frame_bytes;
  std::string head_;
};

}  // namespace headgate::decide
