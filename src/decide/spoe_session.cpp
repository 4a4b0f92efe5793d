#include "spoe_session.hpp"

#include <algorithm>
#include <charconv>

#include "headgate/base/ascii.hpp"
#include "headgate/base/bytes.hpp"

namespace headgate::decide {
namespace {

constexpr size_t min_frame_bytes = 256;
/// HAProxy's `src` is no address on a unix socket.
constexpr base::Address local_client = base::Address::v4(0x7f00'0001);

/// Whether a comma-separated list has an item that starts so.
bool lists(std::string_view list, std::string_view start) {
  for (;;) {
    const size_t comma = list.find(',');
    if (base::trim(list.substr(0, comma)).starts_with(start)) return true;
    if (comma == list.npos) return false;
    list.remove_prefix(comma + 1);
  }
}

/// Takes ` NAME="VALUE"` off the start of a log line's structured data.
std::string_view take_parameter(std::string_view& data, std::string_view opening) {
  const size_t end = data.starts_with(opening) ? data.find('"', opening.size()) : data.npos;
  if (end == data.npos) return {};
  const std::string_view value = data.substr(opening.size(), end - opening.size());
  data.remove_prefix(end + 1);
  return value;
}

}  // namespace

/// The arguments of any of the three messages.
struct SpoeSession::Message {
  explicit Message(spop::Reader& frame) : name(frame.text()) {
    for (unsigned left = frame.byte(); left > 0 && !frame.has_failed(); --left) {
      const std::string_view key = frame.text();
      const spop::Value value = frame.value();
      if (key == "id") id = value.text.value_or("");
      if (key == "method") method = value.text.value_or("");
      if (key == "target") target = value.text.value_or("");
      if (key == "headers") headers = value.text.value_or("");
      if (key == "client") client = value.address.value_or(local_client);
      if (key == "port" || key == "status" || key == "ms") number = value.number.value_or(0);
      if (key == "logged") is_logged = value.number.value_or(0) != 0;
      if (key == "stopping") is_stopping = value.number.value_or(0) != 0;
    }
  }

