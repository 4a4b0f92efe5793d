#pragma once

#include <unordered_map>

#include "headgate/decide/module_protocol.h"
#include "open_request.hpp"
#include "session.hpp"

namespace headgate::decide {

/// `decide.module`: one nginx worker's connection. Its open requests end when it does.
class ModuleSession final : public Session {
 public:
  static constexpr size_t max_open_requests = 1 << 20;  ///< For each thread.

  ModuleSession(Broker& broker, base::Now now) : Session(broker, now) {}

  void on_answer(const CallId& id, const RenderedVerdict& answer, base::Now now) override;
  void on_pending(const CallId& id, base::Duration longest) override;

 private:
  size_t read(std::string_view bytes, base::Now now) override;
  [[nodiscard]] bool may_idle() const override { return is_greeted_; }
  void on_close(base::Now now) override;

  void greet(std::string_view bytes);
  bool handle(const headgate_frame& frame, std::string_view payload, base::Now now);
  std::string_view without_plan_header(std::string_view head, base::Address peer);
  bool remember(uint64_t id, const policy::Ticket& ticket, base::Now now);
  void write(uint64_t id, uint8_t type, uint8_t flags, const RenderedVerdict& answer);
  void fail(Event why);

  bool is_greeted_ = false;
  std::string head_;
  std::unordered_map<uint64_t, OpenRequest> open_;
};

}  // namespace headgate::decide
