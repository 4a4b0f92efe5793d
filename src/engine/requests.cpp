#include "requests.hpp"

#include "asking.hpp"
#include "refusal.hpp"

namespace headgate::engine {
namespace {

/// A larger body is cheaper to stop by closing than to receive and throw away.
constexpr uint64_t max_swallowed_body = 1 << 20;

[[gnu::noinline]] void pause_for_responses(Context& cx, Connection& c, const Packet& packet) {
  cx.work(c, packet, Side::outside).pause = Pause::for_responses;
}

std::optional<Unsafe> why_unsafe(Context& cx, const Connection& c, const http::RequestHead& head) {
  if (!c.follows_responses() || c.picked_up) return Unsafe::responses_unseen;
  if (const Work* work = cx.extras.work_of(c); work != nullptr && work->request) {
    return Unsafe::head_in_pieces;
  }
  if (!head.keeps_alive || head.is_connect) return Unsafe::client_closes;
  // After a final status, a client that asked for 100 may or may not send its body.
  const bool unclear = head.body.is_chunked() || (head.expects_continue && !head.body.done());
  if (unclear || head.body.data_left() > max_swallowed_body) return Unsafe::body;
  return std::nullopt;
}

/// Takes a refused request out of the stream, and owes the client a reply in its place.
[[gnu::noinline]] bool swallow(Context& cx, Connection& c, const Packet& packet,
                               const http::RequestHead& head, const policy::Reply& reply) {
  if (const auto reason = why_unsafe(cx, c, head)) {
    cx.stats.closed_despite_keep_alive[*reason].add();
    return false;
  }
  Work& work = cx.work(c, packet, Side::outside);
  Errand& errand = work.ledger.add(c.awaited);
  errand.swallowed = true;
  errand.reply = reply;
  errand.reply.keep_alive = true;
  flow::add_cut(work.cuts, c.client_read, head.size);
  c.shifted = true;
  c.request_body = head.body;
  c.swallowing = !head.body.done();
  cx.count(Event::reply_kept_connection);
  return true;
}

[[gnu::noinline]] void note_errand(Context& cx, Connection& c, const Packet& packet,
                                   const http::RequestHead& head,
                                   const policy::Decision& decision) {
  const bool may_tunnel = head.wants_upgrade || head.is_connect;
  const bool adds_quota = cx.config->response.on_allowed && !cx.watching &&
                          decision.reply.quota != policy::Reply::no_quota;
  if (!c.follows_responses()) {
    // The server's answer will not be seen, so what follows the request may not be HTTP.
    if (may_tunnel) c.picked_up = true;
    if (adds_quota) cx.count(Event::quota_headers_skipped);
    return;
  }
  if (!may_tunnel && !adds_quota && !decision.has_ticket) return;
  Errand& errand = cx.work(c, packet, Side::outside).ledger.add(c.awaited);
  errand.may_tunnel = may_tunnel;
  errand.is_connect = head.is_connect;
  errand.adds_quota = adds_quota;
  errand.reply = decision.reply;
  errand.has_ticket = decision.has_ticket;
  if (decision.has_ticket) errand.ticket = decision.ticket;
}

void let_through(Context& cx, Connection& c, const Packet& packet, const http::RequestHead& head,
                 const policy::Decision& decision) {
  // A client that has all that was sent, and asks again, is between responses.
  if (c.responses_lost && c.awaited == 0 && packet.ack == cx.sent_to_client(c)) [[unlikely]] {
    c.responses_lost = false;
    c.server_read = c.server_sent;
    c.response_body = {};
    c.awaited_head = 0;
  }
  if (decision.has_ticket || head.wants_upgrade || head.is_connect ||
      cx.config->response.on_allowed) {
    note_errand(cx, c, packet, head, decision);
  }
  if (c.awaited > 0 && !c.server_seen) c.pipelines_unseen = true;
  if (head.is_head && c.awaited < Connection::max_head_depth) c.awaited_head |= 1 << c.awaited;
  if (c.awaited < Connection::max_awaited) ++c.awaited;
  c.request_body = head.body;
}

}  // namespace

bool wait_for_responses(Context& cx, Connection& c, const Packet& packet) {
  Work* work = cx.extras.work_of(c);
  if (work != nullptr && c.server_fin && c.server_sent - c.server_read <= 1) work->ledger.clear();
  const bool too_deep = c.awaited == Connection::max_awaited && c.follows_responses();
  const bool blocked = work != nullptr && work->pause == Pause::none &&
                       (work->ledger.awaits_tunnel() || work->ledger.full() ||
                        work->ledger.size() + work->insertions.size() >= flow::Edits::capacity ||
                        work->cuts.size() == flow::Edits::capacity);
  if (too_deep || blocked) pause_for_responses(cx, c, packet);
  return too_deep || blocked;
}

bool judge(Context& cx, Connection& c, const Packet& packet, policy::Request& request,
           const policy::Prepared* prepared) {
  const http::RequestHead& head = *request.head;
  if (head.is_head && c.awaited >= Connection::max_head_depth && c.follows_responses()) {
    pause_for_responses(cx, c, packet);
    return false;
  }
  policy::Decision decision;
  if (!ask(cx, c, packet, request, prepared, decision)) return false;
  if (decision.verdict == policy::Verdict::allow) {
    let_through(cx, c, packet, head, decision);
    return true;
  }
  if (cx.config->response.keep_alive && decision.action == config::Action::reply && cx.may_shift &&
      swallow(cx, c, packet, head, decision.reply)) {
    return true;
  }
  begin_refusal(cx, c, decision.action, decision.reply);
  return false;
}

}  // namespace headgate::engine