  std::string_view name, id, method, target, headers;
  std::optional<base::Address> client;
  uint64_t number = 0;
  bool is_logged = false;
  bool is_stopping = false;
};

SpoeSession::SpoeSession(Broker& broker, HaproxyRequests& requests, base::Now now)
    : Session(broker, now), requests_(requests), opened_at_(now.mono) {}

void SpoeSession::on_close(base::Now now) {
  // A log is silent until its first request ends. It also carries lines from before it connected.
  if (phase_ == Phase::opening) requests_.on_log_closed(broker_, opened_at_, now);
  if (phase_ == Phase::log_lines) requests_.on_log_closed(broker_, base::Instant::min(), now);
}

size_t SpoeSession::read(std::string_view bytes, base::Now now) {
  if (phase_ == Phase::opening && bytes.starts_with('<')) phase_ = Phase::log_lines;
  if (phase_ == Phase::log_lines) return read_log_lines(bytes, now);
  size_t used = 0;
  while (!is_finished() && bytes.size() - used >= sizeof(uint32_t)) {
    const size_t size = base::load_be32(&bytes[used]);
    if (size > frame_limit_) {
      disconnect(spop::Status::frame_too_big, "the frame is too big, or this is not SPOP");
    } else if (bytes.size() - used - sizeof(uint32_t) < size) {
      break;
    } else {
      handle(spop::Reader(bytes.substr(used + sizeof(uint32_t), size)), now);
      used += sizeof(uint32_t) + size;
    }
  }
  return used;
}

// A line is RFC 5424. Only its first bracket is read, which comes before any text of the client's.
size_t SpoeSession::read_log_lines(std::string_view bytes, base::Now now) {
  const size_t used = bytes.rfind('\n') + 1;
  for (std::string_view lines = bytes.substr(0, used); !lines.empty();) {
    std::string_view data = take_line(lines);
    data.remove_prefix(std::min(data.find('['), data.size()));
    const std::string_view id = take_parameter(data, "[headgate id=\"");
    if (id.empty()) continue;
    const std::string_view status_text = take_parameter(data, " status=\"");
    const std::string_view error = take_parameter(data, " error=\"");
    uint16_t status = 0;
    std::from_chars(status_text.begin(), status_text.end(), status);
    // HAProxy logs 400 or -1 for a client that left, which says nothing of what the server did.
    requests_.on_logged(broker_, requests_.key_of(id),
                        status >= 100 && status != 400 ? std::optional(status) : std::nullopt,
                        !error.empty() && error != "-", now);
  }
  if (bytes.size() - used > max_log_line_bytes) {
    broker_.count(Event::oversized);
    finish();
  }
  return used;
}

void SpoeSession::handle(spop::Reader frame, base::Now now) {
  using enum spop::FrameType;
  const auto type = static_cast<spop::FrameType>(frame.byte());
  const uint32_t flags = frame.flags();
  const CallId id{.stream = frame.varint(), .frame = frame.varint()};
  if (frame.has_failed() || (type == haproxy_hello) != (phase_ == Phase::opening)) {
    return disconnect(spop::Status::invalid_frame, "the frame is cut short or out of place");
  }
  if (type == fragment || (flags & spop::flag_fin) == 0) {
    return disconnect(spop::Status::no_fragmentation, "fragments are not supported");
  }
  if (type == haproxy_hello) greet(frame);
  if (type == haproxy_disconnect) disconnect(spop::Status::normal, "normal");
  if (type == notify) read_messages(id, frame, now);
}

void SpoeSession::greet(spop::Reader& frame) {
  using enum spop::Status;
  spop::Value versions;
  spop::Value frame_size;
  spop::Value capabilities;
  bool is_health_check = false;
  while (!frame.at_end()) {
    const std::string_view key = frame.text();
    const spop::Value value = frame.value();
    if (key == "supported-versions") versions = value;
    if (key == "max-frame-size") frame_size = value;
    if (key == "capabilities") capabilities = value;
    if (key == "healthcheck") is_health_check = value.number.value_or(0) != 0;
  }
  if (frame.has_failed()) return disconnect(invalid_frame, "the HELLO is malformed");
  if (!versions.text) return disconnect(no_version, "the HELLO has no supported-versions");
  if (!frame_size.number) return disconnect(no_frame_size, "the HELLO has no max-frame-size");
  if (!capabilities.text) return disconnect(no_capabilities, "the HELLO has no capabilities");
  if (!lists(*versions.text, "2.")) return disconnect(unsupported_version, "SPOP 2.0 is needed");
  if (*frame_size.number < min_frame_bytes) {
    return disconnect(bad_frame_size, "max-frame-size is under 256");
  }
  frame_limit_ = std::min<uint64_t>(*frame_size.number, max_frame_bytes);
  phase_ = Phase::frames;
  spop::Writer hello(output_, spop::FrameType::agent_hello);
  hello.name("version").value("2.0").name("max-frame-size").value(frame_limit_);
  hello.name("capabilities").value(lists(*capabilities.text, "pipelining") ? "pipelining" : "");
  if (is_health_check) finish();
}

void SpoeSession::read_messages(CallId id, spop::Reader& frame, base::Now now) {
  while (!frame.at_end()) {
    const Message message(frame);
    if (frame.has_failed())
      return disconnect(spop::Status::invalid_frame, "a message is malformed");
    if (message.name == "headgate-request") return ask(id, message, now);
    if (message.name == "headgate-response") {
      requests_.on_response(broker_, requests_.key_of(message.id), message.number, message.headers,
                            now);
    } else if (message.name == "headgate-delay" && !broker_.holds(*this, id)) {
      if (!broker_.has_room()) return on_answer(id, {.is_refusal = true, .status = 429}, now);
      const std::chrono::milliseconds delay(std::min<uint64_t>(message.number, INT32_MAX));
      return broker_.set_alarm(*this, id, now.mono + std::min<base::Duration>(delay, max_hold));
    }
  }
  on_alarm(id);
}

void SpoeSession::ask(CallId id, const Message& message, base::Now now) {
  id.request = message.id.empty() ? 0 : requests_.key_of(message.id);
  if (message.is_logged)
    id.end_report = message.is_stopping ? EndReport::none : EndReport::log_line;
  if (broker_.holds(*this, id))
    return disconnect(spop::Status::invalid_frame, "a frame came twice");
  if (!message.client) return on_answer(id, broker_.unreadable(Event::malformed), now);
  head_.assign(message.method).append(" ").append(message.target).append(" HTTP/1.1\r\n");
  head_ += message.headers;
  if (!head_.ends_with("\r\n\r\n")) head_ += "\r\n";
  broker_.ask(*this, Protocol::spoe, id,
              {*message.client, static_cast<uint16_t>(message.number), head_}, now);
}

void SpoeSession::on_alarm(const CallId& id) {
  const spop::Writer ack(output_, spop::FrameType::ack, id.stream, id.frame);
}

void SpoeSession::on_answer(const CallId& id, const RenderedVerdict& answer, base::Now now) {
  spop::Writer ack(output_, spop::FrameType::ack, id.stream, id.frame);
  const bool is_delayed = answer.delay > base::Duration{};
  ack.set_variable("verdict").value(answer.is_refusal ? "refused"
                                    : is_delayed      ? "delayed"
                                                      : "allowed");
  if (answer.is_refusal) ack.set_variable("status").value(answer.is_grpc ? 200 : answer.status);
  if (answer.action != config::Action::reply) ack.set_variable("close").value(1);
  if (is_delayed) {
    const auto delay =
        std::chrono::ceil<std::chrono::milliseconds>(std::min(answer.delay, max_hold));
    ack.set_variable("delay").value(delay.count());
  }
  if (answer.ticket != nullptr && id.request == 0) {
    broker_.decider().on_end(*answer.ticket, now);  // Without an id, nothing could report on it.
  } else if (answer.ticket != nullptr &&
             requests_.add(broker_, id.request, *answer.ticket, id.end_report, now)) {
    ack.set_variable("report").value(1);
  }
  write_fields(ack, answer.fields);
  set_if_it_fits(ack, "rule", answer.rule);
  set_if_it_fits(ack, "body", answer.body);
}

/// HAProxy would take too large a frame for a failure, and might then let the request pass.
void SpoeSession::set_if_it_fits(spop::Writer& ack, std::string_view variable,
                                 std::string_view text) const {
  constexpr size_t action_bytes = 12;
  if (text.empty() || ack.size() + action_bytes + variable.size() + text.size() > frame_limit_)
    return;
  ack.set_variable(variable).value(text);
}

/// Retry-After becomes the variable retry_after. Neighbouring lines of one name become one list.
void SpoeSession::write_fields(spop::Writer& ack, std::string_view fields) {
  std::string variable;
  std::string list;
  while (!fields.empty()) {
    const std::string_view line = take_line(fields);
    const size_t colon = line.find(':');
    list.append(list.empty() ? "" : ", ").append(line.substr(colon + 2, line.size() - colon - 4));
    if (fields.starts_with(line.substr(0, colon + 1))) continue;
    variable.assign(line.substr(0, colon));
    for (char& c : variable) c = c == '-' ? '_' : base::to_lower(c);
    set_if_it_fits(ack, variable, list);
    list.clear();
  }
}

void SpoeSession::disconnect(spop::Status status, std::string_view why) {
  if (status != spop::Status::normal) {
    broker_.count(status == spop::Status::frame_too_big ? Event::oversized : Event::malformed);
  }
  broker_.abandon_all(*this);
  spop::Writer frame(output_, spop::FrameType::agent_disconnect);
  frame.name("status-code").value(static_cast<uint32_t>(status)).name("message").value(why);
  finish();
}

}  // namespace headgate::decide
