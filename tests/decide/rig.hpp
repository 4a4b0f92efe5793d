#pragma once

#include <endian.h>

#include <memory>
#include <string>
#include <vector>

#include "haproxy_requests.hpp"
#include "headgate/config/load.hpp"
#include "headgate/decide/module_protocol.h"
#include "session.hpp"

namespace headgate::decide {

using namespace std::chrono_literals;

/// One thread's sessions without their sockets, on a clock that the test moves.
class Rig {
 public:
  explicit Rig(const std::string& yaml)
      : policy(config::load_text("tables: {keys: 1024}\n" + yaml), {}), broker(policy.decider(0)) {
    pass(0s);
  }

  Session& open(Protocol protocol) {
    return *sessions_.emplace_back(Session::open(protocol, broker, haproxy, now));
  }

  /// Returns what the session sends meanwhile.
  std::string say(Session& session, std::string_view bytes) {
    session.receive(bytes, now);
    std::string output(session.output());
    if (!output.empty()) session.sent(output.size(), now);
    return output;
  }

  void pass(base::Duration time) {
    now.mono += time;
    broker.decider().refresh(now);
    while (Caller* caller = broker.next_woken(now)) static_cast<Session*>(caller)->receive({}, now);
    haproxy.expire(broker, now);
  }

  void close(Session& session) {
    session.close(now);
    std::erase_if(sessions_, [&](const auto& open) { return open.get() == &session; });
  }

  uint64_t count(Event event) { return broker.counters().events[event].get(); }

  policy::Policy policy;
  Broker broker;
  HaproxyRequests haproxy;
  base::Now now{base::Instant(1000s), 1'700'000'000s};

 private:
  std::vector<std::unique_ptr<Session>> sessions_;
};

inline std::string module_greeting(char version = headgate_module_version) {
  return HEADGATE_MODULE_MAGIC + std::string(3, '\0') + version;
}

inline std::string module_frame(uint8_t type, uint64_t id, uint16_t number = 0,
                                std::string_view payload = {}) {
  const headgate_frame frame{htobe32(payload.size()), type, 0, htobe16(number), id};
  return std::string(reinterpret_cast<const char*>(&frame), sizeof frame).append(payload);
}

/// From 192.0.2.1 to port 443.
inline std::string module_ask(uint64_t id, const std::string& fields = "") {
  return module_frame(headgate_frame_ask, id, 443,
                      std::string(10, '\0') + std::string("\xff\xff\xc0\0\2\1", 6) +
                          "GET / HTTP/1.1\r\nHost: a\r\n" + fields + "\r\n");
}

}  // namespace headgate::decide
