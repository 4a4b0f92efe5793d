#include "shared_state.hpp"

#include <algorithm>

#include "headgate/base/error.hpp"

namespace headgate::policy {
namespace {

std::shared_ptr<TokenService> token_service_for(const Rulebook& book, SharedState& shared,
                                                std::shared_ptr<TokenService> earlier) {
  const std::optional<config::Jwt>& settings = book.config->jwt;
  if (!settings) return nullptr;
  if (earlier && earlier->serves(*settings, book.index.claims())) return earlier;
  std::vector<TokenService::Worker> workers;
  workers.reserve(shared.channels.size());
  for (WorkerChannel& channel : shared.channels) {
    workers.push_back(
        {shared.options.stand_alone ? nullptr : &channel.doorbell, &channel.token_counts});
  }
  try {
    return std::make_shared<TokenService>(*settings, book.index.claims(), workers,
                                          book.config->tables.keys, shared.options.hasher,
                                          earlier.get());
  } catch (const base::BadInput& error) {
    throw base::BadInput(book.config->file + ": " + error.what());
  }
}

}  // namespace

Edition::Edition(config::Config config, SharedState& shared, const Rulebook* earlier)
    : book(std::move(config), shared.options, shared.buckets, shared.settlements, earlier) {
  book.tokens = token_service_for(book, shared, earlier != nullptr ? earlier->tokens : nullptr);
  for (unsigned worker = 0; worker < shared.options.workers; ++worker) {
    scratch.emplace_back(book).finder.use_tokens(book.tokens ? book.tokens->cache(worker)
                                                             : nullptr);
  }
}

SharedState::SharedState(config::Config config, const Policy::Options& given)
    : options(given),
      buckets({.keys = config.tables.keys, .workers = given.workers}),
      access(config, given.hasher, given.workers) {
  if (const auto& redis = config.redis) {
    buckets.fleet().configure({redis->sync, redis->timeout, redis->on_failure});
  }
  for (unsigned index = 0; index < options.workers; ++index) {
    WorkerChannel& channel = channels.emplace_back(config.tables.keys, index);
    plan_exchange.add_worker(channel.plans, channel.doorbell);
  }
  editions.push_back(std::make_shared<Edition>(std::move(config), *this, nullptr));
  published = editions.back().get();
  for (unsigned index = 0; index < options.workers; ++index) deciders.emplace_back(*this, index);
}

void SharedState::notify_workers() {
  ++notices;
  for (WorkerChannel& channel : channels) channel.doorbell.ring();
}

std::shared_ptr<const Rulebook> SharedState::share_book() {
  const std::lock_guard lock(mutex);
  return {editions.back(), &book()};
}

void SharedState::free_unread_editions() {
  uint64_t oldest = book().generation;
  for (const WorkerChannel& channel : channels)
    oldest = std::min(oldest, channel.generation_in_use.load(std::memory_order_acquire));
  while (editions.front()->book.generation < oldest) editions.pop_front();
}

std::vector<Ban> SharedState::take_strikes(Telemetry& telemetry, base::Now now) {
  std::vector<Ban> earned;
  Strike strike;
  // A flood refills the ring as fast as it is emptied, so take only what is there now.
  for (size_t left = telemetry.strikes.size(); left > 0 && telemetry.strikes.pop(strike); --left) {
    const auto rule = book().banning_rules.find(strike.rule_id);
    if (rule == book().banning_rules.end()) continue;
    const base::Now when{strike.time, now.unix_offset};
    if (auto ban = access.strike(strike.client, when, strike.rule_id, rule->second->settings)) {
      earned.push_back(*std::move(ban));
    }
  }
  return earned;
}

}  // namespace headgate::policy
