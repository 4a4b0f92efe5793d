#include "client_reader.hpp"

#include "headgate/http/proxy_protocol.hpp"

namespace headgate::engine {
namespace {

/// Of a hello or a PROXY header. Real ones stay under 8 KiB.
constexpr uint32_t max_preamble_bytes = 64 << 10;
/// Chunks this small are copied with their framing, so that each does not take a block.
constexpr uint64_t small_chunk_bytes = 64;
/// A larger body is cheaper to stop by closing than to receive and throw away.
constexpr uint64_t max_swallowed_body = 1 << 20;

/// Moves a body past its next data or framing. Nothing if that is malformed.
std::optional<size_t> advance(http::Body& body, std::string_view bytes) {
  const size_t data = std::min<uint64_t>(body.data_left(), bytes.size());
  if (data == 0) return body.read_framing(bytes);
  body.skip_data(data);
  return data;
}

std::optional<Unsafe> why_unsafe(const Connection& c, const http::RequestHead& head) {
  if (!c.follows_responses() || c.place() != StreamPlace::known) return Unsafe::responses_unseen;
  if (c.has(flow::unfinished_head)) return Unsafe::head_in_pieces;
  if (!head.keeps_alive || head.is_connect) return Unsafe::client_closes;
  // After a final status, a client that asked for 100 may or may not send its body.
  const bool unclear = head.body.is_chunked() || (head.expects_continue && !head.body.done());
  if (unclear || head.body.data_left() > max_swallowed_body) return Unsafe::body;
  return std::nullopt;
}

}  // namespace

void ClientReader::read(Connection& c, const Packet& packet, Lookahead* ahead) {
  while (c.client_read != packet.data_end() && c.refusal() == RefusalState::none) {
    const uint32_t offset = c.client_read - packet.seq;
    const std::string_view rest(packet.text().data() + offset, packet.payload_size - offset);
    if (!c.is_read()) {
      c.client_read = packet.data_end();
      return;
    }
    const uint64_t data = c.request_body.data_left();
    if (data > (c.request_body.is_chunked() ? small_chunk_bytes : 0) &&
        skip_body(c, std::min<uint64_t>(data, rest.size()))) {
      continue;
    }
    if (!bytes_.make_room(c, rest.size())) return;
    const size_t size = read_next(c, packet, rest, offset == 0 ? ahead : nullptr);
    if (size == 0) return;
    if (c.place() == StreamPlace::lost && !pick_up_.screens(c)) {
      c.client_read += size;
    } else {
      consume(c, rest.substr(0, size));
    }
  }
}

bool ClientReader::skip_body(Connection& c, uint32_t size) {
  if (size > c.request_body.data_left() || pick_up_.screens(c)) return false;
  c.request_body.skip_data(size);
  splicer_.skip(c, size);
  return true;
}

size_t ClientReader::read_next(Connection& c, const Packet& packet, std::string_view rest,
                               Lookahead* ahead) {
  if (c.place() == StreamPlace::lost && !find_place(c, packet, rest))
    return pass_unread(c, packet, rest);
  if (c.protocol() != ClientProtocol::http) return read_preamble(c, packet, rest);
  return c.request_body.done() ? read_head(c, packet, rest, ahead) : read_body(c, packet, rest);
}

/// True if the bytes look like the start of what the connection is read as.
bool ClientReader::find_place(Connection& c, const Packet& packet, std::string_view rest) {
  http::ProxyHeader header;
  if (c.protocol() == ClientProtocol::proxy_header &&
      http::scan_proxy_header(rest, header) != http::Scan::complete) {
    c.read_as(protocol_for(env_.decider.port_use(packet.destination_port)));
    // Its client is unknown, and counting it as the proxy would put everyone in one bucket.
    if (env_.decider.is_trusted_proxy(packet.source())) pick_up_.never_guess(c);
  }
  if (c.protocol() == ClientProtocol::hello && !(looks_like_hello(rest) && pick_up_.may_guess(c))) {
    c.read_as(ClientProtocol::opaque);
  }
  const bool found = c.protocol() == ClientProtocol::http
                         ? pick_up_.may_guess(c) && http::may_start_request(rest)
                         : c.is_read();
  if (found) c.guess_place();
  return found;
}

size_t ClientReader::pass_unread(Connection& c, const Packet& packet, std::string_view rest) {
  env_.count_unread(c, Uninspected::midstream);
  return pass_unjudged(c, packet, rest);
}

size_t ClientReader::pass_unjudged(Connection& c, const Packet& packet, std::string_view bytes) {
  if (!pick_up_.screens(c)) return bytes.size();
  const size_t size = pick_up_.let_pass(c, bytes);
  if (pick_up_.may_have_hidden_request(c, size)) fall_out_of_step(c);
  return size != 0 ? size : stop_uncounted(c, packet);
}

void ClientReader::fall_out_of_step(Connection& c) {
  c.fall_out_of_step();
  responses_.lose_and_charge(c);
}

size_t ClientReader::stop_uncounted(Connection& c, const Packet& packet) {
  env_.count(Event::uncounted_reset);
  endpoints_.remember(c, packet, Side::outside);
  c.refuse(RefusalState::aborting);
  return 0;
}

size_t ClientReader::read_head(Connection& c, const Packet& packet, std::string_view rest,
                               Lookahead* ahead) {
  Unfinished* head = bytes_.unfinished(c);
  if (c.place() == StreamPlace::guessed && head == nullptr && !http::may_start_request(rest))
    return reject(c, packet, rest, Event::bad_request);
  if (held_.pause(c) == Pause::none && responses_.is_full(c)) {
    held_.pause_for_server(c, packet);
    return 0;
  }
  if (head == nullptr) {
    if (pick_up_.screens(c)) {
      // Empty lines could finish a request that began before them.
      const std::string_view empty = rest.substr(0, rest.find_first_not_of("\r\n"));
      return empty.empty() ? scan_head(c, packet, rest, rest) : pass_unjudged(c, packet, empty);
    }
    if (ahead == nullptr) return scan_head(c, packet, rest, rest);
    return judge(c, packet, ahead->request, &ahead->prepared) ? ahead->request.head->size : 0;
  }

  http::HeadEnd end = head->end;  // The last piece may be held, and then comes again.
  const std::optional<size_t> last = end.feed(rest);
  if (c.client_read - head->start + last.value_or(rest.size() + 1) >
      env_.config->inspect.max_head) {
    return reject(c, packet, rest, Event::head_too_large);
  }
  if (last) return scan_head(c, packet, bytes_.gather(c, rest.substr(0, *last)), rest);
  head->end = end;
  return rest.size();
}

/// `bytes` begin a head: they are `rest`, or an unfinished head with its last piece.
size_t ClientReader::scan_head(Connection& c, const Packet& packet, std::string_view bytes,
                               std::string_view rest) {
  const uint32_t max_head = env_.config->inspect.max_head;
  const uint32_t kept = bytes_.unfinished(c) ? c.client_read - bytes_.unfinished(c)->start : 0;
  http::RequestHead head;
  const http::Scan scan = http::scan_request(bytes, head);
  if (scan == http::Scan::incomplete && kept == 0) {
    // Old clients send an empty line after a body, and may then stay idle (RFC 9112 §2.2).
    if (rest.find_first_not_of("\r\n") == rest.npos) return rest.size();
    if (rest.size() >= max_head) return reject(c, packet, rest, Event::head_too_large);
    Unfinished begun{.start = c.client_read, .end = http::HeadEnd::of_request()};
    if (!begun.end.feed(rest)) return need_more(c, packet, rest, begun);
  }
  // Where our place is not certain, the preface could be text inside another request.
  if (scan == http::Scan::http2 && !pick_up_.screens(c)) {
    env_.count_unread(c, Uninspected::h2c);
    const bool resets = env_.config->inspect.opaque == config::Inspect::Opaque::reset;
    return resets && refusals_.begin(c, config::Action::reset, {}) ? 0 : stop_reading(c, rest);
  }
  if (scan != http::Scan::complete || head.size <= kept) {
    return reject(c, packet, rest, Event::bad_request);
  }
  if (head.size > max_head) return reject(c, packet, rest, Event::head_too_large);

  // What is awaited could be text in an upload, and what is unanswered could be a request.
  if (pick_up_.screens(c) && (c.awaited > 0 || pick_up_.is_unanswered(c))) fall_out_of_step(c);
  if (!env_.decider.port_use(packet.destination_port).http && !c.has(flow::held_frames)) {
    // A reload has taken the port away. The stream is still followed, in case another returns it.
    c.request_body = head.body;
    responses_.expect(c, packet, head, {});
  } else {
    policy::Request request = request_from(c, packet, policy::Request::Kind::http);
    request.head = &head;
    bytes_.stop_counting(c);
    if (!judge(c, packet, request, nullptr)) return 0;
  }
  if (pick_up_.screens(c) && !pick_up_.let_pass_judged(c, bytes.substr(0, head.size)))
    return stop_uncounted(c, packet);
  bytes_.finish(c);
  return head.size - kept;
}

bool ClientReader::judge(Connection& c, const Packet& packet, policy::Request& request,
                         const policy::Prepared* prepared) {
  const http::RequestHead& head = *request.head;
  if (head.is_head && c.awaited >= Connection::max_head_depth && c.follows_responses()) {
    held_.pause_for_server(c, packet);
    return false;
  }
  policy::Decision decision;
  if (!held_.decide(c, packet, request, prepared, decision)) return false;
  if (decision.verdict == policy::Verdict::allow) {
    c.request_body = head.body;
    responses_.expect(c, packet, head, decision);
    return true;
  }
  if (env_.config->response.keep_alive && decision.action == config::Action::reply &&
      swallow(c, head, decision.reply)) {
    return true;
  }
  refusals_.begin(c, decision.action, decision.reply);
  return false;
}

/// Takes a refused request out of the stream, and owes the client a reply in its place.
[[gnu::noinline]] bool ClientReader::swallow(Connection& c, const http::RequestHead& head,
                                             policy::Reply reply) {
  const auto reason = splicer_.may_change(c) ? why_unsafe(c, head) : Unsafe::responses_unseen;
  if (reason) {
    env_.stats.closed_despite_keep_alive[*reason].add();
    return false;
  }
  env_.count(Event::reply_kept_connection);
  splicer_.cut(c, head.size + head.body.data_left());
  c.request_body = head.body;
  reply.keep_alive = true;
  responses_.owe_reply(c, reply);
  return true;
}

size_t ClientReader::read_body(Connection& c, const Packet& packet, std::string_view rest) {
  http::Body body = c.request_body;
  const std::optional<size_t> size = advance(body, rest);
  if (!size) {
    const bool answered = responses_.withdraw(c);
    c.request_body = {};
    const size_t crossing = reject(c, packet, rest, Event::bad_request);
    // A 400 would be a second response to one request.
    if (answered && c.is_refusing()) c.refuse(RefusalState::will_reset);
    return crossing;
  }
  const size_t passing = pass_unjudged(c, packet, rest.substr(0, *size));
  if (passing != 0) advance(c.request_body, rest.substr(0, passing));
  return passing;
}

size_t ClientReader::need_more(Connection& c, const Packet& packet, std::string_view rest,
                               const Unfinished& head) {
  if (head.needed > max_preamble_bytes) return reject(c, packet, rest, Event::head_too_large);
  if (Unfinished* begun = bytes_.unfinished(c)) {
    begun->needed = head.needed;
  } else if (Connection* oldest = bytes_.begin(c, packet, head)) {
    give_up_head(*oldest, Event::head_over_client_cap);
    env_.wake_by(*oldest, env_.now.mono);
  }
  return rest.size();
}

size_t ClientReader::read_preamble(Connection& c, const Packet& packet, std::string_view rest) {
  const Unfinished* head = bytes_.unfinished(c);
  if (head != nullptr && c.client_read - head->start + rest.size() < head->needed)
    return rest.size();
  const std::string_view bytes = head == nullptr ? rest : bytes_.gather(c, rest);
  return c.protocol() == ClientProtocol::hello ? read_hello(c, packet, bytes, rest)
                                               : read_proxy_header(c, packet, bytes, rest);
}

size_t ClientReader::read_hello(Connection& c, const Packet& packet, std::string_view bytes,
                                std::string_view rest) {
  tls::ClientHello hello;
  const tls::Scan scan = tls::scan_client_hello(bytes, hello);
  if (scan == tls::Scan::incomplete) return need_more(c, packet, rest, {c.client_read, hello.size});
  if (scan == tls::Scan::not_tls) {
    env_.count_unread(c, Uninspected::not_tls);
    return stop_reading(c, rest);
  }
  policy::Request request = request_from(c, packet, policy::Request::Kind::handshake);
  request.hello = &hello;
  policy::Decision decision;
  bytes_.stop_counting(c);
  if (!held_.decide(c, packet, request, nullptr, decision)) return 0;
  if (decision.verdict == policy::Verdict::refuse) {
    const bool drops = decision.action == config::Action::drop;
    refusals_.begin(c, drops ? config::Action::drop : config::Action::reset, {});
    return 0;
  }
  if (decision.has_ticket) env_.decider.on_end(decision.ticket, env_.now);
  return stop_reading(c, rest);
}

size_t ClientReader::read_proxy_header(Connection& c, const Packet& packet, std::string_view bytes,
                                       std::string_view rest) {
  http::ProxyHeader header;
  const http::Scan scan = http::scan_proxy_header(bytes, header);
  if (scan == http::Scan::incomplete)
    return need_more(c, packet, rest, {c.client_read, header.size});
  const size_t kept = bytes.size() - rest.size();
  const bool is_header = scan == http::Scan::complete && header.size > kept;
  if (!is_header && kept > 0) return reject(c, packet, rest, Event::bad_request);
  bytes_.finish(c);
  c.read_as(protocol_for(env_.decider.port_use(packet.destination_port)));
  if (!c.is_read()) return rest.size();
  // Without a header it is for the server to object. Whatever it would serve is still counted.
  if (!is_header) return read_next(c, packet, rest, nullptr);
  if (header.client && env_.decider.is_trusted_proxy(packet.source())) {
    endpoints_.remember(c, packet, Side::outside);
    endpoints_.set_proxied(c, *header.client);
  }
  return header.size - kept;
}

policy::Request ClientReader::request_from(const Connection& c, const Packet& packet,
                                           policy::Request::Kind kind) const {
  return {.peer = packet.source(),
          .proxied = endpoints_.proxied(c),
          .port = packet.destination_port,
          .kind = kind};
}

size_t ClientReader::stop_reading(Connection& c, std::string_view rest) {
  bytes_.finish(c);
  responses_.clear(c);
  c.read_as(ClientProtocol::opaque);
  return rest.size();
}

[[gnu::cold]] size_t ClientReader::reject(Connection& c, const Packet& packet,
                                          std::string_view rest, Event why) {
  // Even a guess that the server seemed to answer may be text in an upload.
  if (c.place() == StreamPlace::known) {
    env_.count(why);
    using Kind = policy::Reply::Kind;
    const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(env_.now.since_epoch());
    const policy::Reply reply{
        .date = static_cast<uint32_t>(seconds.count()),
        .kind = why == Event::bad_request ? Kind::bad_request : Kind::head_too_large};
    const bool speaks_http = env_.decider.port_use(packet.destination_port).http;
    const auto action = speaks_http ? config::Action::reply : config::Action::reset;
    if (refusals_.begin(c, action, reply)) return 0;
  }
  abandon_guess(c);
  return pass_unread(c, packet, rest);
}

void ClientReader::abandon_guess(Connection& c) {
  held_.cancel_pause(c);
  c.lose_place();
  pick_up_.on_wrong_guess(c, bytes_.gather(c, {}));
  bytes_.finish(c);
}

void ClientReader::jump_to(Connection& c, uint32_t seq) {
  held_.cancel_pause(c);
  bytes_.finish(c);
  bytes_.release_all(c);
  c.set_copies(flow::Copies::kept);
  c.lose_place();
  c.client_read = c.client_acked = seq;
}

void ClientReader::give_up_head(Connection& c, Event why) {
  env_.count(why);
  // What looked like a head on a connection that was picked up may be part of an upload.
  if (c.place() == StreamPlace::known && env_.refuse(c, RefusalState::aborting))
    return bytes_.finish(c);
  env_.count_unread(c, Uninspected::midstream);
  abandon_guess(c);
}

}  // namespace headgate::engine
