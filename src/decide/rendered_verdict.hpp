#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "headgate/http/fields.hpp"
#include "headgate/policy/policy.hpp"

namespace headgate::decide {

/// A verdict in a form that each protocol can carry. The views last until the next one is made.
struct RenderedVerdict {
  bool is_refusal = false;
  /// The request is gRPC, so `fields` give a gRPC status, and there is no body.
  bool is_grpc = false;
  config::Action action = config::Action::reply;
  uint16_t status = 200;
  base::Duration delay{};
  std::string_view rule;
  std::string_view fields;  ///< Header lines, without Content-Length, Date or Connection.
  std::string_view body;
  const policy::Ticket* ticket = nullptr;  ///< Whoever gets one owes Decider::on_end().
};

/// Takes the first line off `lines`, with its line end.
inline std::string_view take_line(std::string_view& lines) {
  const size_t end = lines.find('\n');
  const std::string_view line = lines.substr(0, end == lines.npos ? end : end + 1);
  lines.remove_prefix(line.size());
  return line;
}

/// Makes answers from the text that the wire would send.
class VerdictWriter {
 public:
  explicit VerdictWriter(const policy::Decider& decider) : decider_(decider) {}

  RenderedVerdict admission(const policy::Decision& decision, base::Now now);
  /// `request` is null if it could not be read.
  RenderedVerdict refusal(policy::Reply reply, const http::RequestHead* request);

 private:
  void add_grpc_status(const policy::Reply& reply);

  const policy::Decider& decider_;
  const http::FieldName content_type_{"content-type"};
  std::string fields_;
  std::array<char, policy::max_reply_bytes> text_{};
};

}  // namespace headgate::decide
