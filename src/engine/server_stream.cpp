#include "server_stream.hpp"

#include "headgate/http/response.hpp"
#include "lifecycle.hpp"
#include "splicing.hpp"

namespace headgate::engine {
namespace {

constexpr uint32_t max_response_head = 128 << 10;

void await_one_less(Connection& c) {
  if (c.awaited > 0) --c.awaited;
  c.awaited_head >>= 1;
}

void end_response(Context& cx, Connection& c) {
  await_one_less(c);
  if (Work* work = cx.extras.work_of(c)) {
    work->ledger.on_response_end();
    insert_due_replies(cx, c, *work);
  }
}

void skip_response_body(Context& cx, Connection& c, uint32_t size) {
  c.response_body.skip_data(size);
  c.server_read += size;
  if (c.response_body.done()) end_response(cx, c);
}

[[gnu::noinline]] void open_tunnel(Context& cx, Connection& c, const Packet& packet) {
  count_unread(cx, c, Uninspected::tunnel);
  const bool resets = cx.config->inspect.opaque == config::Inspect::Opaque::reset;
  if ((resets || c.phase == Phase::refusing) && !cx.watching) {
    c.server_sent = c.server_read;  // The client gets none of this segment.
    cx.extras.anchor(c, packet, Side::inside);
    return abort(cx, c);
  }
  if (Work* work = cx.extras.work_of(c)) work->ledger.clear();
  stop_reading(cx, c);
}

/// Runs the errand of the request that a final head answers. True if that opens a tunnel.
[[gnu::noinline]] bool run_errand(Context& cx, Connection& c, Work& work,
                                  const http::ResponseHead& head, std::string_view text,
                                  uint32_t start) {
  const Errand* errand = work.ledger.due();
  if (errand == nullptr || errand->swallowed) return false;
  if (errand->has_ticket) cx.decider.on_response(errand->ticket, head.status, text, cx.now);
  if (errand->adds_quota) insert_quota(cx, c, work, errand->reply, text, start + head.fields_end);
  const bool tunnels = errand->is_connect && head.status / 100 == 2;
  work.ledger.pop();
  return tunnels;
}

/// `text` is a whole head, which begins at `start`.
void take_head(Context& cx, Connection& c, const Packet& packet, const http::ResponseHead& head,
               std::string_view text, uint32_t start) {
  constexpr uint16_t switching_protocols = 101;
  if (c.picked_up && c.phase == Phase::http && c.proven) c.picked_up = false;
  bool tunnels = head.status == switching_protocols;
  if (Work* work = cx.extras.work_of(c); work != nullptr && head.status >= 200) {
    tunnels = run_errand(cx, c, *work, head, text, start);
  }
  if (tunnels) return open_tunnel(cx, c, packet);
  c.server_read = start + head.size;
  if (head.status < 200) return;
  c.response_body = head.body;
  if (head.body.done()) end_response(cx, c);
}

/// For a head that does not lie in one segment. False if it cannot be followed.
[[gnu::noinline]] bool read_head_in_pieces(Context& cx, Connection& c, const Packet& packet,
                                           std::string_view rest) {
  Work& work = cx.work(c, packet, Side::inside);
  if (!work.response) work.response = {.start = c.server_read, .end = http::HeadEnd::of_response()};
  const uint32_t start = work.response->start;
  const uint32_t kept = c.server_read - start;
  if (kept + rest.size() > max_response_head) return false;

  const std::optional<size_t> last = work.response->end.feed(rest);
  if (!last) {
    if (!cx.journals.has_room(rest.size())) return false;
    cx.journals.append(work.response_bytes, work.connection, c.server_read, rest);
    c.server_read += rest.size();
    return true;
  }
  cx.journals.copy(work.response_bytes, start, kept, cx.scratch.data());
  const std::string_view text(cx.scratch.data(), kept + rest.copy(cx.scratch.data() + kept, *last));
  cx.journals.clear(work.response_bytes);
  work.response.reset();
  http::ResponseHead head;
  const bool whole =
      http::scan_response(text, (c.awaited_head & 1) != 0, head) == http::Scan::complete;
  if (!whole || head.size != text.size()) return false;
  take_head(cx, c, packet, head, text, start);
  return true;
}

bool read_response_head(Context& cx, Connection& c, const Packet& packet, std::string_view rest) {
  if (const Work* work = cx.extras.work_of(c); work == nullptr || !work->response) {
    // Some servers send an empty line after a body, and no head is under way for that.
    if (rest.find_first_not_of("\r\n") == rest.npos) {
      c.server_read += rest.size();
      return true;
    }
    http::ResponseHead head;
    const http::Scan scan = http::scan_response(rest, (c.awaited_head & 1) != 0, head);
    if (scan == http::Scan::complete) {
      take_head(cx, c, packet, head, rest.substr(0, head.size), c.server_read);
    }
    if (scan != http::Scan::incomplete) return scan == http::Scan::complete;
  }
  return read_head_in_pieces(cx, c, packet, rest);
}

bool read_response_framing(Context& cx, Connection& c, std::string_view rest) {
  const std::optional<size_t> size = c.response_body.read_framing(rest);
  if (!size) return false;
  c.server_read += *size;
  if (c.response_body.done()) end_response(cx, c);
  return true;
}

}  // namespace

bool read_simple_response(Connection& c, const Packet& packet) {
  http::Body body = c.response_body;
  uint32_t data = packet.payload_size;
  if (data == 0) return true;
  if (body.done()) {
    http::ResponseHead head;
    const http::Scan scan = http::scan_response(packet.text(), (c.awaited_head & 1) != 0, head);
    if (scan != http::Scan::complete || head.status < 200) return false;
    body = head.body;
    data -= head.size;
  }
  if (data > body.data_left()) return false;
  body.skip_data(data);
  c.response_body = body;
  c.server_read = packet.data_end();
  if (body.done()) await_one_less(c);
  return true;
}

void read_server_bytes(Context& cx, Connection& c, const Packet& packet) {
  const uint32_t end = packet.data_end();
  while (before(c.server_read, end) && !c.responses_lost && !c.backend_gone()) {
    if (const uint64_t data = c.response_body.data_left()) {
      skip_response_body(cx, c, std::min<uint64_t>(data, end - c.server_read));
      continue;
    }
    const uint32_t offset = c.server_read - packet.seq;
    const std::string_view rest(packet.text().data() + offset, packet.payload_size - offset);
    const bool followed = c.response_body.done() ? read_response_head(cx, c, packet, rest)
                                                 : read_response_framing(cx, c, rest);
    if (!followed) lose_responses(cx, c);
  }
}

void give_up_responses(Context& cx, Connection& c, Work& work) {
  // Frames that were held are sent again, but those that were copied may never be.
  drop_held(cx, work.from_server, Drop::out_of_order);
  lose_responses(cx, c);
}

void lose_responses(Context& cx, Connection& c) {
  cx.count(Event::responses_lost);
  c.responses_lost = true;
  c.awaited = 0;
  Work* work = cx.extras.work_of(c);
  if (work == nullptr) return;
  if (work->ledger.owes_reply()) return abort(cx, c);
  if (work->ledger.awaits_tunnel()) c.picked_up = true;
  work->ledger.clear();
  work->response.reset();
  cx.journals.clear(work->response_bytes);
}

}  // namespace headgate::engine
