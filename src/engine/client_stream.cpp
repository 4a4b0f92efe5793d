#include "client_stream.hpp"

#include "asking.hpp"
#include "headgate/http/proxy_protocol.hpp"
#include "lifecycle.hpp"
#include "opening.hpp"
#include "refusal.hpp"
#include "requests.hpp"

namespace headgate::engine {
namespace {

constexpr auto unfinished_limit = std::chrono::seconds(60);
/// Of a hello or a PROXY header. Real ones stay under 8 KiB.
constexpr uint32_t max_preamble_bytes = 64 << 10;
/// Chunks this small are journalled with their framing, so that each does not take a block.
constexpr uint64_t small_chunk_bytes = 64;

/// For one connection, since a repeated segment is held against them all.
constexpr uint32_t max_journal_blocks = 2048;
static_assert(max_journal_blocks * flow::Journals::block_bytes > config::Inspect::max_head_limit);

/// False if the segment must wait for the server to acknowledge earlier ones. If the client sends
/// it again and that has not happened, the acknowledgments take another way.
bool make_journal_room(Context& cx, Connection& c) {
  const bool is_full = cx.journals.blocks_in(c.journal) >= max_journal_blocks;
  c.waits_for_journal = is_full && c.server_seen && !cx.watching && !c.waits_for_journal;
  if (is_full && !c.waits_for_journal) {
    release_journal(cx, c, c.client_read);
    c.journal_lost = c.server_seen;
  }
  return !c.waits_for_journal;
}

/// Reads the next thing in a segment. Each method returns how many bytes may cross; zero stops.
class ClientReader {
 public:
  ClientReader(Context& context, Connection& connection, const Packet& packet)
      : cx(context), c(connection), packet_(packet) {}

  size_t read(std::string_view rest, Lookahead* ahead) {
    if (c.phase == Phase::http) {
      return c.request_body.done() ? read_head(rest, ahead) : read_chunk_framing(rest);
    }
    return read_preamble(rest);
  }

 private:
  Unfinished* unfinished() {
    Work* work = cx.extras.work_of(c);
    return work != nullptr && work->request ? &*work->request : nullptr;
  }

  void begin(const Unfinished& request) {
    Work& work = cx.work(c, packet_, Side::outside);
    work.request_deadline = cx.now.mono + unfinished_limit;
    // A proxy speaks for many clients, so each of its connections counts as one.
    const base::Address client = packet_.source().network();
    const bool is_proxy = cx.decider.is_trusted_proxy(packet_.source());
    cx.extras.begin_request(work, request,
                            is_proxy ? c.id : cx.hasher.words(client.high, client.low));
    if (const Work* oldest = cx.extras.over_client_cap(work)) {
      give_up_request(cx, cx.table[oldest->connection], Event::head_over_client_cap);
    }
  }

  void finish() {
    if (Work* work = cx.extras.work_of(c)) cx.extras.end_request(*work);
  }

  /// The unfinished bytes, followed by `piece`.
  std::string_view gather(const Unfinished& request, std::string_view piece) {
    const uint32_t kept = c.client_read - request.start;
    cx.journals.copy(c.journal, request.start, kept, cx.scratch.data());
    return {cx.scratch.data(), kept + piece.copy(cx.scratch.data() + kept, piece.size())};
  }

  size_t read_head(std::string_view rest, Lookahead* ahead) {
    if (c.anchor != flow::none || c.awaited == Connection::max_awaited) [[unlikely]] {
      if (wait_for_responses(cx, c, packet_)) return 0;
      if (Unfinished* request = unfinished()) return continue_head(*request, rest);
    }
    if (c.picked_up && !http::may_start_request(rest)) return reject(rest, Event::bad_request);
    if (ahead != nullptr) [[likely]] {
      const bool crosses = judge(cx, c, packet_, ahead->request, &ahead->prepared);
      return crosses ? ahead->request.head->size : 0;
    }
    return scan_head(rest, rest, 0);
  }

