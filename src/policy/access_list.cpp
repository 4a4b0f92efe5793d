#include "headgate/policy/access_list.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <mutex>
#include <utility>

#include "access_entries.hpp"
#include "deny_set.hpp"
#include "headgate/base/error.hpp"
#include "strikes.hpp"

namespace headgate::policy {

/// The settings that concern addresses.
struct AddressSettings {
  explicit AddressSettings(const config::Config& config)
      : deny(config.deny),
        exempt(config.exempt),
        trusted_proxies(config.trusted_proxies),
        balancers(config.inspect.balancers),
        has_fleet(config.redis.has_value()) {}
  bool operator==(const AddressSettings&) const = default;

  std::vector<base::Prefix> deny;
  std::vector<base::Prefix> exempt;
  std::vector<base::Prefix> trusted_proxies;
  std::vector<base::Prefix> balancers;
  bool has_fleet;
};

namespace {

using EntryKind = AccessEntry::Kind;

std::vector<base::Prefix> joined(std::vector<base::Prefix> first,
                                 std::span<const base::Prefix> second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::vector<base::Prefix> all_denied(const AddressSettings& settings,
                                     std::span<const base::Prefix> blocklist) {
  const auto proxies = disjoint(joined(settings.trusted_proxies, settings.balancers));
  return disjoint(joined(subtract(blocklist, proxies), settings.deny));
}

void require_not_within(const base::Prefix& prefix, const std::vector<base::Prefix>& list,
                        const std::string& setting) {
  for (const base::Prefix& spared : list) {
    if (spared.bits > prefix.bits || !spared.contains(prefix.address)) continue;
    throw base::BadInput(base::to_string(prefix) + " is in " + setting +
                         ", so it is never banned; take it out of there, or add it to deny");
  }
}

base::Prefix exemption_prefix(const base::Prefix& given) {
  return given.bits == 128 ? base::Prefix{given.address.without_nat64()} : given;
}

}  // namespace

/// The lists that come from files. They never change once workers can see them.
struct AccessList::Lists {
  Lists(AddressSettings given, std::span<const base::Prefix> blocklist)
      : settings(std::move(given)),
        deny(all_denied(settings, blocklist)),
        exempt(settings.exempt),
        trusted(settings.trusted_proxies) {}

  AddressSettings settings;
  DenySet deny;
  base::PrefixSet exempt;
  base::PrefixSet trusted;
  uint64_t generation = 0;
};

struct AccessList::State {
  State(const config::Config& config, const base::Hasher& hasher)
      : settings(config), entries(hasher), strikes(hasher) {}

  [[nodiscard]] bool is_exempt(const Lists& in, base::Address client, base::Instant now) const {
    return in.exempt.contains(client) ||
           (entries.exemptions().size() != 0 && entries.exemptions().covered_until(client) > now);
  }

  [[nodiscard]] Blocking block(const Lists& in, base::Address source, base::Instant now) const {
    if (in.deny.contains(source)) return {Block::denied};
    const base::Instant until = entries.bans().covered_until(source);
    if (until <= now || in.trusted.contains(source) || is_exempt(in, source, now)) return {};
    return {Block::banned, until};
  }

  [[nodiscard]] int64_t stamp(base::Now now) const {
    return (now.mono.time_since_epoch() + fleet_clock_offset.value_or(now.unix_offset)) /
           std::chrono::microseconds(1);
  }

  // Building lists can take a second, so it has a mutex of its own, which is taken first.
  std::mutex building;
  AddressSettings settings;
  std::vector<base::Prefix> blocklist;

  std::deque<Reader> readers;

