#include "host.hpp"

#include <algorithm>

namespace headgate::policy {

Edition::Edition(config::Config config, const Policy::Options& options, limit::Host& buckets,
                 const Rulebook* earlier)
    : book(std::move(config), options, buckets, earlier) {
  for (unsigned desk = 0; desk < options.workers; ++desk) desks.emplace_back(book);
}

Host::Host(config::Config config, const Policy::Options& given)
    : options(given),
      buckets({.keys = config.tables.keys, .workers = given.workers}),
      bans(given.hasher),
      strikes(given.hasher) {
  if (const auto& redis = config.redis) {
    buckets.fleet().configure({redis->sync, redis->timeout, redis->on_failure});
  }
  editions.push_back(std::make_shared<Edition>(std::move(config), options, buckets, nullptr));
  published = editions.back().get();
  for (unsigned index = 0; index < options.workers; ++index) {
    workers.push_back(std::make_unique<Worker>(*this, index));
    plan_exchange.add_worker(workers.back()->plan_cache(), workers.back()->doorbell());
  }
}

void Host::notify_workers() {
  ++notices;
  for (const auto& worker : workers) worker->doorbell().ring();
}

std::shared_ptr<const Rulebook> Host::share_book() {
  const std::lock_guard lock(mutex);
  return {editions.back(), &book()};
}

void Host::free_unread_editions() {
  uint64_t oldest = book().generation;
  for (const auto& worker : workers) oldest = std::min(oldest, worker->generation_in_use());
  while (editions.front()->book.generation < oldest) editions.pop_front();
}

std::vector<Ban> Host::take_strikes(Journal& journal, base::Instant now) {
  std::vector<Ban> earned;
  Strike strike;
  // A flood refills the ring as fast as it is emptied, so take only what is there now.
  for (size_t left = journal.strikes.size(); left > 0 && journal.strikes.pop(strike); --left) {
    const auto rule = book().banning_rules.find(strike.rule_id);
    if (rule == book().banning_rules.end() || book().spares(strike.client)) continue;
    if (bans.table().banned_until(strike.client) > now) continue;
    const config::Rule& settings = rule->second->settings;
    if (!strikes.add(strike, *settings.ban)) continue;

    const base::Prefix client{strike.client.network(),
                              static_cast<uint8_t>(strike.client.network().is_v4() ? 128 : 64)};
    const Ban ban{client, strike.time + settings.ban->length, settings.name};
    if (bans.add(ban)) {
      earned.push_back(ban);
    } else {
      ++bans_without_room;
    }
  }
  bans_earned += earned.size();
  return earned;
}

Blocking blocking_of(const Rulebook& book, const BanTable& bans, base::Address source,
                     base::Instant now) {
  if (book.deny.contains(source)) return {Block::denied};
  const base::Instant until = bans.banned_until(source);
  if (until <= now || book.spares(source)) return {};
  return {Block::banned, until};
}

}  // namespace headgate::policy
