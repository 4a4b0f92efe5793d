#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "headgate/policy/policy.hpp"

namespace headgate::decide {

/// An admitted request whose response or end the policy needs.
class OpenRequest {
 public:
  explicit OpenRequest(const policy::Ticket& ticket) : ticket_(ticket) {}

  /// Only the first response counts. `fields` are its header lines.
  void respond(policy::Decider& decider, uint16_t status, std::string_view fields, base::Now now) {
    if (std::exchange(has_response_, true)) return;
    std::string head;
    if (!decider.cost_headers().empty()) {
      head.append("HTTP/1.1 ").append(std::to_string(status)).append(" \r\n").append(fields);
      if (!head.ends_with("\r\n\r\n")) head += "\r\n";
    }
    decider.on_response(ticket_, status, head, now);
  }

  /// Frees its place among the requests in flight. False if that was done before.
  bool end(policy::Decider& decider, base::Now now) {
    if (std::exchange(has_ended_, true)) return false;
    decider.on_end(ticket_, now);
    return true;
  }

  [[nodiscard]] bool has_response() const { return has_response_; }

 private:
  policy::Ticket ticket_;
  bool has_response_ = false;
  bool has_ended_ = false;
};

}  // namespace headgate::decide
