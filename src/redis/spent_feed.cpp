#include "spent_feed.hpp"

#include <algorithm>
#include <string_view>
#include <type_traits>

#include "headgate/base/bytes.hpp"
#include "scripts.hpp"

namespace headgate::redis {
namespace {

using namespace std::chrono_literals;

// Each of H hosts reads what each writes, so a host earns a notice every H² × 100 µs, and Redis
// delivers at most 10,000 a second to a fleet of any size.
constexpr base::Duration time_per_delivery = 100us;
constexpr base::Duration least_time_per_notice = 1ms;
constexpr size_t notice_burst = 32;  // Also the most that are queued, and that an entry holds.
constexpr base::Duration write_gap = 5ms;

constexpr const char* entries_per_read = "32";
constexpr const char* stream_ttl_s = "3600";

static_assert(sizeof(limit::Notice) == 72 && std::is_trivially_copyable_v<limit::Notice>);

std::string_view bytes_of(const limit::Notice& notice) {
  return {reinterpret_cast<const char*>(&notice), sizeof notice};
}

Command entry(const Layout& layout, std::string_view notices, const std::string& by) {
  return Command::run(announce_script(), {layout.spent()},
                      {"keys", std::string(notices), by, stream_ttl_s});
}

}  // namespace

Command SpentFeed::withdrawal(const Layout& layout, const limit::Name& name) {
  return entry(layout, bytes_of({.name = name}), "");
}

void SpentFeed::announce(const limit::Notice& notice, base::Instant now) {
  const int64_t hosts = std::min<int64_t>(context_.totals.hosts, 1 << 16);
  const base::Duration price = std::max(hosts * hosts * time_per_delivery, least_time_per_notice);
  const base::Duration credit = static_cast<int64_t>(notice_burst) * price;
  // The upper bound forgives what was bought at the price of a larger fleet.
  budget_full_at_ = std::clamp(budget_full_at_, now, now + credit);
  if (budget_full_at_ + price > now + credit || queue_.size() == notice_burst) {
    ++context_.totals.notices_dropped;
    return;
  }
  budget_full_at_ += price;
  queue_.push_back(notice);
}

base::Instant SpentFeed::step(base::Instant now) {
  const ShardPtr& shard = shards_.of(Layout::feed_group);
  if (!shard->breaker.allows_work()) {
    read_at_ = {};  // The breaker does the backing off.
    context_.totals.notices_dropped += queue_.size();
    queue_.clear();
    return base::never;
  }
  return std::min(write(now), read(shard, now));
}

base::Instant SpentFeed::write(base::Instant now) {
  if (writing_ || queue_.empty()) return base::never;
  if (now < write_at_) return write_at_;
  writing_ = true;
  write_at_ = now + write_gap;
  std::string notices;
  for (const limit::Notice& notice : queue_) notices += bytes_of(notice);
  context_.client.send(
      entry(context_.layout, notices, context_.host_id),
      [this, count = queue_.size()](const ServerReply& reply) {
        writing_ = false;
        context_.totals.errors += reply.failed() ? 1 : 0;
        (reply.failed() ? context_.totals.notices_dropped : context_.totals.notices_sent) += count;
      });
  queue_.clear();
  return base::never;
}

base::Instant SpentFeed::read(const ShardPtr& shard, base::Instant now) {
  // Notices are on Redis's clock, which the first heartbeat tells.
  if (reading_ || !shard->heard) return base::never;
  if (now < read_at_) return read_at_;
  reading_ = true;
  // From the start, so that a host that has just joined knows what was spent before.
  if (std::exchange(source_, shard) != shard) last_id_ = "0";
  const std::string block_ms = std::to_string(Command::longest_block / 1ms);
  context_.client.send({.words = {"XREAD", "COUNT", entries_per_read, "BLOCK", block_ms, "STREAMS",
                                  context_.layout.spent(), last_id_},
                        .slot = context_.layout.slot(Layout::feed_group),
                        .blocks = true},
                       [this](const ServerReply& reply) { on_entries(reply); });
  return base::never;
}

void SpentFeed::on_entries(const ServerReply& reply) {
  reading_ = false;
  if (reply.failed()) {
    ++context_.totals.errors;
    read_at_ = std::chrono::steady_clock::now() + read_backoff_.next();
    return;
  }
  read_backoff_.reset();
  for (const ServerReply& item : reply[0][1].items) {  // [id, ["keys", NOTICES, "by", HOST]]
    last_id_ = item[0].text;
    const std::string& notices = item[1][1].text;
    if (item[1][3].text == context_.host_id || notices.size() % sizeof(limit::Notice) != 0)
      continue;
    for (size_t at = 0; at < notices.size(); at += sizeof(limit::Notice)) {
      context_.fleet.hear(base::load<limit::Notice>(&notices[at]));
      ++context_.totals.notices_heard;
    }
  }
}

}  // namespace headgate::redis
