#include "clear_feed.hpp"

namespace headgate::redis {
namespace {

constexpr base::Duration clear_poll_interval = std::chrono::milliseconds(250);
constexpr const char* clears_per_poll = "16";  // Forgetting a key walks the host's shared keys.

}  // namespace

base::Instant ClearFeed::step(base::Instant now) {
  const ShardPtr& shard = shards_.of(Layout::feed_group);
  if (reading_ || !shard->breaker.allows_work()) return base::never;
  if (now < read_at_) return read_at_;
  reading_ = true;
  read_at_ = now + clear_poll_interval;
  const std::string stream = context_.layout.cleared();
  Words words = last_id_ ? Words{"XREAD", "COUNT", clears_per_poll, "STREAMS", stream, *last_id_}
                         : Words{"XREVRANGE", stream, "+", "-", "COUNT", "1"};
  context_.client.send({std::move(words), context_.layout.slot(Layout::feed_group)},
                       [this, shard](const ServerReply& reply) { on_reply(*shard, reply); });
  return base::never;
}

void ClearFeed::on_reply(Shard& shard, const ServerReply& reply) {
  reading_ = false;
  if (reply.failed()) {
    ++context_.totals.errors;
    // Counting goes on without this stream, but not without its server.
    if (reply.kind == ServerReply::Kind::lost) {
      shard.breaker.work_failed(reply, std::chrono::steady_clock::now());
    }
  } else if (!last_id_) {
    last_id_ = reply.items.empty() ? "0" : reply[0][0].text;
  } else {
    for (const ServerReply& entry : reply[0][1].items) {  // [id, ["name", NAME, "by", PROCESS]]
      last_id_ = entry[0].text;
      const auto name = name_from_hex(entry[1][1].text);
      if (name && entry[1][3].text != process_id_) context_.fleet.forget(*name);
    }
  }
}

}  // namespace headgate::redis
