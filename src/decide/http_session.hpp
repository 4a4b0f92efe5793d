#pragma once

#include <string>

#include "headgate/http/head_end.hpp"
#include "session.hpp"

namespace headgate::decide {

/// `decide.http`: HTTP/1.1 with keep-alive. Calls are answered in order, so one that is held keeps
/// the later ones of its connection waiting.
class HttpSession final : public Session {
 public:
  HttpSession(Broker& broker, base::Now now) : Session(broker, now) {}

  void on_answer(const CallId& id, const RenderedVerdict& answer, base::Now now) override;
  void on_alarm(const CallId& id) override;

 private:
  size_t read(std::string_view bytes, base::Now now) override;
  [[nodiscard]] bool is_paused() const override { return is_answer_due_; }
  [[nodiscard]] bool may_idle() const override { return false; }

  http::Scan scan(std::string_view bytes, http::RequestHead& head);
  void handle(const http::RequestHead& head, base::Now now);
  void write(const RenderedVerdict& answer, std::string& out) const;
  void end_call();

  http::HeadEnd head_end_;
  size_t examined_ = 0;  // Of a head that has come in part.
  std::string described_;
  std::string delayed_answer_;

  // Of the call that is being answered.
  uint16_t refusal_status_ = 0;
  bool is_head_ = false;
  bool keeps_alive_ = false;
  bool is_answer_due_ = false;
};

}  // namespace headgate::decide
