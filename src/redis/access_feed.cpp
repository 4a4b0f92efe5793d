#include "access_feed.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "blocking_client.hpp"
#include "scripts.hpp"

namespace headgate::redis {
namespace {

/// The places in the reply of access.lua.
namespace access_reply {
constexpr size_t time_us = 0;
constexpr size_t receipt = 1;
constexpr size_t renewed = 2;
constexpr size_t read_from = 3;
constexpr size_t sweep_from = 4;
constexpr size_t entries = 5;
}  // namespace access_reply

constexpr base::Duration access_poll_interval = std::chrono::milliseconds(200);
constexpr base::Duration access_look_interval = std::chrono::milliseconds(50);
constexpr base::Duration receipt_renewal = std::chrono::seconds(30);
// Either holds Redis for one or two milliseconds, like a batch of counts.
constexpr size_t entries_per_offer = 128;
constexpr size_t entries_per_call = 512;

}  // namespace

AccessFeed::AccessFeed(Client& client, const Layout& layout, const std::string& host_id,
                       policy::AccessList& access)
    : client_(client),
      keys_{layout.access_log(), layout.access_index(), layout.access_receipt(host_id)},
      access_(access) {
  start_over();
}

void AccessFeed::start_over() {
  read_from_ = sweep_from_ = "0-0";
  caught_up_ = false;
  receipt_ = 0;
  access_.reshare();
}

base::Instant AccessFeed::step(base::Instant now) {
  if (calling_) return base::never;
  // Older entries wait until the log has been read, which shows the ones that Redis has.
  const bool more = access_.take_unshared(entries_per_offer, caught_up_, offered_);
  if (now < rest_until_) return rest_until_;
  if (offered_.empty() && caught_up_ && now < poll_at_) {
    return more ? now : std::min(poll_at_, now + access_look_interval);
  }
  send(now);
  return base::never;
}

void AccessFeed::send(base::Instant now) {
  Words arguments{std::to_string(++serial_),
                  std::to_string(receipt_),
                  now >= renew_receipt_at_ ? "1" : "0",
                  read_from_,
                  std::to_string(entries_per_call),
                  sweep_from_};
  // The first call only reads, and so learns Redis's time.
  if (clock_offset_) {
    for (const policy::AccessEntry& entry : offered_) {
      policy::append_encoded(arguments.emplace_back(), entry, *clock_offset_);
    }
  }
  calling_ = true;
  poll_at_ = now + access_poll_interval;
  client_.send(Command::run(access_script(), keys_, std::move(arguments)),
               [this, now, count = clock_offset_ ? offered_.size() : 0](const ServerReply& reply) {
                 calling_ = false;
                 if (reply[access_reply::entries].kind != ServerReply::Kind::array) {
                   on_failure(reply, std::chrono::steady_clock::now());
                   return;
                 }
                 offered_.erase(offered_.begin(), offered_.begin() + static_cast<int>(count));
                 on_reply(reply, now);
               });
}

void AccessFeed::on_reply(const ServerReply& reply, base::Instant sent_at) {
  const base::Instant now = std::chrono::steady_clock::now();
  error_.clear();
  backoff_.reset();
  // In a burst this host takes at most half of Redis's time, which leaves room for the counts.
  rest_until_ = now + std::min(now - sent_at, access_look_interval / 10);
  clock_offset_ =
      std::chrono::microseconds(reply[access_reply::time_us].integer) - now.time_since_epoch();
  access_.set_fleet_clock(*clock_offset_);

  std::vector<policy::AccessEntry> entries;
  for (const ServerReply& item : reply[access_reply::entries].items) {
    auto entry = policy::decode_access_entry(item.text, *clock_offset_);
    if (entry && policy::is_global(entry->kind)) entries.push_back(*std::move(entry));
  }
  access_.merge_from_fleet(entries, now);

  // Replication keeps the order of writes. So a server that has the receipt also has all that this
  // host read or wrote before it, and one without it was emptied, or is a replica that lagged.
  if (reply[access_reply::receipt].integer < receipt_) {
    start_over();
    return;
  }
  if (reply[access_reply::renewed].integer == 1) {
    receipt_ = serial_;
    renew_receipt_at_ = now + receipt_renewal;
  }
  read_from_ = reply[access_reply::read_from].text;
  sweep_from_ = reply[access_reply::sweep_from].text;
  caught_up_ = reply[access_reply::entries].items.size() < entries_per_call;
}

void AccessFeed::on_failure(const ServerReply& reply, base::Instant now) {
  error_ = reply.failed() ? reply.text : "an answer of an unknown form";
  rest_until_ = now + std::min(backoff_.next(), 2 * access_poll_interval);
  poll_at_ = {};
  // The sync thread reports outages. A missing permission may concern this feed alone.
  if (is_refused_by_acl(reply) && !std::exchange(warned_, true)) {
    spdlog::warn("redis: global bans and exemptions are not shared: {}; {}", error_,
                 remedy_for(reply));
  }
}

}  // namespace headgate::redis
