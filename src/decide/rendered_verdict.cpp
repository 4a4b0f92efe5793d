#include "rendered_verdict.hpp"

#include <charconv>

#include "headgate/base/ascii.hpp"

namespace headgate::decide {

RenderedVerdict VerdictWriter::admission(const policy::Decision& decision, base::Now now) {
  RenderedVerdict answer{.ticket = decision.has_ticket ? &decision.ticket : nullptr};
  if (decision.verdict == policy::Verdict::delay) {
    answer.delay = decision.release_at - now.mono;
    answer.rule = decision.rule;
  }
  if (decider_.config().response.on_allowed) {
    answer.fields = {text_.data(), decider_.render_quota(decision.reply, {}, text_)};
  }
  return answer;
}

RenderedVerdict VerdictWriter::refusal(policy::Reply reply, const http::RequestHead* request) {
  constexpr std::string_view grpc_type = "application/grpc";
  const std::string_view type = request ? http::find_field(*request, content_type_) : "";
  RenderedVerdict answer{
      .is_refusal = true,
      .is_grpc = base::equal_ignoring_case(type.substr(0, grpc_type.size()), grpc_type)};

  reply.omit_body = false;  // The terminator knows whether it answers HEAD.
  reply.keep_alive = true;
  std::string_view text(text_.data(), decider_.render_reply(reply, text_));
  const std::string_view status = take_line(text).substr(std::string_view("HTTP/1.1 ").size());
  std::from_chars(status.data(), status.data() + status.size(), answer.status);
  fields_.clear();
  for (auto line = take_line(text); line.size() > 2; line = take_line(text)) {
    if (line.starts_with("Content-Length:") || line.starts_with("Date:")) continue;
    if (!answer.is_grpc || !line.starts_with("Content-Type:")) fields_ += line;
  }
  if (answer.is_grpc) {
    add_grpc_status(reply);
  } else {
    answer.body = text;
  }
  answer.fields = fields_;
  return answer;
}

// The codes are those of gRPC's statuscodes.md, and the pushback is that of its proposal A6.
void VerdictWriter::add_grpc_status(const policy::Reply& reply) {
  fields_ += "Content-Type: application/grpc\r\n";
  if (reply.kind == policy::Reply::Kind::missing_key) {
    fields_ += "grpc-status: 16\r\ngrpc-message: This request needs a valid key.\r\n";
    return;
  }
  fields_.append("grpc-status: 8\r\ngrpc-message: Too many requests.\r\ngrpc-retry-pushback-ms: ")
      .append(std::to_string(uint64_t{reply.retry_after} * 1000))
      .append("\r\n");
}

}  // namespace headgate::decide
