#include "http_session.hpp"

#include <utility>

#include "http_call.hpp"

namespace headgate::decide {
namespace {

/// What a terminator may add to a head of the largest size.
constexpr size_t max_added_bytes = 4 << 10;

std::string_view status_phrase(uint16_t status) {
  switch (status) {
    case 400: return "Bad Request";
    case 401: return "Unauthorized";
    case 403: return "Forbidden";
    case 404: return "Not Found";
    case 429: return "Too Many Requests";
    case 431: return "Request Header Fields Too Large";
    case 503: return "Service Unavailable";
    default: return "Rate Limited";
  }
}

}  // namespace

/// A head that comes in pieces is scanned in full only twice.
http::Scan HttpSession::scan(std::string_view bytes, http::RequestHead& head) {
  if (examined_ != 0 && !head_end_.feed(bytes.substr(std::exchange(examined_, bytes.size())))) {
    return http::Scan::incomplete;
  }
  const http::Scan result = http::scan_request(bytes, head);
  examined_ = result == http::Scan::incomplete ? bytes.size() : 0;
  if (examined_ != 0) {
    head_end_ = {};
    head_end_.feed(bytes);
  }
  return result;
}

size_t HttpSession::read(std::string_view bytes, base::Now now) {
  const size_t max_size = broker_.decider().config().inspect.max_head + max_added_bytes;
  size_t used = 0;
  http::RequestHead head;
  while (used < bytes.size() && !is_answer_due_ && !is_finished()) {
    const std::string_view rest = bytes.substr(used);
    const http::Scan result = scan(rest, head);
    const bool is_oversized = (result == http::Scan::complete ? head.size : rest.size()) > max_size;
    if (result == http::Scan::incomplete && !is_oversized) break;

    // After a broken method, the query may or may not have come yet.
    const bool has_method = result != http::Scan::malformed || http::may_start_request(rest);
    refusal_status_ = has_method ? wanted_refusal_status(rest) : 0;
    if (result != http::Scan::complete || is_oversized) {
      const bool is_sound = result == http::Scan::complete || result == http::Scan::incomplete;
      is_head_ = keeps_alive_ = false;
      on_answer({}, broker_.unreadable(is_sound ? Event::oversized : Event::malformed), now);
      return bytes.size();
    }
    used += head.size;
    handle(head, now);
  }
  return used;
}

void HttpSession::handle(const http::RequestHead& head, base::Now now) {
  is_head_ = head.is_head;
  // A terminator may pass on the client's Content-Length without the body. Skipping so many bytes
  // would swallow other clients' calls.
  keeps_alive_ = head.keeps_alive && head.body.done();
  is_answer_due_ = true;
  const HttpCall read = read_http_call(head, described_);
  if (read.error_status == 0) return broker_.ask(*this, Protocol::http, {}, read.call, now);

  broker_.count(Event::malformed);
  const std::string body = R"({"error":"bad_call","message":")" + std::string(read.error) + "\"}";
  on_answer({},
            {.is_refusal = true,
             .status = read.error_status,
             .fields = "Content-Type: application/json\r\n",
             .body = body},
            now);
}

void HttpSession::on_answer(const CallId& id, const RenderedVerdict& answer, base::Now now) {
  if (answer.ticket != nullptr) {
    // No response will be reported, so what was reserved for one goes back.
    broker_.decider().on_response(*answer.ticket, 0, {}, now);
    broker_.decider().on_end(*answer.ticket, now);
  }
  if (answer.delay > base::Duration{}) {
    write(answer, delayed_answer_);
    return broker_.set_alarm(*this, id, now.mono + answer.delay);
  }
  write(answer, output_);
  end_call();
}

void HttpSession::on_alarm(const CallId& /*id*/) {
  output_ += delayed_answer_;
  delayed_answer_.clear();
  end_call();
}

void HttpSession::end_call() {
  is_answer_due_ = false;
  if (!keeps_alive_) finish();
}

void HttpSession::write(const RenderedVerdict& answer, std::string& out) const {
  if (!answer.is_refusal) {
    out += "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n";
  } else {
    // Whatever `response.status` is, a terminator takes 2xx for an admission.
    const uint16_t own_status = answer.status < 300 ? 429 : answer.status;
    const uint16_t status = refusal_status_ != 0 ? refusal_status_ : own_status;
    out.append("HTTP/1.1 ")
        .append(std::to_string(status))
        .append(" ")
        .append(status_phrase(status));
    if (refusal_status_ != 0 || status != answer.status) {
      out.append("\r\nHeadgate-Status: ").append(std::to_string(answer.status));
    }
    if (refusal_status_ != 0 && answer.action != config::Action::reply) {
      out += "\r\nHeadgate-Action: close";
    }
    out.append("\r\nContent-Length: ").append(std::to_string(answer.body.size())) += "\r\n";
  }
  out.append(answer.fields).append(keeps_alive_ ? "\r\n" : "Connection: close\r\n\r\n");
  if (!is_head_) out += answer.body;
}

}  // namespace headgate::decide
