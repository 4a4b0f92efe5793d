#include "client_bytes.hpp"

namespace headgate::engine {
namespace {

constexpr auto unfinished_limit = std::chrono::seconds(60);
/// Honest heads are finished within a round trip.
constexpr uint32_t heads_per_client = 256;
/// For one connection, since a repeated segment is held against them all.
constexpr uint32_t max_blocks = 2048;
static_assert(max_blocks * flow::RetransmitStore::block_bytes > config::Inspect::max_head_limit &&
              Environment::scratch_bytes >= config::Inspect::max_head_limit);

}  // namespace

ClientBytes::ClientBytes(Environment& env, Endpoints& endpoints)
    : env_(env),
      endpoints_(endpoints),
      store_(std::max(env.capacity / 4, 16384U)),
      heads_(env.table),
      max_heads_(std::clamp<uint32_t>(env.capacity / 16, 2 * heads_per_client, 16384)),
      oldest_links_(env.table.capacity() + size_t{1}, base::Paging::on_use),
      client_links_(env.table.capacity() + size_t{1}, base::Paging::on_use) {}

bool ClientBytes::make_room(Connection& c, size_t size) {
  using flow::Copies;
  if (store_.blocks_in(c.copied) < max_blocks) {
    if (c.copies() == Copies::awaiting_room) c.set_copies(Copies::kept);
  } else if (c.copies() == Copies::kept && c.server_seen() && !env_.watching) {
    c.set_copies(Copies::awaiting_room);
    return false;
  } else {
    // The client has had time to send it again, so the acknowledgments take another way.
    release(c, c.client_read);
    if (c.server_seen()) c.set_copies(Copies::lost);
  }
  return has_room(size);
}

ClientBytes::Record& ClientBytes::add(Connection& c, const Unfinished& head) {
  Record& record = heads_.attach(c) = {head, env_.now.mono + unfinished_limit};
  oldest_.push_back(oldest_links_.data(), env_.table.index_of(c));
  env_.wake_by(c, record.deadline);
  return record;
}

Connection* ClientBytes::begin(Connection& c, const Packet& packet, const Unfinished& head) {
  endpoints_.remember(c, packet, Side::outside);
  const uint16_t client = env_.client_slot(c, packet.source());
  add(c, head).client = client;
  by_client_[client].push_back(client_links_.data(), env_.table.index_of(c));
  return by_client_[client].size > heads_per_client ? &env_.table[by_client_[client].front]
                                                    : nullptr;
}

void ClientBytes::stop_counting(const Connection& c) {
  Record* record = heads_.find(c);
  if (record == nullptr || !record->client) return;
  by_client_[*record->client].remove(client_links_.data(), env_.table.index_of(c));
  record->client.reset();
}

void ClientBytes::finish(Connection& c) {
  if (!c.has(flow::unfinished_head)) return;
  stop_counting(c);
  oldest_.remove(oldest_links_.data(), env_.table.index_of(c));
  heads_.detach(c);
}

std::string_view ClientBytes::gather(const Connection& c, std::string_view piece) {
  char* const out = env_.scratch.data();
  const uint32_t kept = c.has(flow::unfinished_head) ? c.client_read - heads_[c].head.start : 0;
  store_.copy(c.copied, c.client_read - kept, kept, out);
  return {out, kept + piece.copy(out + kept, piece.size())};
}

[[gnu::noinline]] Connection* ClientBytes::find_victim() {
  if (oldest_.size > max_heads_) return &env_.table[oldest_.front];
  while (store_.blocks_available() < spare_blocks) {
    // Blocks are drawn in turn, so those who have many come up often. The largest of them pays.
    Connection* largest = &env_.table[store_.next_owner()];
    for (int samples = 1; samples < 8; ++samples) {
      Connection& owner = env_.table[store_.next_owner()];
      if (store_.blocks_in(owner.copied) > store_.blocks_in(largest->copied)) largest = &owner;
    }
    if (largest->has(flow::unfinished_head)) return largest;
    release_all(*largest);
    if (largest->server_seen()) largest->set_copies(flow::Copies::lost);
  }
  return nullptr;
}

void ClientBytes::save(const Connection& c, SnapshotWriter& out) const {
  if (c.has(flow::unfinished_head)) out.put(heads_[c].head);
  store_.save(c.copied, out);
}

bool ClientBytes::load(Connection& c, bool has_head, SnapshotReader& in) {
  if (has_head) {
    const uint32_t kept = c.client_read - add(c, in.take<Unfinished>()).head.start;
    SnapshotReader::require(kept <= config::Inspect::max_head_limit);
  }
  return store_.load(c.copied, env_.table.index_of(c), in);
}

}  // namespace headgate::engine
