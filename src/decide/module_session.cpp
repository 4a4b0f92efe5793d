#include "module_session.hpp"

#include <endian.h>

#include <algorithm>

#include "headgate/base/ascii.hpp"
#include "headgate/base/bytes.hpp"

namespace headgate::decide {
namespace {

constexpr size_t address_bytes = 16;
constexpr size_t max_rule_bytes = 256;
static_assert(sizeof(headgate_greeting) == 12 && sizeof(headgate_frame) == 16);
static_assert(policy::max_reply_bytes + 2 * max_rule_bytes <= headgate_module_max_answer);

template <class T>
void append_struct(std::string& out, const T& value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

}  // namespace

size_t ModuleSession::read(std::string_view bytes, base::Now now) {
  size_t used = 0;
  if (!is_greeted_) {
    if (bytes.size() < sizeof(headgate_greeting)) return 0;
    greet(bytes);
    used = sizeof(headgate_greeting);
  }
  while (!is_finished() && bytes.size() - used >= sizeof(headgate_frame)) {
    const auto frame = base::load<headgate_frame>(&bytes[used]);
    const size_t size = be32toh(frame.size);
    if (size > address_bytes + headgate_module_max_head) {
      fail(Event::oversized);
    } else if (bytes.size() - used - sizeof frame < size) {
      break;
    } else {
      if (!handle(frame, bytes.substr(used + sizeof frame, size), now)) fail(Event::malformed);
      used += sizeof frame + size;
    }
  }
  return used;
}

void ModuleSession::greet(std::string_view bytes) {
  headgate_greeting own{.version = htobe32(headgate_module_version)};
  std::copy_n(HEADGATE_MODULE_MAGIC, sizeof own.magic, own.magic);
  append_struct(output_, own);
  is_greeted_ = bytes.starts_with(output_);
  if (!is_greeted_) fail(Event::malformed);
}

bool ModuleSession::handle(const headgate_frame& frame, std::string_view payload, base::Now now) {
  const CallId id{.request = frame.id};
  const uint16_t number = be16toh(frame.number);
  const auto open = open_.empty() ? open_.end() : open_.find(frame.id);
  switch (frame.type) {
    case headgate_frame_ask: {
      if (payload.size() < address_bytes || open != open_.end() || broker_.holds(*this, id)) break;
      const auto peer = base::Address::v6(base::as_bytes(payload).data());
      broker_.ask(*this, Protocol::module, id,
                  {peer, number, without_plan_header(payload.substr(address_bytes), peer)}, now);
      return true;
    }
    case headgate_frame_response:
      if (open != open_.end()) open->second.respond(broker_.decider(), number, payload, now);
      return true;
    case headgate_frame_end:
      broker_.abandon(*this, id);
      if (open == open_.end()) return true;
      open->second.end(broker_.decider(), now);
      open_.erase(open);
      broker_.counters().open.set(broker_.counters().open.get() - 1);
      return true;
    default: break;
  }
  return false;
}

/// The policy believes a terminator's plan header, but the module sends the client's own headers.
std::string_view ModuleSession::without_plan_header(std::string_view head, base::Address peer) {
  const auto& from = broker_.decider().config().plans.from;
  if (!from || from->kind != config::KeyPart::Kind::header ||
      broker_.decider().is_trusted_proxy(peer)) {
    return head;
  }
  const auto is_alike = [](char sent, char named) {
    return base::to_lower(sent) == named || (sent == '-' && named == '_');
  };
  head_ = take_line(head);
  while (!head.empty()) {
    const std::string_view line = take_line(head);
    if (!std::ranges::equal(line.substr(0, line.find(':')), from->name, is_alike)) head_ += line;
  }
  return head_;
}

bool ModuleSession::remember(uint64_t id, const policy::Ticket& ticket, base::Now now) {
  if (broker_.counters().open.get() == max_open_requests) {
    broker_.count(Event::too_many_open);
    broker_.decider().on_end(ticket, now);
    return false;
  }
  open_.emplace(id, ticket);
  broker_.counters().open.add();
  return true;
}

void ModuleSession::on_answer(const CallId& id, const RenderedVerdict& answer, base::Now now) {
  if (!answer.is_refusal) {
    const bool is_open = answer.ticket != nullptr && remember(id.request, *answer.ticket, now);
    return write(id.request, headgate_frame_allow, is_open ? headgate_flag_report : 0, answer);
  }
  const uint8_t flags = answer.action == config::Action::drop    ? headgate_flag_drop
                        : answer.action == config::Action::reset ? headgate_flag_reset
                                                                 : 0;
  write(id.request, headgate_frame_refuse, flags, answer);
}

void ModuleSession::on_pending(const CallId& id, base::Duration longest) {
  write(id.request, headgate_frame_pending, 0, {.delay = longest});
}

void ModuleSession::write(uint64_t id, uint8_t type, uint8_t flags, const RenderedVerdict& answer) {
  const std::string_view rule = answer.rule.substr(0, max_rule_bytes);
  const size_t size =
      sizeof(headgate_answer) + rule.size() + answer.fields.size() + answer.body.size();
  const auto wait = std::chrono::ceil<std::chrono::milliseconds>(answer.delay);
  const struct {
    headgate_frame frame;
    headgate_answer answer;
  } start{{htobe32(size), type, flags, htobe16(answer.is_grpc ? 200 : answer.status), id},
          {htobe32(std::min<int64_t>(wait.count(), INT32_MAX)), htobe16(rule.size()),
           htobe16(answer.fields.size())}};
  append_struct(output_, start);
  output_.append(rule).append(answer.fields).append(answer.body);
}

void ModuleSession::fail(Event why) {
  broker_.count(why);
  finish();
}

void ModuleSession::on_close(base::Now now) {
  for (auto& [id, request] : open_) request.end(broker_.decider(), now);
  broker_.counters().open.set(broker_.counters().open.get() - open_.size());
  open_.clear();
}

}  // namespace headgate::decide
