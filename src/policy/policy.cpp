#include "headgate/policy/policy.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "headgate/base/error.hpp"
#include "headgate/config/check.hpp"
#include "host.hpp"

namespace headgate::policy {
namespace {

RuleStats stats_of(const CompiledRule& rule, unsigned workers) {
  RuleStats stats{rule.settings.name, rule.settings.count, rule.settings.dry_run};
  for (const RuleCounters& counters : std::span(rule.counters.get(), workers)) {
    stats.refused += counters.refused.get();
    stats.delayed += counters.delayed.get();
    stats.matched += counters.matched.get();
  }
  return stats;
}

}  // namespace

Policy::Policy(config::Config config, const Options& options)
    : host_(std::make_unique<Host>(std::move(config), options)) {}

Policy::~Policy() = default;

Decider& Policy::decider(unsigned worker) { return *host_->workers.at(worker); }
PlanLookups& Policy::plan_lookups() { return host_->plan_exchange; }
AccessList& Policy::access() const { return host_->access; }
limit::Fleet& Policy::fleet() { return host_->buckets.fleet(); }

void Policy::reload(config::Config config) {
  // Compiling can take long, and only another reload has to wait for it.
  const std::lock_guard one_at_a_time(host_->reload_mutex);
  const Rulebook& running = host_->published.load()->book;
  if (const auto setting = config::setting_that_needs_restart(*running.config, config)) {
    throw base::BadInput(config.file + ": " + *setting +
                         ": a change needs a restart; undo it to reload the rest");
  }
  auto edition =
      std::make_shared<Edition>(std::move(config), host_->options, host_->buckets, &running);
  host_->access.configure(*edition->book.config);

  const std::lock_guard lock(host_->mutex);
  host_->editions.push_back(std::move(edition));
  host_->published = host_->editions.back().get();
  host_->notify_workers();
  host_->free_unread_editions();
}

std::shared_ptr<const config::Config> Policy::config() const {
  const std::lock_guard lock(host_->mutex);
  return host_->book().config;
}

std::vector<Ban> Policy::maintain(base::Now now) {
  const std::lock_guard lock(host_->mutex);
  host_->free_unread_editions();
  host_->access.expire(now.mono);
  host_->top.advance(now.mono);
  std::vector<Ban> earned;
  for (const auto& worker : host_->workers) {
    Journal& journal = worker->journal();
    for (Ban& ban : host_->take_strikes(journal, now)) earned.push_back(std::move(ban));
    ClientSample sample;
    for (size_t left = journal.clients.size(); left > 0 && journal.clients.pop(sample); --left) {
      host_->top.add(sample);
    }
  }
  host_->last_maintained = now;
  return earned;
}

Stats Policy::stats() const {
  const std::lock_guard lock(host_->mutex);
  Stats stats;
  for (const std::string_view name : event_names) stats.events.push_back({name});
  for (const auto& worker : host_->workers) {
    const Journal& journal = worker->journal();
    stats.requests.allowed += journal.requests[static_cast<size_t>(Verdict::allow)].get();
    stats.requests.delayed += journal.requests[static_cast<size_t>(Verdict::delay)].get();
    stats.requests.refused += journal.requests[static_cast<size_t>(Verdict::refuse)].get();
    for (size_t event = 0; event < Events::size; ++event) {
      stats.events[event].value += journal.events[static_cast<Event>(event)].get();
    }
  }
  stats.requests.seen = stats.requests.allowed + stats.requests.delayed + stats.requests.refused;
  for (const CompiledRule& rule : host_->book().rules) {
    stats.rules.push_back(stats_of(rule, host_->options.workers));
  }

  const limit::Stats table = host_->buckets.stats(host_->last_maintained);
  stats.keys = table.keys;
  stats.key_capacity = table.capacity;
  const AccessList::Stats listed = host_->access.stats();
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
  const std::lock_guard lock(host_->mutex);
  return host_->top.top(count);
}

bool Policy::next_refusal(StoredRecord& record) {
  return std::any_of(host_->workers.begin(), host_->workers.end(),
                     [&](const auto& worker) { return worker->journal().refusals.pop(record); });
}

}  // namespace headgate::policy
