#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "broker.hpp"

namespace headgate::decide {

class HaproxyRequests;

/// One connection from a terminator: bytes and the time in, bytes out.
class Session : public Caller {
 public:
  /// For the rest of a call that has begun, and for the caller to read its answers.
  static constexpr base::Duration patience = std::chrono::seconds(5);
  /// For a connection that has nothing under way, unless its protocol keeps it for good.
  static constexpr base::Duration max_idle = std::chrono::minutes(5);
  /// No more is read while this much waits to be sent, or to be read after a held call.
  static constexpr size_t max_backlog_bytes = 256 << 10;

  static std::unique_ptr<Session> open(Protocol protocol, Broker& broker, HaproxyRequests& haproxy,
                                       base::Now now);

  /// Call it with no bytes after Broker::next_woken() has named this session.
  void receive(std::string_view bytes, base::Now now);
  [[nodiscard]] std::string_view output() const { return output_; }
  void sent(size_t bytes, base::Now now);

  [[nodiscard]] bool wants_input() const;
  /// It reads no more, and the connection is to be closed once the output has been sent.
  [[nodiscard]] bool is_finished() const { return is_finished_; }
  void finish() { is_finished_ = true; }
  /// Whether the caller has run out of time, which is counted unless it was only idle.
  bool times_out(base::Instant now);
  /// Must come last. It ends whatever the connection holds.
  void close(base::Now now);

 protected:
  Session(Broker& broker, base::Now now) : broker_(broker), last_progress_(now.mono) {}

  /// Handles the whole messages at the start of `bytes`, and returns their size.
  virtual size_t read(std::string_view bytes, base::Now now) = 0;
  /// It reads nothing until a held call has been answered.
  [[nodiscard]] virtual bool is_paused() const { return false; }
  [[nodiscard]] virtual bool may_idle() const = 0;
  virtual void on_close(base::Now /*now*/) {}

  Broker& broker_;
  std::string output_;

 private:
  std::string input_;
  base::Instant last_progress_;
  bool is_finished_ = false;
};

}  // namespace headgate::decide
