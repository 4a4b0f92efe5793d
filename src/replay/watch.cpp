#include "watch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <chrono>

#include "headgate/config/blocklist.hpp"
#include "timeline.hpp"

namespace headgate::replay {
namespace {

constexpr size_t most_limited_shown = 10;
/// The policy's upkeep only frees what has ended, so it need not keep pace with the input's clock.
constexpr uint64_t moves_between_upkeep = 1024;

std::string client_name(base::Address network) {
  return base::to_string(network) + (network.is_v4() ? "" : "/64");
}

/// `head` is one that LoggedRequests has built, so it spells names as the rules do.
uint64_t logged_cost(std::string_view head, const std::string& name, uint64_t otherwise) {
  const std::string start = "\n" + name + ": ";
  const size_t at = head.find(start);
  uint32_t cost = 0;
  const bool is_logged =
      at != head.npos &&
      std::from_chars(head.begin() + at + start.size(), head.end(), cost).ec == std::errc();
  return is_logged ? cost : otherwise;
}

/// Replay uses no network.
void note_what_is_out_of_reach(const config::Config& config, std::vector<std::string>& notes) {
  if (config.jwt && !config.jwt->keys_url.empty()) {
    notes.emplace_back(
        "replay does not fetch jwt.keys, so tokens that need those keys were taken as missing; "
        "download them, and name the file");
  }
  const auto goes_by_plan = [](const config::Rule& rule) { return rule.limits.empty(); };
  if (config.redis && std::ranges::any_of(config.rules, goes_by_plan))
    notes.emplace_back(
        "replay does not read the plans that are assigned in Redis; list them in plans.keys");
}

}  // namespace

Watch::Watch(const config::Config& config, const Options& options, Report& report)
    : config_(config),
      report_(report),
      policy_(config, {.hasher = hasher_, .stand_alone = true, .observer = this}),
      now_{base::Instant(std::chrono::hours(1))},
      keys_(config.rules.size()) {
  if (!config.deny_files.empty())
    policy_.access().set_blocklist(config::read_deny_files(config, setup_notes_));
  note_what_is_out_of_reach(config, setup_notes_);
  if (options.decisions) decisions_.emplace(*options.decisions);
  if (options.suggest) peaks_.resize(config.rules.size(), Peaks(config.tables.keys));
}

base::Now Watch::advance_to(base::Duration unix_time) {
  if (moves_ == 0) {
    now_.unix_offset = unix_time - now_.mono.time_since_epoch();
    report_.first_time = unix_time;
  } else if (unix_time <= now_.since_epoch()) {
    return now_;
  }
  now_.mono = base::Instant(unix_time - now_.unix_offset);
  report_.last_time = unix_time;
  decider().refresh(now_);
  if (++moves_ % moves_between_upkeep == 0) policy_.maintain(now_);
  return now_;
}

void Watch::on_decision(const policy::Record& record, std::span<const policy::RuleOutcome> rules,
                        const policy::KeyNames& keys) {
  using Kind = policy::Request::Kind;
  add_to_timeline(timelines_[static_cast<size_t>(record.kind)], record.unix_time, record.verdict);
  if (record.verdict != policy::Verdict::allow) {
    const base::Address network = record.client.network();
    clients_.add(hasher_.words(network.high, network.low), record.verdict,
                 [&] { return client_name(network); });
  }
  has_banned_ |= rules.empty() && record.rule == "ban";
  for (const policy::RuleOutcome& outcome : rules) {
    if (!peaks_.empty()) note_use(outcome, record.unix_time);
    if (outcome.verdict == policy::Verdict::allow) continue;
    keys_[outcome.rule].add(outcome.key_id, outcome.verdict, [&] { return keys.text(outcome); });
  }
  if (decisions_ && (record.kind == Kind::http || record.kind == Kind::handshake)) {
    decisions_->add(record);
  }
}

void Watch::note_use(const policy::RuleOutcome& outcome, base::Duration time) {
  const config::Rule& rule = config_.rules[outcome.rule];
  const bool is_charged = rule.charge_on_status.empty() ||
                          (status_ && std::ranges::binary_search(rule.charge_on_status, *status_));
  const uint64_t cost = rule.cost_header.empty()
                            ? outcome.cost
                            : logged_cost(response_head_, rule.cost_header, outcome.cost);
  peaks_[outcome.rule].add(outcome.key_id, is_charged ? cost : 0, time);
}

void Watch::suggest() {
  for (size_t at = 0; at < peaks_.size(); ++at) {
    const config::Rule& rule = config_.rules[at];
    const auto note = [&](std::string_view text) {
      report_.notes.push_back(fmt::format("rule {} {}", rule.name, text));
    };
    if (config::is_concurrent(rule.count)) {
      note("is not a rate, so no limit is suggested");
    } else if ((!rule.charge_on_status.empty() || !rule.cost_header.empty()) && !status_) {
      note("charges by the response, so a limit is suggested only from a log");
    } else {
      report_.rules[at].suggestion = peaks_[at].suggestion();
      if (report_.rules[at].suggestion->keys == 0)
        note(
            "counted nothing, so no limit is suggested; compare its match with the log and --host");
      if (peaks_[at].left_keys_out())
        note("has more keys than tables.keys, and the later ones are not in its suggestion");
    }
  }
  if (has_banned_ && !peaks_.empty()) {
    report_.notes.emplace_back(
        "what clients sent while banned is not in the suggestions; replay without the bans");
  }
}

void Watch::finish() {
  if (decisions_) decisions_->flush();
  const policy::Stats stats = policy_.stats();
  report_.requests = stats.requests;
  for (size_t rule = 0; rule < stats.rules.size(); ++rule) {
    report_.rules.push_back({stats.rules[rule], keys_[rule].top(most_limited_shown)});
  }
  report_.notes.insert(report_.notes.end(), setup_notes_.begin(), setup_notes_.end());
  suggest();
  report_.most_limited = clients_.top(most_limited_shown);
  const auto* used = std::ranges::find_if(
      timelines_, [](const Timeline& timeline) { return !timeline.slots.empty(); });
  report_.timeline = used == timelines_.end() ? timelines_.front() : *used;
  for (const policy::NamedCount& event : stats.events) {
    if (event.value > 0) report_.events.push_back(event);
  }
}

}  // namespace headgate::replay
