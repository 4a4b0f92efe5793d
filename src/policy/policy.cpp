#include "headgate/policy/policy.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "headgate/base/error.hpp"
#include "headgate/config/check.hpp"
#include "shared_state.hpp"

namespace headgate::policy {
namespace {

RuleStats stats_of(const CompiledRule& rule, unsigned workers) {
  RuleStats stats{rule.settings.name, rule.settings.count, rule.settings.dry_run};
  for (const auto& [plan, of_workers] : rule.counters) {
    PlanStats sum{plan};
    for (const RuleCounters& counters : std::span(of_workers.get(), workers)) {
      stats.dry_run_refused += counters.dry_run_refused.get();
      sum.refused += counters.refused.get();
      sum.delayed += counters.delayed.get();
      sum.matched += counters.matched.get();
    }
    stats.refused += sum.refused;
    stats.delayed += sum.delayed;
    stats.matched += sum.matched;
    if (!plan.empty()) stats.plans.push_back(std::move(sum));
  }
  return stats;
}

RequestTotals totals_of(const Telemetry& telemetry) {
  const auto count = [&](Verdict verdict) {
    return telemetry.requests[static_cast<size_t>(verdict)].get();
  };
  RequestTotals totals{0, count(Verdict::allow), count(Verdict::delay), count(Verdict::refuse)};
  totals.seen = totals.allowed + totals.delayed + totals.refused;
  return totals;
}

void add_token_events(const SharedState& shared, std::vector<NamedCount>& events) {
  using jwt::TokenCounts;
  for (const auto& [name, counter] : {std::pair("token_verified", &TokenCounts::verified),
                                      std::pair("token_rejected", &TokenCounts::rejected),
                                      std::pair("token_over_budget", &TokenCounts::over_budget),
                                      std::pair("token_timed_out", &TokenCounts::timed_out)}) {
    events.push_back({name});
    for (const WorkerChannel& channel : shared.channels)
      events.back().value += (channel.token_counts.*counter).get();
  }
  const auto& tokens = shared.book().tokens;
  events.push_back({"token_keys_failed", tokens ? tokens->key_failures() : 0});
}

/// A flood refills a ring as fast as it is emptied, so this takes only what is there now.
template <class Sample>
void take_samples(base::Ring<Sample>& ring, TopTalkers& top) {
  Sample sample;
  for (size_t left = ring.size(); left > 0 && ring.pop(sample); --left) top.add(sample);
}

}  // namespace

Policy::Policy(config::Config config, const Options& options)
    : shared_(std::make_unique<SharedState>(std::move(config), options)) {}

Policy::~Policy() = default;

Decider& Policy::decider(unsigned worker) { return shared_->deciders.at(worker); }
PlanLookups& Policy::plan_lookups() { return shared_->plan_exchange; }
AccessList& Policy::access() const { return shared_->access; }
limit::Limiter& Policy::limiter() { return shared_->buckets; }
limit::Fleet& Policy::fleet() { return shared_->buckets.fleet(); }

void Policy::start_verifier() {
  const std::lock_guard one_at_a_time(shared_->reload_mutex);
  shared_->verifies_tokens = true;
  if (const auto& tokens = shared_->published.load()->book.tokens) tokens->start();
}

void Policy::reload(config::Config config) {
  // Compiling can take long, and only another reload has to wait for it.
  const std::lock_guard one_at_a_time(shared_->reload_mutex);
  const Rulebook& running = shared_->published.load()->book;
  if (const auto setting = config::setting_that_needs_restart(*running.config, config)) {
    throw base::BadInput(config.file + ": " + *setting +
                         ": a change needs a restart; undo it to reload the rest");
  }
  auto edition = std::make_shared<Edition>(std::move(config), *shared_, &running);
  shared_->access.configure(*edition->book.config);
  if (shared_->verifies_tokens && edition->book.tokens) edition->book.tokens->start();

  const std::lock_guard lock(shared_->mutex);
  shared_->editions.push_back(std::move(edition));
  shared_->published = shared_->editions.back().get();
  shared_->notify_workers();
  shared_->free_unread_editions();
}

std::shared_ptr<const config::Config> Policy::config() const {
  const std::lock_guard lock(shared_->mutex);
  return shared_->book().config;
}

std::vector<Ban> Policy::maintain(base::Now now) {
  const std::lock_guard lock(shared_->mutex);
  shared_->free_unread_editions();
  shared_->access.expire(now.mono);
  shared_->top.advance(now.mono);
  std::vector<Ban> earned;
  for (WorkerChannel& channel : shared_->channels) {
    for (Ban& ban : shared_->take_strikes(channel.telemetry, now)) earned.push_back(std::move(ban));
    take_samples(channel.telemetry.clients, shared_->top);
    take_samples(channel.telemetry.keys, shared_->top);
  }
  shared_->last_maintained = now;
  return earned;
}

Stats Policy::stats() const {
  const std::lock_guard lock(shared_->mutex);
  Stats stats;
  for (const std::string_view name : event_names) stats.events.push_back({name});
  for (const WorkerChannel& channel : shared_->channels) {
    const RequestTotals& own = stats.requests_by_worker.emplace_back(totals_of(channel.telemetry));
    stats.requests.seen += own.seen;
    stats.requests.allowed += own.allowed;
    stats.requests.delayed += own.delayed;
    stats.requests.refused += own.refused;
    channel.telemetry.held.add_to(stats.held);
    for (size_t event = 0; event < Events::size; ++event) {
      stats.events[event].value += channel.telemetry.events[static_cast<Event>(event)].get();
    }
  }
  add_token_events(*shared_, stats.events);
  for (const CompiledRule& rule : shared_->book().rules) {
    stats.rules.push_back(stats_of(rule, shared_->options.workers));
  }

  const limit::Stats table = shared_->buckets.stats(shared_->last_maintained);
  stats.keys = table.keys;
  stats.key_capacity = table.capacity;
  const AccessList::Stats listed = shared_->access.stats();
  stats.bans = listed.bans;
  stats.ban_capacity = max_bans;
  stats.events.insert(stats.events.end(), {{"key_evicted", table.evictions},
                                           {"key_overflow", table.overflows},
                                           {"log_merged", table.log_merges},
                                           {"share_refused", table.share_refusals},
                                           {"decided_in_outage", table.outage_decisions},
                                           {"exact_timed_out", table.exact_timeouts},
                                           {"exact_full", table.exact_full},
                                           {"strikes_forgotten", listed.strikes_forgotten},
                                           {"ban_earned", listed.earned},
                                           {"bans_full", listed.without_room}});
  return stats;
}

Top Policy::top(size_t count) const {
  const std::lock_guard lock(shared_->mutex);
  Top top = shared_->top.top_clients(count);
  for (const CompiledRule& rule : shared_->book().rules) {
    TopKeys keys = shared_->top.top_keys(rule.id, count);
    keys.rule = rule.settings.name;
    if (!keys.heaviest.empty()) top.rules.push_back(std::move(keys));
  }
  return top;
}

bool Policy::next_refusal(StoredRecord& record) {
  return std::ranges::any_of(shared_->channels, [&](WorkerChannel& channel) {
    return channel.telemetry.refusals.pop(record);
  });
}

}  // namespace headgate::policy