  mutable std::mutex mutex;  // Guards the rest. Workers read the entries' tables without it.
  std::deque<std::unique_ptr<Lists>> lists;  // The ones in force are last.
  AccessEntries entries;
  Strikes strikes;
  std::optional<base::Duration> fleet_clock_offset;
  uint64_t mirrored_generation = 0;
  uint64_t earned = 0;
  uint64_t without_room = 0;
};

void AccessList::Reader::take_up_lists() {
  lists_ = summary_.lists.load(std::memory_order_acquire);
  generation_in_use_.store(lists_->generation, std::memory_order_release);
}

Blocking AccessList::Reader::block(base::Address source, base::Instant now) const {
  return state_.block(*lists_, source, now);
}

bool AccessList::Reader::find_exemption(base::Address client, base::Instant now) const {
  return state_.is_exempt(*lists_, client, now);
}

AccessList::AccessList(const config::Config& config, const base::Hasher& hasher, unsigned workers)
    : state_(std::make_unique<State>(config, hasher)) {
  publish_lists();
  for (unsigned worker = 0; worker < workers; ++worker) {
    state_->readers.emplace_back(*this).refresh();
  }
}

AccessList::~AccessList() = default;

AccessList::Reader& AccessList::reader(unsigned worker) { return state_->readers.at(worker); }

void AccessList::configure(const config::Config& config) {
  const std::lock_guard lock(state_->building);
  AddressSettings settings(config);
  if (settings == state_->settings) return;
  state_->settings = std::move(settings);
  publish_lists();
}

void AccessList::set_blocklist(std::vector<base::Prefix> prefixes) {
  prefixes = disjoint(std::move(prefixes));
  const std::lock_guard lock(state_->building);
  if (prefixes == state_->blocklist) return;
  state_->blocklist = std::move(prefixes);
  publish_lists();
}

void AccessList::publish_lists() {
  auto lists = std::make_unique<Lists>(state_->settings, state_->blocklist);
  const std::lock_guard lock(state_->mutex);
  lists->generation = state_->lists.empty() ? 1 : state_->lists.back()->generation + 1;
  summary_.lists = state_->lists.emplace_back(std::move(lists)).get();
  summarize();
}

void AccessList::summarize() {
  const Lists& lists = *state_->lists.back();
  const bool blocks = !lists.deny.prefixes().empty() || state_->entries.bans().size() != 0;
  const bool exempts = !lists.exempt.empty() || state_->entries.exemptions().size() != 0;
  // A store would take the cache line from every worker.
  if (summary_.blocks != blocks) summary_.blocks = blocks;
  if (summary_.exempts != exempts) summary_.exempts = exempts;
}

void AccessList::expire(base::Instant now) {
  const std::lock_guard lock(state_->mutex);
  state_->entries.expire(now);
  summarize();
  uint64_t oldest = state_->lists.back()->generation;
  for (const Reader& each : state_->readers) {
    oldest = std::min(oldest, each.generation_in_use_.load(std::memory_order_acquire));
  }
  while (state_->lists.front()->generation < oldest) state_->lists.pop_front();
}

Blocking AccessList::block(base::Address source, base::Instant now) const {
  const std::lock_guard lock(state_->mutex);
  return state_->block(*state_->lists.back(), source, now);
}

bool AccessList::is_exempt(base::Address client, base::Instant now) const {
  const std::lock_guard lock(state_->mutex);
  return state_->is_exempt(*state_->lists.back(), client, now);
}

AccessList::Stats AccessList::stats() const {
  const std::lock_guard lock(state_->mutex);
  return {.bans = state_->entries.bans().size(),
          .exemptions = state_->entries.exemptions().size(),
          .denied_prefixes = state_->lists.back()->deny.prefixes().size(),
          .earned = state_->earned,
          .without_room = state_->without_room,
          .strikes_forgotten = state_->strikes.forgotten()};
}

std::optional<Ban> AccessList::strike(base::Address client, base::Now when, uint32_t rule_id,
                                      const config::Rule& rule) {
  const std::lock_guard lock(state_->mutex);
  const Lists& lists = *state_->lists.back();
  if (!rule.ban || lists.trusted.contains(client) || state_->is_exempt(lists, client, when.mono) ||
      state_->entries.bans().covered_until(client) > when.mono ||
      !state_->strikes.add({client, when.mono, rule_id}, *rule.ban)) {
    return std::nullopt;
  }
  const bool global = rule.ban->global && lists.settings.has_fleet;
  const AccessEntry entry{.prefix = ban_prefix({client}),
                          .kind = global ? EntryKind::earned_global_ban : EntryKind::local_ban,
                          .stamp_us = state_->stamp(when),
                          .until = when.mono + rule.ban->length,
                          .rule = rule.name};
  if (!state_->entries.replace(entry, when.mono)) {
    ++state_->without_room;
    return std::nullopt;
  }
  ++state_->earned;
  summarize();
  return Ban{entry.prefix, entry.until, entry.rule, global ? Reach::everywhere : Reach::this_host};
}

base::Prefix AccessList::ban_prefix(base::Prefix given) {
  if (given.bits != 128) return {given.address.masked(given.bits), given.bits};
  const base::Address network = given.address.network();
  return {network, static_cast<uint8_t>(network.is_v4() ? 128 : 64)};
}

Ban AccessList::ban(base::Prefix prefix, std::optional<base::Duration> length, base::Now now,
                    Reach reach) {
  const std::lock_guard lock(state_->mutex);
  const AddressSettings& settings = state_->lists.back()->settings;
  require_not_within(exemption_prefix(prefix), settings.exempt, "exempt");
  require_not_within(exemption_prefix(prefix), settings.trusted_proxies, "trusted_proxies");
  const bool global = reach == Reach::everywhere;
  Ban ban = add({.prefix = ban_prefix(prefix),
                 .kind = global ? EntryKind::global_ban : EntryKind::local_ban,
                 .until = length ? now.mono + *length : base::never},
                now);
  // The operator's length replaces the one that was in force.
  for (const EntryKind kind : {EntryKind::local_ban, EntryKind::earned_global_ban}) {
    if (!global || !state_->entries.in_force({ban.prefix, kind}, now.mono)) continue;
    state_->entries.replace({ban.prefix, kind, state_->stamp(now)}, now.mono);
  }
  return ban;
}

Ban AccessList::exempt(base::Prefix prefix, base::Duration length, base::Now now, Reach reach) {
  const std::lock_guard lock(state_->mutex);
  const bool global = reach == Reach::everywhere;
  return add({.prefix = exemption_prefix(prefix),
              .kind = global ? EntryKind::global_exemption : EntryKind::local_exemption,
              .until = now.mono + length},
             now);
}

Ban AccessList::add(AccessEntry entry, base::Now now) {
  if (is_global(entry.kind) && !state_->lists.back()->settings.has_fleet) {
    throw base::Failure("--everywhere: the configuration has no redis; add it, or leave this out");
  }
  entry.stamp_us = state_->stamp(now);
  state_->entries.expire(now.mono);
  if (!state_->entries.replace(entry, now.mono)) {
    throw base::Failure("the table holds " + std::to_string(max_bans) +
                        (is_exemption(entry.kind) ? " exemptions" : " bans") +
                        ", and is full; lift some, or name a wider prefix in their place");
  }
  summarize();
  return {
      entry.prefix, entry.until, {}, is_global(entry.kind) ? Reach::everywhere : Reach::this_host};
}

std::optional<Reach> AccessList::unban(base::Prefix prefix, base::Now now) {
  constexpr std::array kinds{EntryKind::local_ban, EntryKind::global_ban,
                             EntryKind::earned_global_ban};
  return lift(ban_prefix(prefix), kinds, now);
}

std::optional<Reach> AccessList::unexempt(base::Prefix prefix, base::Now now) {
  constexpr std::array kinds{EntryKind::local_exemption, EntryKind::global_exemption};
  return lift(exemption_prefix(prefix), kinds, now);
}

std::optional<Reach> AccessList::lift(const base::Prefix& prefix, std::span<const EntryKind> kinds,
                                      base::Now now) {
  const std::lock_guard lock(state_->mutex);
  std::optional<Reach> reach;
  for (const EntryKind kind : kinds) {
    if (!state_->entries.in_force({prefix, kind}, now.mono)) continue;
    reach = is_global(kind) ? Reach::everywhere : Reach::this_host;
  }
  // If this host knows of none, another may still have one that has not arrived here.
  const bool everywhere =
      reach ? *reach == Reach::everywhere : state_->lists.back()->settings.has_fleet;
  for (const EntryKind kind : kinds) {
    if (is_global(kind) && !everywhere) continue;
    const bool known = state_->entries.in_force({prefix, kind}, now.mono);
    state_->entries.replace(
        {.prefix = prefix,
         .kind = kind,
         .stamp_us = state_->stamp(now),
         .keep_until = known ? AccessEntry::ended : now.mono + AccessEntry::tombstone_life},
        now.mono);
  }
  summarize();
  return reach;
}

std::vector<Ban> AccessList::bans(base::Now now, size_t at_most,
                                  const std::optional<base::Prefix>& after) const {
  const std::lock_guard lock(state_->mutex);
  return state_->entries.list(false, after, at_most, now.mono);
}

std::vector<Ban> AccessList::exemptions(base::Now now, size_t at_most,
                                        const std::optional<base::Prefix>& after) const {
  const std::lock_guard lock(state_->mutex);
  return state_->entries.list(true, after, at_most, now.mono);
}

BlockChanges AccessList::take_changes() {
  const std::lock_guard lock(state_->mutex);
  const Lists& lists = *state_->lists.back();
  BlockChanges changes;
  state_->entries.take_changes(changes);
  changes.lists_changed =
      std::exchange(state_->mirrored_generation, lists.generation) != lists.generation;
  if (changes.lists_changed) {
    changes.deny = lists.deny.prefixes();
    changes.spared = joined(lists.settings.exempt, lists.settings.trusted_proxies);
    changes.balancers = lists.settings.balancers;
  }
  return changes;
}

void AccessList::set_fleet_clock(base::Duration offset) {
  const std::lock_guard lock(state_->mutex);
  state_->fleet_clock_offset = offset;
}

void AccessList::merge_from_fleet(std::span<const AccessEntry> entries, base::Instant now) {
  const std::lock_guard lock(state_->mutex);
  for (const AccessEntry& entry : entries) {
    if (!state_->entries.merge(entry, AccessEntries::Origin::fleet, now)) ++state_->without_room;
  }
  summarize();
}

bool AccessList::take_unshared(size_t at_most, bool also_old, std::vector<AccessEntry>& out) {
  const std::lock_guard lock(state_->mutex);
  return state_->entries.take_unshared(at_most, also_old, out);
}

void AccessList::reshare() {
  const std::lock_guard lock(state_->mutex);
  state_->entries.reshare();
}

uint64_t AccessList::entries_version() const {
  const std::lock_guard lock(state_->mutex);
  return state_->entries.version();
}

void AccessList::copy_entries(const std::function<void(std::span<const AccessEntry>)>& take) const {
  constexpr size_t entries_per_lock = 4096;
  std::vector<AccessEntry> some;
  for (std::optional from = AccessEntries::Key{{.bits = 0}, {}}; from; some.clear()) {
    {
      const std::lock_guard lock(state_->mutex);
      from = state_->entries.copy(*from, entries_per_lock, some);
    }
    take(some);
  }
}

void AccessList::restore(std::span<const AccessEntry> entries, base::Instant now) {
  // As if from the fleet: the first reshare() offers only those that it then turns out to lack.
  merge_from_fleet(entries, now);
}

}  // namespace headgate::policy