  /// `bytes` begin a head. The first `kept` of them crossed in earlier segments.
  [[gnu::noinline]] size_t scan_head(std::string_view bytes, std::string_view rest, uint32_t kept) {
    http::RequestHead head;
    switch (http::scan_request(bytes, head)) {
      case http::Scan::complete: break;
      case http::Scan::incomplete:
        return kept == 0 ? begin_head(rest) : reject(rest, Event::bad_request);
      case http::Scan::malformed: return reject(rest, Event::bad_request);
      case http::Scan::http2: return go_opaque(rest, Uninspected::h2c);
    }
    if (head.size > cx.config->inspect.max_head) return reject(rest, Event::head_too_large);
    if (head.size <= kept) return reject(rest, Event::bad_request);
    policy::Request request = request_from(policy::Request::Kind::http);
    request.head = &head;
    if (!judge(cx, c, packet_, request, nullptr)) return 0;
    finish();
    return head.size - kept;
  }

  size_t begin_head(std::string_view rest) {
    // Old clients send an empty line after a body, and may then stay idle (RFC 9112 §2.2).
    if (rest.find_first_not_of("\r\n") == rest.npos) return rest.size();
    if (rest.size() >= cx.config->inspect.max_head) return reject(rest, Event::head_too_large);
    Unfinished request{.start = c.client_read, .end = http::HeadEnd::of_request()};
    if (request.end.feed(rest)) return reject(rest, Event::bad_request);
    begin(request);
    return rest.size();
  }

  [[gnu::noinline]] size_t continue_head(Unfinished& request, std::string_view rest) {
    http::HeadEnd end = request.end;  // The last piece may be held, and then comes again.
    const std::optional<size_t> last = end.feed(rest);
    const uint32_t kept = c.client_read - request.start;
    if (kept + last.value_or(rest.size() + 1) > cx.config->inspect.max_head) {
      return reject(rest, Event::head_too_large);
    }
    if (last) return scan_head(gather(request, rest.substr(0, *last)), rest, kept);
    request.end = end;
    return rest.size();
  }

  size_t read_chunk_framing(std::string_view rest) {
    if (const uint64_t data = c.request_body.data_left()) {
      const size_t size = std::min<uint64_t>(data, rest.size());
      c.request_body.skip_data(size);
      return size;
    }
    if (const auto size = c.request_body.read_framing(rest)) return *size;
    return reject_body(rest);
  }

  [[gnu::cold]] size_t reject_body(std::string_view rest) {
    Work* work = cx.extras.work_of(c);
    const bool response_begun = !c.response_body.done() || (work != nullptr && work->response);
    const bool answered = c.follows_responses() && c.awaited <= (response_begun ? 1 : 0);
    c.request_body = {};
    // The server will not answer a request that it never gets the end of.
    if (c.awaited > 0) --c.awaited;
    if (work != nullptr) work->ledger.withdraw(c.awaited);
    const size_t crossing = reject(rest, Event::bad_request);
    if (answered) c.refusal_resets = true;  // A 400 would be a second response to one request.
    return crossing;
  }

  [[gnu::noinline]] size_t read_preamble(std::string_view rest) {
    Unfinished* request = unfinished();
    const uint32_t kept = request == nullptr ? 0 : c.client_read - request->start;
    if (request != nullptr && kept + rest.size() < request->needed) return rest.size();
    const std::string_view bytes = request == nullptr ? rest : gather(*request, rest);
    return c.phase == Phase::hello ? read_hello(bytes, rest) : read_proxy_header(bytes, rest);
  }

  size_t need_more(std::string_view rest, uint32_t needed) {
    if (needed > max_preamble_bytes) return reject(rest, Event::head_too_large);
    if (Unfinished* request = unfinished()) {
      request->needed = needed;
    } else {
      begin({.start = c.client_read, .needed = needed});
    }
    return rest.size();
  }

  size_t read_hello(std::string_view bytes, std::string_view rest) {
    tls::ClientHello hello;
    const tls::Scan scan = tls::scan_client_hello(bytes, hello);
    if (scan == tls::Scan::incomplete) return need_more(rest, hello.size);
    if (scan == tls::Scan::not_tls) {
      count_unread(cx, c, Uninspected::not_tls);
    } else {
      policy::Request request = request_from(policy::Request::Kind::handshake);
      request.hello = &hello;
      policy::Decision decision;
      if (!ask(cx, c, packet_, request, nullptr, decision)) return 0;
      if (decision.verdict == policy::Verdict::refuse) {
        const bool drops = decision.action == config::Action::drop;
        begin_refusal(cx, c, drops ? config::Action::drop : config::Action::reset, {});
        return 0;
      }
    }
    stop_reading(cx, c);
    return rest.size();
  }

