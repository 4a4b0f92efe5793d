#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "headgate/base/hash.hpp"
#include "headgate/policy/bans.hpp"
#include "headgate/policy/decision.hpp"
#include "headgate/policy/inspection.hpp"
#include "headgate/policy/plan_lookups.hpp"
#include "headgate/policy/record.hpp"
#include "headgate/policy/stats.hpp"

namespace headgate::policy {

/// What the configuration asks of traffic to one server port.
struct PortUse {
  bool http : 1 = false;         ///< In `inspect.http`.
  bool handshakes : 1 = false;   ///< In `inspect.tls`, and a rule may count its handshakes.
  bool proxy : 1 = false;        ///< In `inspect.proxy_protocol`.
  bool connections : 1 = false;  ///< A rule may count its new or open connections.
  bool packets : 1 = false;      ///< A rule may count its packets or bytes.
};

/// A request's matching rules and keys, worked out ahead so that their buckets are in the cache.
struct Prepared {};

/// The most that Decider::render_reply() or render_quota() writes.
constexpr size_t max_reply_bytes = 12 << 10;

/// One worker's way to the rules. No call allocates, throws or waits for another thread's I/O.
class Decider {
 public:
  /// Between bursts, and at least every 100 ms: takes up a reload and does timed work.
  /// References from config() and any Prepared last until the next call.
  void refresh(base::Now now);
  [[nodiscard]] base::Instant next_deadline() const;

  [[nodiscard]] const config::Config& config() const;
  [[nodiscard]] uint64_t generation() const;  ///< Changes with each reload.
  [[nodiscard]] PortUse port_use(uint16_t port) const;
  [[nodiscard]] bool is_trusted_proxy(base::Address peer) const;

  /// False, cheaply, while nothing is denied or banned.
  [[nodiscard]] bool blocks_anyone() const;
  [[nodiscard]] Block block(base::Address source, base::Now now) const;

  /// Changes and counts nothing. Ignores `cookie`, `proven` and `may_hold`.
  void prepare(const Request& request, Prepared& prepared);
  void decide(const Request& request, const Prepared& prepared, base::Now now, Decision& decision);
  Decision decide(const Request& request, base::Now now);

  /// The cookie of a waiting request whose answer or time-out has come; each is given once.
  /// The caller then brings the same request to resume(), which may wait anew, or cancels it.
  std::optional<uint32_t> next_woken(base::Now now);
  Decision resume(const Request& request, WaitId wait, base::Now now);
  void cancel(WaitId wait);

  /// Settle an admitted request's ticket, and an admitted connection's.
  void on_status(const Ticket& ticket, uint16_t status, base::Now now);
  void on_close(const Ticket& ticket, base::Now now);

  /// A whole response. The same reply gives the same bytes until a reload.
  size_t render_reply(const Reply& reply, std::span<char, max_reply_bytes> out) const;
  /// Header lines for a backend's response, less those that its head already has.
  size_t render_quota(const Reply& reply, std::string_view response_head,
                      std::span<char, max_reply_bytes> out) const;
};

/// Asks the store for an API key's plan, and may block. None if it has none.
using PlanSource = std::function<std::optional<std::string>(std::string_view api_key)>;

/// What the workers of one host share: the rules in force, the host's buckets, plans and bans.
/// Any thread but a worker may call any method.
class Policy {
 public:
  struct Options {
    unsigned workers = 1;
    base::Hasher hasher{0};
    bool stand_alone = false;  ///< Ignore `redis`: every scope counts as one host.
    /// With an observer, decide() also refuses denied and banned peers, and a ban starts with the
    /// refusal that earns it, without maintain().
    Observer* observer = nullptr;
  };

  /// Throws base::BadInput for what only compiling the rules can find.
  Policy(config::Config config, const Options& options);
  ~Policy();

  Decider& decider(unsigned worker);

  /// All or nothing; throws base::BadInput, also for a change that needs a restart. Does not wait
  /// for the workers.
  void reload(config::Config config);
  [[nodiscard]] std::shared_ptr<const config::Config> config() const;

  /// Every 10 to 100 ms: turns strikes into bans, ends bans, feeds the sketch of top clients and
  /// frees the rules that no worker reads any more. Returns the bans that rules have just earned.
  std::vector<Ban> maintain(base::Now now);

  [[nodiscard]] Stats stats() const;
  [[nodiscard]] Top top(size_t count) const;
  /// The next refusal for `decision_log`; there are none without that setting. Each worker keeps
  /// at most 1,000 a second. For one thread only.
  bool next_refusal(StoredRecord& record);

  // `key` is an address, an API key or the like; the parts of a compound key are joined by commas.
  // Where the address stands in for a missing or unknown key, it is written "ip:ADDRESS", or bare.
  // Both throw base::BadInput for an unknown rule or a malformed key.
  [[nodiscard]] KeyState show(std::string_view rule, std::string_view key, base::Now now,
                              const PlanSource& plans = {}) const;
  /// On this host. Workers follow within a sync interval.
  void clear(std::string_view rule, std::string_view key, base::Now now);
  /// Charges and counts nothing.
  [[nodiscard]] Explanation explain(const Request& request, base::Now now,
                                    const PlanSource& plans = {}) const;

  /// A bare IPv6 address stands for its /64. No length: until lifted. Throws base::BadInput if all
  /// of it is exempt or a trusted proxy, and base::Failure if the table is full.
  Ban ban(base::Prefix prefix, std::optional<base::Duration> length, base::Now now);
  bool unban(base::Prefix prefix);  ///< False if there was no such ban.
  /// In address order.
  [[nodiscard]] std::vector<Ban> bans(base::Now now, size_t at_most = max_bans) const;
  /// What changed since the last call; the first gives everything. For one mirror only.
  BlockChanges take_block_changes();

  PlanLookups& plan_lookups();

 private:
  struct Host;
  std::unique_ptr<Host> host_;
};

}  // namespace headgate::policy
