#include "tracker.hpp"

// A snapshot is a header, the ports in use, and each connection with its records.
namespace headgate::engine {
namespace {

constexpr uint32_t snapshot_version = 2;
constexpr uint8_t saved_records =
    flow::endpoints | flow::unfinished_head | flow::pick_up | flow::pending_responses | flow::edits;

struct Header {
  uint32_t version = snapshot_version;
  uint32_t reply_bytes = sizeof(policy::Reply);
  uint64_t secret_check;  ///< Connections are known by keyed hashes.
};

uint64_t secret_check(const base::Hasher& hasher) { return hasher.text("saved connections"); }

bool has_reply(const Connection& c) {
  return c.refusal() == RefusalState::will_reply || c.refusal() == RefusalState::replied;
}

}  // namespace

std::vector<uint8_t> Tracker::save() {
  SnapshotWriter out;
  out.bytes().reserve(env_.table.size() * (sizeof(Connection) + 128) + (1 << 10));
  out.put(Header{.secret_check = secret_check(env_.hasher)});
  for (uint32_t port = 1; port < opening_.ports().size(); ++port) {
    if (opening_.has_used(port)) out.put(static_cast<uint16_t>(port));
  }
  out.put(uint16_t{0});
  for_each_connection([&](Connection& c) {
    if (c.source() == SourceProof::unchecked && c.offset == 0) return;
    Connection entry = c;
    entry.attached &= saved_records;
    out.put(entry);
    if (c.has(flow::endpoints)) endpoints_.save(c, out);
    if (c.has(flow::pick_up)) pick_up_.save(c, out);
    if (has_reply(c)) refusals_.save(c, out);
    bytes_.save(c, out);
    if (c.has(flow::pending_responses)) responses_.save(c, out);
    if (c.has(flow::edits)) splicer_.save(c, out);
  });
  return std::move(out.bytes());
}

/// False if there is no room for it.
bool Tracker::restore_one(SnapshotReader& in, uint32_t version) {
  const auto saved = in.take<Connection>();
  SnapshotReader::require(
      saved.id != 0 && env_.table.find(saved.id) == nullptr && saved.has_only(saved_records) &&
      static_cast<size_t>(saved.retention()) < flow::retentions &&
      saved.mss_eighths >= 8 * saved.server_seen() &&
      saved.mss_eighths * 8U <= net::max_forged_mss &&
      (saved.has(flow::endpoints) || saved.has_only(flow::pick_up | flow::pending_responses)));
  Connection& c = env_.table.insert(saved);
  c.restored = true;
  if (saved.has(flow::endpoints)) endpoints_.load(c, in);
  if (saved.has(flow::pick_up)) pick_up_.load(c, in, version);
  if (has_reply(c)) refusals_.load(c, in);
  const bool fits = bytes_.load(c, saved.has(flow::unfinished_head), in) &&
                    (!saved.has(flow::pending_responses) || responses_.load(c, in)) &&
                    (!saved.has(flow::edits) || splicer_.load(c, in));
  if (!fits) {
    lifecycle_.forget(c);
    return false;
  }
  // Its clock may have been another boot's.
  if (before(env_.now_ms, c.seen_at_ms)) c.seen_at_ms = env_.now_ms;
  SnapshotReader::require(c.is_ordinary() && c.attached == 0 ? c.offset == 0
                                                             : broken_invariant(c).empty());
  return true;
}

size_t Tracker::restore(std::span<const uint8_t> saved) {
  SnapshotReader in(saved);
  const auto header = in.take<Header>();
  if (header.version == 0 || header.version > snapshot_version ||
      header.reply_bytes != sizeof(policy::Reply)) {
    throw base::BadInput("the connections were saved by another version");
  }
  if (header.secret_check != secret_check(env_.hasher)) {
    throw base::BadInput("the connections were saved under another hash secret");
  }
  try {
    while (const auto port = in.take<uint16_t>()) opening_.ports()[port] = true;
    while (!in.done() && env_.table.size() < env_.capacity && restore_one(in, header.version)) {
    }
  } catch (const base::BadInput&) {
    for_each_connection([&](Connection& c) { lifecycle_.forget(c); });
    throw;
  }
  return env_.table.size();
}

}  // namespace headgate::engine