  size_t read_proxy_header(std::string_view bytes, std::string_view rest) {
    http::ProxyHeader header;
    const http::Scan scan = http::scan_proxy_header(bytes, header);
    if (scan == http::Scan::incomplete) return need_more(rest, header.size);
    const size_t kept = bytes.size() - rest.size();
    const bool is_header = scan == http::Scan::complete && header.size > kept;
    if (!is_header && kept > 0) return reject(rest, Event::bad_request);
    finish();
    c.phase = phase_for(cx.decider.port_use(packet_.destination_port));
    if (c.phase == Phase::opaque) return rest.size();
    // Without a header it is for the server to object. Whatever it would serve is still counted.
    if (!is_header) return read(rest, nullptr);
    if (header.client && cx.decider.is_trusted_proxy(packet_.source())) {
      cx.extras.anchor(c, packet_, Side::outside).proxied = header.client;
    }
    return header.size - kept;
  }

  policy::Request request_from(policy::Request::Kind kind) {
    policy::Request request{
        .peer = packet_.source(), .port = packet_.destination_port, .kind = kind};
    if (c.anchor != flow::none && cx.extras.anchor_of(c).proxied) {
      request.proxied = &*cx.extras.anchor_of(c).proxied;
    }
    return request;
  }

  size_t go_opaque(std::string_view rest, Uninspected why) {
    count_unread(cx, c, why);
    if (cx.config->inspect.opaque == config::Inspect::Opaque::reset && !cx.watching) {
      begin_refusal(cx, c, config::Action::reset, {});
      return 0;
    }
    stop_reading(cx, c);
    return rest.size();
  }

  [[gnu::cold]] size_t reject(std::string_view rest, Event why) {
    const bool is_guess = c.picked_up && !c.shifted;
    if (is_guess) {
      count_unread(cx, c, Uninspected::midstream);
    } else {
      cx.count(why);
    }
    if (is_guess || cx.watching) {
      lose_place(cx, c, c.client_read);
      return rest.size();
    }
    using Kind = policy::Reply::Kind;
    const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(cx.now.since_epoch());
    const policy::Reply reply{
        .date = static_cast<uint32_t>(seconds.count()),
        .kind = why == Event::bad_request ? Kind::bad_request : Kind::head_too_large};
    const bool speaks_http = cx.decider.port_use(packet_.destination_port).http;
    begin_refusal(cx, c, speaks_http ? config::Action::reply : config::Action::reset, reply);
    return 0;
  }

  Context& cx;
  Connection& c;
  const Packet& packet_;
};

}  // namespace

void read_client_bytes(Context& cx, Connection& c, const Packet& packet, Lookahead* ahead) {
  ClientReader reader(cx, c, packet);
  while (c.client_read != packet.data_end()) {
    const uint32_t offset = c.client_read - packet.seq;
    const std::string_view rest(packet.text().data() + offset, packet.payload_size - offset);
    if (c.phase >= Phase::searching) {
      c.client_read = packet.data_end();
      return;
    }
    if (const uint64_t data = c.request_body.data_left();
        data > 0 && (data > small_chunk_bytes || !c.request_body.is_chunked())) {
      skip_request_body(cx, c, std::min<uint64_t>(data, rest.size()));
      continue;
    }
    if (!make_journal_room(cx, c) || !cx.journals.has_room(rest.size())) return;
    const size_t size = reader.read(rest, offset == 0 ? ahead : nullptr);
    if (size == 0) return;
    cx.journals.append(c.journal, cx.table.index_of(c), c.client_read, rest.substr(0, size));
    c.client_read += size;
  }
}

void skip_request_body(Context& cx, Connection& c, uint32_t size) {
  c.request_body.skip_data(size);
  if (c.swallowing) {
    flow::add_cut(cx.extras.work(c, cx.table.index_of(c)).cuts, c.client_read, size);
    c.swallowing = !c.request_body.done();
  }
  c.client_read += size;
}

}  // namespace headgate::engine
