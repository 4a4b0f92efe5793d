#include "splicer.hpp"

#include <cstring>

namespace headgate::engine {
namespace {

// An offset is more than any window, which is at most 2^30. Insertions add to it, and it must stay
// under 2^31, where the client's acknowledgments would stop lying ahead of the server's stream.
constexpr uint32_t least_offset = 0x5000'0000;
constexpr uint32_t greatest_offset = 0x7f00'0000;

// The retransmission of inserted replies starts at Linux's least time-out and doubles.
constexpr auto first_resend = std::chrono::milliseconds(200);
constexpr uint8_t max_doublings = 5;
constexpr uint8_t max_resends = 15;

static_assert(Environment::scratch_bytes >=
              0x10000 + flow::Edits::capacity * policy::max_reply_bytes);

bool may_have_sack(const Packet& packet) {
  const uint32_t options = packet.option_bytes();
  return options != 0 &&
         (options != net::timestamps_bytes ||
          base::load_be32(packet.transport() + net::tcp_bytes) != net::timestamps_lead);
}

template <class Left, class Right>
[[gnu::noinline]] void translate_sack(const Packet& packet, Left left_edge, Right right_edge) {
  const std::span<uint8_t> blocks = net::find_option(packet, net::TcpOption::sack);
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
      kept == 0 ? 0x0101 : static_cast<uint32_t>(net::TcpOption::sack) << 8 | (kept + 2);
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

/// Whether an insertion goes out with a server's segment. A reply before its first byte does not.
bool rides_on(const flow::Edit& insertion, const Packet& packet) {
  const uint32_t offset = insertion.at - packet.seq;
  return offset < packet.payload_size && (offset > 0 || !insertion.stands_alone);
}

}  // namespace

Splicer::Splicer(Environment& env, Endpoints& endpoints)
    : env_(env),
      endpoints_(endpoints),
      records_(env.table),
      texts_(std::max(2 * env.capacity, 16384U)),
      changes_(!env.watching) {}

void Splicer::offer_offset(Connection& c, const Packet& syn_ack) {
  if (!offers_) return;
  // It varies, so that a repeated handshake cannot give a lost connection its old offset back.
  c.offset = least_offset + (env_.now_ms << 4 & 0xff'ffff);
  endpoints_.remember(c, syn_ack, Side::inside);
  endpoints_.note_server_window(c, syn_ack.window() >> c.server_scale);
}

bool Splicer::may_change(const Connection& c) const {
  // A connection's first insertion may use all of the store, and its later ones only half.
  const bool has_room = texts_.blocks_used() < texts_.blocks_available() || !c.has(flow::edits);
  return changes_ && c.offset != 0 && c.offset < greatest_offset && has_room;
}

void Splicer::skip(Connection& c, uint32_t size) {
  if (is_cutting(c)) {
    flow::add_cut(records_[c].cuts, c.client_read, size);
    records_[c].left_to_cut -= size;
  }
  c.client_read += size;
}

/// A segment in the server's name, with nothing in it yet. A wider window than the server's own
/// would let the client run ahead, to where the server ignores even its acknowledgments.
net::Segment Splicer::from_server(const Connection& c) const {
  net::Segment segment{.seq = sent_to_client(c),
                       .ack = c.client_acked,
                       .flags = tcp::ack,
                       .window = endpoints_.server_window(c)};
  if (const auto stamp = endpoints_.client_timestamp(c)) {
    segment.timestamps = {c.server_timestamp, *stamp};
  }
  return segment;
}

/// Sends the inserted replies from `from` on. True if there were any.
[[gnu::noinline]] bool Splicer::send_replies(const Connection& c, uint32_t from) {
  Record& record = records_[c];
  const flow::Splice edits = splice(c);
  bool sent = false;
  for (const flow::Edit& reply : edits.insertions()) {
    const uint32_t end = edits.start_of(reply) + reply.size;
    if (!reply.stands_alone || !after(end, from)) continue;
    net::Segment segment = from_server(c);
    segment.flags |= tcp::psh;
    const uint32_t limit = payload_limit(c, segment.timestamps ? net::timestamps_bytes : 0);
    for (segment.seq = flow::later(from, end - reply.size); before(segment.seq, end);
         segment.seq += limit) {
      const uint32_t size = std::min(limit, end - segment.seq);
      texts_.copy(record.text, segment.seq, size, env_.scratch.data());
      segment.payload = {env_.scratch.data(), size};
      segment.payload_sum = net::sum(base::as_bytes(segment.payload).data(), size);
      endpoints_.send(c, Side::outside, segment);
    }
    record.sent = flow::later(record.sent, end);
    sent = true;
  }
  return sent;
}

void Splicer::send_new_replies(Connection& c) {
  const Record* record = records_.find(c);
  if (record != nullptr && record->resend_at != base::never) send_replies(c, record->sent);
}

bool Splicer::insert(Connection& c, std::string_view text, flow::Edit edit) {
  if (!texts_.has_room(text.size())) return false;
  const uint32_t start = splice(c).seq_to_client(edit.at);
  Record& record = records_.attach(c);
  if (record.insertions.empty()) record.acked = record.sent = start;
  texts_.append(record.text, env_.table.index_of(c), start, text);
  edit.size = text.size();
  record.insertions.push_back(edit);
  return true;
}

bool Splicer::insert_fields(Connection& c, std::string_view text, uint32_t before_byte) {
  return may_change(c) && insert(c, text, {.at = before_byte});
}

bool Splicer::insert_reply(Connection& c, std::string_view text) {
  if (!insert(c, text, {.at = c.server_read, .stands_alone = true})) return false;
  if (Record& record = records_[c]; record.resend_at == base::never) {
    record.resends = 0;
    env_.wake_by(c, record.resend_at = env_.now.mono + first_resend);
  }
  return true;
}

/// Sends a server's segment with the insertions in it, in as many segments as that takes.
Disposed Splicer::send_grown(const Connection& c, OwnedPacket&& packet,
                             const flow::Splice& splice) {
  Record& record = records_[c];
  uint32_t seq = splice.seq_to_client(packet.seq);
  uint32_t size = packet.payload_size;
  for (const flow::Edit& insertion : splice.insertions()) {
    if (!rides_on(insertion, packet)) continue;
    if (insertion.at == packet.seq) seq = splice.start_of(insertion);
    size += insertion.size;
  }
  record.sent = flow::later(record.sent, seq + size);

  // The path is known to carry a segment as large as the server's own.
  const uint32_t limit = std::max(packet.payload_size, payload_limit(c, packet.option_bytes()));
  const bool fits = size <= limit && packet.payload_at + size <= packet.frame.capacity;
  char* const out = fits ? reinterpret_cast<char*>(packet.payload()) : env_.scratch.data();
  if (!fits) packet.text().copy(out, packet.payload_size);
  uint32_t moved = packet.payload_size;  // From the last insertion back, so that bytes move once.
  uint32_t added = size - moved;
  for (auto edit = splice.insertions().rbegin(); added > 0; ++edit) {
    if (!rides_on(*edit, packet)) continue;
    const uint32_t at = edit->at - packet.seq;
    std::memmove(out + at + added, out + at, moved - at);
    added -= edit->size;
    texts_.copy(record.text, seq + at + added, edit->size, out + at + added);
    moved = at;
  }
  if (fits) {
    base::store_be32(packet.transport() + 4, seq);
    net::resize(packet, size, packet.flags);
    return env_.outbox.send(Side::outside, std::move(packet));
  }

  for (std::string_view rest(out, size); !rest.empty(); seq += limit) {
    const std::string_view piece = rest.substr(0, limit);
    rest.remove_prefix(piece.size());
    const auto frame = env_.outbox.blank(packet.payload_at + piece.size());
    if (!frame) break;
    const uint8_t flags = rest.empty() ? packet.flags : packet.flags & ~(tcp::fin | tcp::psh);
    const Packet part = net::with_payload(packet, *frame, piece, flags);
    net::patch_seq(part, seq);
    env_.outbox.send_made(Side::outside, part.frame);
  }
  return env_.outbox.release(std::move(packet));
}

/// Once the server has all before a cut, the cut bytes count as acknowledged.
void Splicer::acknowledge_cuts(Connection& c) {
  Record& record = records_[c];
  for (const flow::Edit& cut : record.cuts.all()) {
    if (flow::within(c.client_acked, cut.at, cut.at + cut.size)) c.client_acked = cut.at + cut.size;
  }
  flow::settle_cuts(record.cuts, record.cut, c.client_acked);
}

[[gnu::noinline, gnu::flatten]] Disposed Splicer::translate_to_server(Connection& c,
                                                                      OwnedPacket&& packet) {
  const flow::Splice edits = splice(c);
  const bool was_cut = remove_cuts(packet, edits.cuts());
  if (c.has(flow::edits)) net::patch_seq(packet, edits.seq_to_server(packet.seq));
  if (packet.has(tcp::ack)) net::patch_ack(packet, edits.ack_to_server(packet.ack));
  if (may_have_sack(packet)) {
    translate_sack(
        packet, [&](uint32_t left) { return edits.sack_left_to_server(left); },
        [&](uint32_t right) { return edits.ack_to_server(right); });
  }
  const Disposed sent = env_.outbox.send(Side::inside, std::move(packet));
  if (was_cut) {
    acknowledge_cuts(c);
    if (!send_replies(c, records_[c].sent)) endpoints_.send(c, Side::outside, from_server(c));
  }
  return sent;
}

[[gnu::noinline, gnu::flatten]] Disposed Splicer::translate_to_client(Connection& c,
                                                                      OwnedPacket&& packet) {
  endpoints_.note_server_window(c, packet.window());
  if (!c.has(flow::edits)) {
    net::patch_seq(packet, packet.seq + c.offset);
    return env_.outbox.send(Side::outside, std::move(packet));
  }
  const flow::Splice edits = splice(c);
  const bool has_cuts = records_[c].cut != 0 || !edits.cuts().empty();
  if (has_cuts && packet.has(tcp::ack)) net::patch_ack(packet, edits.ack_to_client(packet.ack));
  if (has_cuts && may_have_sack(packet)) {
    translate_sack(
        packet, [&](uint32_t left) { return edits.ack_to_client(left); },
        [&](uint32_t right) { return edits.sack_right_to_client(right); });
  }
  const auto insertions = edits.insertions();
  // A reply that is inserted after the server's last byte comes between that and the FIN.
  const uint32_t fin_at = packet.data_end();
  const bool fin_follows = packet.has(tcp::fin) && packet.payload_size > 0 && !insertions.empty() &&
                           insertions.back().at == fin_at;
  if (fin_follows) net::truncate(packet, packet.payload_size);
  const bool grows = std::ranges::any_of(
      insertions, [&](const flow::Edit& insertion) { return rides_on(insertion, packet); });
  if (!grows) net::patch_seq(packet, edits.seq_to_client(packet.seq));
  const Disposed sent = grows ? send_grown(c, std::move(packet), edits)
                              : env_.outbox.send(Side::outside, std::move(packet));
  if (has_cuts) acknowledge_cuts(c);
  send_new_replies(c);
  if (fin_follows) {
    net::Segment fin = from_server(c);
    fin.seq = splice(c).seq_to_client(fin_at);
    fin.flags |= tcp::fin;
    endpoints_.send(c, Side::outside, fin);
  }
  return sent;
}

void Splicer::translate_quote(Connection& c, const net::Quote& quote, Side from) {
  const uint32_t seq = quote.segment.seq;
  quote.set_seq(from == Side::outside ? splice(c).ack_to_server(seq)
                                      : splice(c).ack_to_client(seq));
  const bool is_recent = sent_to_client(c) - seq <= 0xffffU << c.client_scale;
  if (from == Side::outside && quote.path_mss != 0 && is_recent) {
    set_mss(c, std::min(quote.path_mss, payload_limit(c, 0)));
  }
}

void Splicer::on_client_ack(Connection& c, uint32_t ack) {
  Record& record = records_[c];
  if (record.insertions.empty() || after(ack, sent_to_client(c))) return;
  record.resends = std::min(record.resends, max_doublings);  // The client is alive.
  if (!after(ack, record.acked)) return;
  record.acked = ack;
  flow::settle_insertions(record.insertions, c.offset, ack);
  if (record.insertions.empty()) {
    texts_.clear(record.text);
    record.resend_at = base::never;
    if (record.cut == 0 && record.cuts.empty() && record.left_to_cut == 0) records_.detach(c);
    return;
  }
  texts_.release_before(record.text, record.insertions.all().front().at + c.offset);
  record.resends = 0;
  if (record.resend_at != base::never) {
    env_.wake_by(c, record.resend_at = env_.now.mono + first_resend);
  }
}

void Splicer::on_wake(Connection& c) {
  Record* record = records_.find(c);
  if (record == nullptr || !env_.is_due(c, record->resend_at)) return;
  record->resend_at = base::never;
  if (record->resends >= max_resends) return c.refuse(RefusalState::aborting);
  if (c.retention() == Retention::closed || !send_replies(c, record->acked)) return;
  env_.count(Event::reply_resent);
  const int doublings = std::min(++record->resends, max_doublings);
  env_.wake_by(c, record->resend_at = env_.now.mono + first_resend * (1 << doublings));
}

void Splicer::clear(Connection& c) {
  c.offset = 0;
  if (!c.has(flow::edits)) return;
  texts_.clear(records_[c].text);
  records_.detach(c);
}

void Splicer::save(const Connection& c, SnapshotWriter& out) const {
  out.put(records_[c]);
  texts_.save(records_[c].text, out);
}

bool Splicer::load(Connection& c, SnapshotReader& in) {
  auto saved = in.take<Record>();
  SnapshotReader::require(std::max(saved.insertions.size(), saved.cuts.size()) <=
                          flow::Edits::capacity);
  for (const flow::Edit& insertion : saved.insertions.all()) {
    SnapshotReader::require(insertion.size <= policy::max_reply_bytes);
  }
  saved.text = flow::no_index;
  if (saved.resend_at != base::never) env_.wake_by(c, saved.resend_at = env_.now.mono);
  return texts_.load((records_.attach(c) = saved).text, env_.table.index_of(c), in);
}

}  // namespace headgate::engine
