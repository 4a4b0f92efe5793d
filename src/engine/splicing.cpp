#include "splicing.hpp"

#include <cstring>

#include "headgate/net/edit.hpp"
#include "headgate/net/steer.hpp"
#include "lifecycle.hpp"

namespace headgate::engine {
namespace {

// The retransmission of inserted replies starts at Linux's least time-out and doubles.
constexpr auto first_resend = std::chrono::milliseconds(200);
constexpr uint8_t max_doublings = 5;
constexpr uint8_t max_resends = 15;

template <class Left, class Right>
void translate_sack(const Packet& packet, Left left_edge, Right right_edge) {
  const uint32_t options = packet.payload_at - packet.transport_at - net::tcp_bytes;
  if (options == 0 ||
      (options == net::timestamps_bytes &&
       base::load_be32(packet.transport() + net::tcp_bytes) == net::timestamps_lead)) {
    return;
  }
  const std::span<uint8_t> blocks = net::find_option(packet, net::Option::sack);
  size_t kept = 0;
  for (size_t at = 0; at + 8 <= blocks.size(); at += 8) {
    const uint32_t left = left_edge(base::load_be32(&blocks[at]));
    const uint32_t right = right_edge(base::load_be32(&blocks[at + 4]));
    if (!before(left, right)) continue;  // It covered only inserted bytes.
    net::patch(packet, &blocks[kept], left);
    net::patch(packet, &blocks[kept + 4], right);
    kept += 8;
  }
  if (kept == blocks.size() || blocks.size() % 8 != 0) return;
  net::blank(packet, blocks.data() + kept, blocks.size() - kept);
  // The four bytes from the option's kind on, with its new length, or as NOPs if no block is left.
  uint8_t* const option = blocks.data() - 2;
  const uint32_t lead =
      kept == 0 ? 0x0101 : static_cast<uint32_t>(net::Option::sack) << 8 | (kept + 2);
  net::patch(packet, option, lead << 16 | base::load_be16(blocks.data()));
}

/// Takes the cut bytes out of a client's segment. True if there were any.
bool remove_cuts(Packet& packet, std::span<const flow::Edit> cuts) {
  uint32_t size = packet.payload_size;
  for (auto cut = cuts.rbegin(); cut != cuts.rend(); ++cut) {
    const uint32_t from = flow::later(cut->at, packet.seq);
    const uint32_t to = flow::earlier(cut->at + cut->size, packet.data_end());
    if (!before(from, to)) continue;
    uint8_t* const hole = packet.payload() + (from - packet.seq);
    std::memmove(hole, hole + (to - from), size - (to - packet.seq));
    size -= to - from;
  }
  if (size == packet.payload_size) return false;
  net::resize(packet, size, packet.flags);
  return true;
}

/// A segment in the server's name, with nothing in it yet.
net::Segment from_server(Context& cx, const Connection& c) {
  net::Segment segment{
      .seq = cx.sent_to_client(c),
      .ack = c.client_acked,
      .flags = tcp::ack,
      .window = static_cast<uint16_t>(0xffff >> std::min<int>(c.server_scale, 10))};
  if (const auto stamp = cx.extras.anchor_of(c).client_timestamp) {
    segment.timestamps = {c.server_timestamp, *stamp};
  }
  return segment;
}

/// Sends the inserted replies from `from` on. True if there were any.
bool send_replies(Context& cx, Connection& c, Work& work, uint32_t from) {
  const flow::Splice splice = cx.splice(c);
  bool sent = false;
  for (const flow::Edit& reply : splice.insertions()) {
    const uint32_t end = splice.start_of(reply) + reply.size;
    if (!reply.stands_alone || !after(end, from)) continue;
    net::Segment segment = from_server(cx, c);
    segment.flags |= tcp::psh;
    const uint32_t limit = payload_limit(c, segment.timestamps ? net::timestamps_bytes : 0);
    for (segment.seq = flow::later(from, end - reply.size); before(segment.seq, end);
         segment.seq += limit) {
      const uint32_t size = std::min(limit, end - segment.seq);
      cx.journals.copy(work.inserted_bytes, segment.seq, size, cx.scratch.data());
      segment.payload = {cx.scratch.data(), size};
      segment.payload_sum = net::sum(base::as_bytes(segment.payload).data(), size);
      cx.forge(cx.extras.anchor_of(c).route, Side::outside, segment);
    }
    work.inserted_sent = flow::later(work.inserted_sent, end);
    sent = true;
  }
  return sent;
}

bool insert(Context& cx, Connection& c, Work& work, std::string_view text, flow::Edit edit) {
  if (!cx.journals.has_room(text.size())) return false;
  c.shifted = true;
  const uint32_t start = cx.splice(c).seq_to_client(edit.at);
  if (work.insertions.empty()) work.inserted_acked = work.inserted_sent = start;
  cx.journals.append(work.inserted_bytes, work.connection, start, text);
  edit.size = text.size();
  work.insertions.push_back(edit);
  return true;
}

/// Whether an insertion goes out with a server's segment. A reply before its first byte does not.
bool rides_on(const flow::Edit& insertion, const Packet& packet) {
  const uint32_t offset = insertion.at - packet.seq;
  return offset < packet.payload_size && (offset > 0 || !insertion.stands_alone);
}

/// Sends a server's segment with the insertions in it, in as many segments as that takes.
void send_grown(Context& cx, Connection& c, Work& work, Packet& packet,
                const flow::Splice& splice) {
  char* const out = cx.scratch.data();
  uint32_t seq = splice.seq_to_client(packet.seq);
  size_t size = 0;
  size_t copied = 0;
  for (const flow::Edit& insertion : splice.insertions()) {
    if (!rides_on(insertion, packet)) continue;
    const size_t offset = insertion.at - packet.seq;
    if (offset == 0) seq = splice.start_of(insertion);
    size += packet.text().copy(out + size, offset - copied, copied);
    copied = offset;
    cx.journals.copy(work.inserted_bytes, splice.start_of(insertion), insertion.size, out + size);
    size += insertion.size;
  }
  size += packet.text().copy(out + size, packet.payload_size - copied, copied);
  work.inserted_sent = flow::later(work.inserted_sent, seq + size);

  // The path is known to carry a segment as large as the server's own.
  const uint32_t options = packet.payload_at - packet.transport_at - net::tcp_bytes;
  const size_t limit = std::max(packet.payload_size, payload_limit(c, options));
  for (std::string_view rest(out, size); !rest.empty(); seq += limit) {
    const std::string_view piece = rest.substr(0, limit);
    rest.remove_prefix(piece.size());
    const auto frame = cx.outbox.blank(packet.payload_at + piece.size());
    if (!frame) return cx.drop(packet, Drop::no_buffer);
    const uint8_t flags = rest.empty() ? packet.flags : packet.flags & ~(tcp::fin | tcp::psh);
    const Packet part = net::with_payload(packet, *frame, piece, flags);
    net::patch_seq(part, seq);
    cx.outbox.send(Side::outside, part.frame);
  }
  cx.outbox.release(packet.frame);
}

/// Once the server has all before a cut, the cut bytes count as acknowledged.
void acknowledge_cuts(Context& cx, Connection& c, Work& work) {
  if (work.cuts.empty()) return;
  for (const flow::Edit& cut : work.cuts.all()) {
    if (flow::within(c.client_acked, cut.at, cut.at + cut.size)) c.client_acked = cut.at + cut.size;
  }
  flow::settle_cuts(work.cuts, cx.extras.anchor_of(c).shift, c.client_acked);
  release_journal(cx, c, c.client_acked);
}

}  // namespace

[[gnu::noinline]] void send_shifted_to_server(Context& cx, Connection& c, Packet& packet) {
  const flow::Splice splice = cx.splice(c);
  const bool was_cut = remove_cuts(packet, splice.cuts());
  net::patch_seq(packet, splice.seq_to_server(packet.seq));
  if (packet.has(tcp::ack)) {
    const uint32_t least = cx.extras.anchor_of(c).least_ack.value_or(packet.ack);
    net::patch_ack(packet, splice.ack_to_server(flow::later(packet.ack, least)));
    translate_sack(
        packet, [&](uint32_t left) { return splice.sack_left_to_server(left); },
        [&](uint32_t right) { return splice.ack_to_server(right); });
  }
  cx.outbox.send(Side::inside, packet.frame);
  if (!was_cut) return;

  Work& work = *cx.extras.work_of(c);
  acknowledge_cuts(cx, c, work);
  insert_due_replies(cx, c, work);
  if (!send_replies(cx, c, work, work.inserted_sent)) {
    cx.forge(cx.extras.anchor_of(c).route, Side::outside, from_server(cx, c));
  }
}

[[gnu::noinline]] void send_shifted_to_client(Context& cx, Connection& c, Packet& packet) {
  Work* work = cx.extras.work_of(c);
  const flow::Splice splice = cx.splice(c);
  if (packet.has(tcp::ack)) {
    net::patch_ack(packet, splice.ack_to_client(packet.ack));
    translate_sack(
        packet, [&](uint32_t left) { return splice.ack_to_client(left); },
        [&](uint32_t right) { return splice.sack_right_to_client(right); });
  }
  const auto insertions = splice.insertions();
  // A reply that is inserted after the server's last byte comes between that and the FIN.
  const uint32_t fin_at = packet.data_end();
  const bool fin_follows = packet.has(tcp::fin) && packet.payload_size > 0 && !insertions.empty() &&
                           insertions.back().at == fin_at;
  if (fin_follows) net::truncate(packet, packet.payload_size);
  if (std::any_of(insertions.begin(), insertions.end(),
                  [&](const flow::Edit& insertion) { return rides_on(insertion, packet); })) {
    send_grown(cx, c, *work, packet, splice);
  } else {
    net::patch_seq(packet, splice.seq_to_client(packet.seq));
    cx.outbox.send(Side::outside, packet.frame);
  }
  if (work == nullptr) return;
  acknowledge_cuts(cx, c, *work);
  send_replies(cx, c, *work, work->inserted_sent);
  if (!fin_follows) return;
  net::Segment fin = from_server(cx, c);
  fin.seq = cx.splice(c).seq_to_client(fin_at);
  fin.flags |= tcp::fin;
  cx.forge(cx.extras.anchor_of(c).route, Side::outside, fin);
}

[[gnu::noinline]] void unshift_quote(Context& cx, const net::Quote& quote, Side from) {
  Connection* c = cx.table.find(net::flow_hash(quote.segment, net::opposite(from), cx.hasher) | 1);
  if (c == nullptr || !c->shifted) return;
  const flow::Splice splice = cx.splice(*c);
  const uint32_t seq = quote.segment.seq;
  quote.set_seq(from == Side::outside ? splice.ack_to_server(seq) : splice.ack_to_client(seq));
  const bool is_recent = cx.sent_to_client(*c) - seq <= 0xffffU << c->client_scale;
  if (from == Side::outside && quote.path_mss != 0 && is_recent) {
    set_mss(*c, std::min(quote.path_mss, payload_limit(*c, 0)));
  }
}

void reset_shifted(Context& cx) {
  cx.may_shift = false;
  for (flow::Index index = 1; index <= cx.table.high_water(); ++index) {
    Connection& c = cx.table[index];
    if (c.id != 0 && c.shifted && c.standing != Standing::closed) abort(cx, c);
  }
}

void note_client_progress(Context& cx, Connection& c, const Packet& packet) {
  Anchor& anchor = cx.extras.anchor_of(c);
  if (const auto stamps = net::timestamps(packet)) {
    anchor.client_timestamp =
        flow::later(anchor.client_timestamp.value_or(stamps->value), stamps->value);
  }
  if (!c.shifted) return;
  const uint32_t sent = cx.sent_to_client(c);
  // Until the last byte is acknowledged, a retransmission could still need shifting.
  if (c.server_fin && (c.client_fin || packet.has(tcp::fin)) && packet.ack == sent)
    mark_closed(cx, c);

  constexpr uint32_t far_behind = 1 << 30;
  if (anchor.least_ack && sent - *anchor.least_ack > far_behind) anchor.least_ack.reset();
  Work* work = cx.extras.work_of(c);
  if (work == nullptr || work->insertions.empty() || after(packet.ack, sent)) return;
  work->resends = std::min(work->resends, max_doublings);  // The client is alive.
  if (!after(packet.ack, work->inserted_acked)) return;
  anchor.least_ack = work->inserted_acked = packet.ack;
  flow::settle_insertions(work->insertions, anchor.shift, packet.ack);
  const flow::Splice splice = cx.splice(c);
  if (splice.insertions().empty()) {
    cx.journals.clear(work->inserted_bytes);
    work->resend_at = base::never;
  } else {
    cx.journals.release_before(work->inserted_bytes, splice.start_of(splice.insertions().front()));
    work->resends = 0;
    if (work->resend_at != base::never) work->resend_at = cx.now.mono + first_resend;
  }
}

void insert_quota(Context& cx, Connection& c, Work& work, const policy::Reply& quota,
                  std::string_view head, uint32_t at) {
  std::array<char, policy::max_reply_bytes> text;
  const size_t size = cx.decider.render_quota(quota, head, text);
  if (size == 0) return;
  // If a segment ended inside the head's last line, the place has already crossed.
  const bool added =
      cx.may_shift && !before(at, c.server_read) && insert(cx, c, work, {text.data(), size}, {at});
  cx.count(added ? Event::quota_headers_added : Event::quota_headers_skipped);
}

void insert_due_replies(Context& cx, Connection& c, Work& work) {
  if (!c.response_body.done() || work.response || c.server_fin) return;
  for (const Errand* due = work.ledger.due(); due != nullptr && due->swallowed;
       due = work.ledger.due()) {
    if (work.resend_at == base::never) {
      work.resends = 0;
      work.resend_at = cx.now.mono + first_resend;
    }
    const std::string_view text = cx.reply_text.render(cx.decider, due->reply);
    // Short of memory, the debt cannot be paid. The timer then resets the connection.
    if (!insert(cx, c, work, text, {.at = c.server_read, .stands_alone = true})) {
      work.resends = max_resends;
      work.resend_at = cx.now.mono;
      return;
    }
    work.ledger.pop();
  }
}

void send_new_replies(Context& cx, Connection& c) {
  if (Work* work = cx.extras.work_of(c)) send_replies(cx, c, *work, work->inserted_sent);
}

void resend_replies(Context& cx, Connection& c, Work& work) {
  if (work.resends >= max_resends) return abort(cx, c);
  work.resend_at = base::never;
  if (c.standing == Standing::closed || !send_replies(cx, c, work, work.inserted_acked)) return;
  cx.count(Event::reply_resent);
  ++work.resends;
  work.resend_at = cx.now.mono + first_resend * (1 << std::min(work.resends, max_doublings));
}

}  // namespace headgate::engine
