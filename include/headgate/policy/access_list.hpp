#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "headgate/base/hash.hpp"
#include "headgate/config/config.hpp"
#include "headgate/policy/access_entry.hpp"
#include "headgate/policy/bans.hpp"
#include "headgate/policy/decision.hpp"

namespace headgate::policy {

struct Blocking {
  Block block = Block::none;
  base::Instant until = base::never;
};

/// Who is denied, banned or exempt on this host. Workers ask through a Reader. Any other thread may
/// call any method.
class AccessList {
  struct Lists;
  struct State;

  /// All that a worker reads while nobody is listed.
  struct alignas(64) Summary {
    std::atomic<const Lists*> lists{nullptr};
    std::atomic<bool> blocks{false};
    std::atomic<bool> exempts{false};
  };

 public:
  /// One worker's view. No call allocates or waits.
  class alignas(64) Reader {
   public:
    explicit Reader(const AccessList& list) : summary_(list.summary_), state_(*list.state_) {}

    /// Between bursts: takes up changed lists, which lets the old ones be freed. Bans and timed
    /// exemptions need no refresh.
    void refresh() {
      if (summary_.lists.load(std::memory_order_relaxed) != lists_) take_up_lists();
    }

    /// False while nothing is denied or banned.
    [[nodiscard]] bool blocks_anyone() const {
      return summary_.blocks.load(std::memory_order_relaxed);
    }
    [[nodiscard]] Blocking block(base::Address source, base::Instant now) const;

    [[nodiscard]] bool exempts_anyone() const {
      return summary_.exempts.load(std::memory_order_relaxed);
    }
    [[nodiscard]] bool is_exempt(base::Address client, base::Instant now) const {
      return exempts_anyone() && find_exemption(client, now);
    }

   private:
    friend class AccessList;

    void take_up_lists();
    [[nodiscard]] bool find_exemption(base::Address client, base::Instant now) const;

    const Summary& summary_;
    const State& state_;
    const Lists* lists_ = nullptr;
    std::atomic<uint64_t> generation_in_use_{0};
  };

  struct Stats {
    uint64_t bans = 0;
    uint64_t exemptions = 0;
    uint64_t denied_prefixes = 0;
    uint64_t earned = 0;
    uint64_t without_room = 0;
    uint64_t strikes_forgotten = 0;
  };

  AccessList(const config::Config& config, const base::Hasher& hasher, unsigned workers);
  ~AccessList();
  AccessList(const AccessList&) = delete;
  AccessList& operator=(const AccessList&) = delete;

  Reader& reader(unsigned worker);

  /// After each reload.
  void configure(const config::Config& config);
  /// What `deny_files` hold. Trusted proxies and balancers are left out of it.
  void set_blocklist(std::vector<base::Prefix> prefixes);
  /// Every 10 to 100 ms: ends bans and exemptions, and frees lists that no worker reads.
  void expire(base::Instant now);

  [[nodiscard]] Blocking block(base::Address source, base::Instant now) const;
  [[nodiscard]] bool is_exempt(base::Address client, base::Instant now) const;
  [[nodiscard]] Stats stats() const;

  /// Counts a refusal under a rule that has a `ban`, and returns the ban if this one earned it.
  std::optional<Ban> strike(base::Address client, base::Now when, uint32_t rule_id,
                            const config::Rule& rule);

  // An operator's commands. Without a length, an entry lasts until it is lifted. Adding one throws
  // base::Failure if the table is full, or if it is for everywhere and there is no `redis`.

  /// The prefix that ban() and unban() take `given` for: a bare IPv6 address stands for its /64.
  static base::Prefix ban_prefix(base::Prefix given);
  /// Throws base::BadInput if all of it is in `exempt` or `trusted_proxies`.
  Ban ban(base::Prefix prefix, std::optional<base::Duration> length, base::Now now,
          Reach reach = Reach::this_host);
  Ban exempt(base::Prefix prefix, base::Duration length, base::Now now,
             Reach reach = Reach::this_host);
  /// These lift it here and, if it was global, everywhere. They return how far it reached, or none
  /// if this host knew of none.
  std::optional<Reach> unban(base::Prefix prefix, base::Now now);
  std::optional<Reach> unexempt(base::Prefix prefix, base::Now now);

  /// In address order, starting after `after`.
  [[nodiscard]] std::vector<Ban> bans(base::Now now, size_t at_most = max_bans,
                                      const std::optional<base::Prefix>& after = {}) const;
  [[nodiscard]] std::vector<Ban> exemptions(base::Now now, size_t at_most = max_bans,
                                            const std::optional<base::Prefix>& after = {}) const;

  /// What changed since the last call; the first gives everything. For one mirror only.
  BlockChanges take_changes();

  // For the thread that shares entries with the fleet.

  /// Stamps are the monotonic time plus this offset. Until it is given, they are this host's time.
  void set_fleet_clock(base::Duration offset);
  void merge_from_fleet(std::span<const AccessEntry> entries, base::Instant now);
  /// Adds to `out`, up to `at_most`, global entries that the fleet may lack: new ones, and with
  /// `also_old` those that it has not shown since reshare(). Returns whether there may be more.
  bool take_unshared(size_t at_most, bool also_old, std::vector<AccessEntry>& out);
  /// The fleet's store is another one, or has lost data.
  void reshare();

  // For the state files.

  /// Changes whenever an entry is added or replaced.
  [[nodiscard]] uint64_t entries_version() const;
  /// Gives every entry, some at a time. Other threads may change them between two calls of `take`.
  void copy_entries(const std::function<void(std::span<const AccessEntry>)>& take) const;
  void restore(std::span<const AccessEntry> entries, base::Instant now);

 private:
  void publish_lists();
  void summarize();
  Ban add(AccessEntry entry, base::Now now);
  std::optional<Reach> lift(const base::Prefix& prefix, std::span<const AccessEntry::Kind> kinds,
                            base::Now now);

  Summary summary_;
  std::unique_ptr<State> state_;
};

}  // namespace headgate::policy
