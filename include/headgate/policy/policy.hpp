#pragma once

#include <array>
#include <atomic>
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
#include "headgate/limit/store.hpp"
#include "headgate/policy/access_list.hpp"
#include "headgate/policy/decision.hpp"
#include "headgate/policy/inspection.hpp"
#include "headgate/policy/plan_lookups.hpp"
#include "headgate/policy/record.hpp"
#include "headgate/policy/stats.hpp"

namespace headgate::limit {
class Fleet;
class Limiter;
}  // namespace headgate::limit

namespace headgate::policy {

/// What the configuration asks of traffic to one server port.
struct PortUse {
  bool http : 1 = false;         ///< In `inspect.http`.
  bool handshakes : 1 = false;   ///< In `inspect.tls`, and a rule may count its handshakes.
  bool proxy : 1 = false;        ///< In `inspect.proxy_protocol`.
  bool connections : 1 = false;  ///< A rule may count its new or open connections.
  bool packets : 1 = false;      ///< A rule may count its packets or bytes.
};

struct Allowance;

/// One rule that applies to a request, with one value of its key. Only the policy reads it.
struct Hit {
  enum class Basis : uint8_t {
    key,
    address,       ///< It stands in for a missing or unknown key.
    missing,       ///< The request is refused for want of a key.
    plan_unknown,  ///< Only the store knows the key's plan. `allowance` is the rule's first.
    skipped,
  };
  enum class PlanIs : uint8_t {
    known,
    stale,    ///< It has expired, and the store's answer is on its way.
    guessed,  ///< The store has never answered for this key.
  };
  static constexpr uint16_t no_plan = UINT16_MAX;

  uint64_t key;  ///< The hash of the rule and the key's values.
  const Allowance* allowance;
  uint32_t cost;
  uint8_t variant;  ///< Which values of a key that was sent twice.
  Basis basis;
  PlanIs plan_is;

  // Only under a rule that goes by plan.
  bool is_verified;
  uint64_t plan_id;
  uint16_t claimed_plan;  ///< By `plans.from`.
};

/// A request's matching rules and keys, worked out ahead so that their buckets are in the cache.
/// It needs no clearing between uses.
struct Prepared {
  base::Address client;
  uint32_t count;  ///< If `hits` cannot hold them, decide() finds them again.
  bool behind_proxy;
  bool is_complete;        ///< The hits can be charged as they are.
  uint64_t pending_token;  ///< Worth a wait. Meanwhile the hits take its claims to be missing.
  std::array<Hit, 6> hits;
};

/// The most that Decider::render_reply() or render_quota() writes.
constexpr size_t max_reply_bytes = 12 << 10;

struct SharedState;

/// One worker's way to the rules. No call allocates, throws or waits for another thread's I/O.
class Decider {
 public:
  Decider(SharedState& shared, unsigned worker);
  ~Decider();

  /// Between bursts and after every sleep: takes up a reload and does timed work.
  /// References from config() and any Prepared last until the next call.
  void refresh(base::Now now) {
    refreshed_at_ = now.mono;
    access_->refresh();
    if (now.mono >= due_ || notices_->load(std::memory_order_relaxed) != notices_seen_)
      catch_up(now);
  }

  // A caller that sleeps calls arm_wakeup(), then refresh() and next_woken() once more, and then
  // sleeps until wake_descriptor() is readable or next_deadline() has come.
  void arm_wakeup();
  /// Rung by an answer to a waiting request, a reload or a clear. Poll it, and never read it.
  [[nodiscard]] int wake_descriptor() const;
  /// base::never while nothing is pending.
  [[nodiscard]] base::Instant next_deadline() const;

  [[nodiscard]] const config::Config& config() const { return *config_; }
  [[nodiscard]] uint64_t generation() const { return generation_; }  ///< Changes with each reload.
  [[nodiscard]] PortUse port_use(uint16_t port) const { return port_uses_[port]; }
  [[nodiscard]] bool is_trusted_proxy(base::Address peer) const { return trusted_->contains(peer); }

  /// False, cheaply, while nothing is denied or banned.
  [[nodiscard]] bool blocks_anyone() const { return access_->blocks_anyone(); }
  [[nodiscard]] Block block(base::Address source, base::Now now) const {
    return access_->block(source, now.mono).block;
  }

  /// Fills one of `prepared` for each request of a burst. Charges and counts nothing. Ignores
  /// `cookie`, `proven` and `may_hold`.
  void prepare(std::span<const Request> requests, Prepared* prepared);
  void decide(const Request& request, const Prepared& prepared, base::Now now, Decision& decision);
  Decision decide(const Request& request, base::Now now);

  /// The cookie of a waiting request whose answer or time-out has come; each is given once.
  /// The caller then brings the same request to resume(), which may wait anew, or cancels it.
  std::optional<uint32_t> next_woken(base::Now now) {
    return *waiting_ == 0 ? std::nullopt : find_woken(now);
  }
  /// True while an answer from Redis or the verifier may come at any moment.
  [[nodiscard]] bool waiting() const { return *waiting_ != 0; }
  Decision resume(const Request& request, WaitId wait, base::Now now);
  void cancel(WaitId wait);

  /// At most once for a ticket, with the final response's head: a status line, then field lines, of
  /// which only cost_headers() are read.
  void on_response(const Ticket& ticket, uint16_t status, std::string_view response_head,
                   base::Now now);
  /// In its place, if the client gets a response that cannot be told from others. The request is
  /// charged whatever the status.
  void on_unmatched_response(const Ticket& ticket, base::Now now);
  /// Exactly once for a ticket, however the request or connection ends. Usually after
  /// on_response(), but either order is allowed.
  void on_end(const Ticket& ticket, base::Now now);
  /// In lower case. They last as config() does.
  [[nodiscard]] std::span<const std::string> cost_headers() const;

  /// A whole response. The same reply gives the same bytes until a reload.
  size_t render_reply(const Reply& reply, std::span<char, max_reply_bytes> out) const;
  /// Header lines for a backend's response, less those that its head already has.
  size_t render_quota(const Reply& reply, std::string_view response_head,
                      std::span<char, max_reply_bytes> out) const;

  Decider(const Decider&) = delete;
  Decider& operator=(const Decider&) = delete;

 private:
  struct Parts;

  void take_up_rules();
  void catch_up(base::Now now);
  std::optional<uint32_t> find_woken(base::Now now);

  std::unique_ptr<Parts> parts_;

  // What the inline methods read.
  base::Instant refreshed_at_;
  base::Instant due_ = base::Instant::min();
  const std::atomic<uint32_t>* notices_ = nullptr;  // Counts reloads and clears.
  AccessList::Reader* access_ = nullptr;
  const uint32_t* waiting_ = nullptr;
  const config::Config* config_ = nullptr;
  const PortUse* port_uses_ = nullptr;
  const base::PrefixSet* trusted_ = nullptr;
  uint64_t generation_ = 0;
  uint32_t notices_seen_ = 0;
};

/// Asks the store for an API key's plan, and may block. None if it has none.
using PlanSource = std::function<std::optional<std::string>(std::string_view api_key)>;
/// Asks the store about counters, and may block. Gives no answers if it cannot tell.
using CountSource = std::function<std::vector<limit::Answer>(std::span<const limit::Call>)>;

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
    bool takes_shortcuts = true;  ///< False for the tests that show that they change nothing.
  };

  /// Throws base::BadInput for what only compiling the rules can find.
  Policy(config::Config config, const Options& options);
  ~Policy();

  Decider& decider(unsigned worker);
  /// Starts the threads that verify tokens and follow their keys, now and after each reload. They
  /// run where the caller may. With `stand_alone`, each worker verifies its own tokens instead.
  void start_verifier();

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
  /// a few thousand a second at most. For one thread only.
  bool next_refusal(StoredRecord& record);

  // `key` is an address, an API key or the like; the parts of a compound key are joined by commas.
  // Where the address stands in for a missing or unknown key, it is written "ip:ADDRESS", or bare.
  // All throw base::BadInput for an unknown rule or a malformed key.
  [[nodiscard]] KeyState show(std::string_view rule, std::string_view key, base::Now now,
                              const PlanSource& plans = {}, const CountSource& counts = {}) const;
  /// As show(), with the use under the limits of other plans that a key may have had.
  [[nodiscard]] std::vector<KeyState> usage(std::string_view rule,
                                            std::span<const std::string> keys, base::Now now,
                                            const PlanSource& plans = {},
                                            const CountSource& counts = {}) const;
  /// On this host. Workers follow within a sync interval.
  void clear(std::string_view rule, std::string_view key, base::Now now);
  /// Charges and counts nothing.
  [[nodiscard]] Explanation explain(const Request& request, base::Now now,
                                    const PlanSource& plans = {},
                                    const CountSource& counts = {}) const;

  /// The counts, for saving and restoring them.
  limit::Limiter& limiter();
  /// Who is denied, banned or exempt.
  [[nodiscard]] AccessList& access() const;

  // For the thread that talks to Redis. A queued look-up also rings Fleet::wake().
  PlanLookups& plan_lookups();
  limit::Fleet& fleet();
  /// What the store calls a key that is written as for clear(). None for a local rule, and two
  /// where the text could be a key or the address that stands in for one.
  [[nodiscard]] std::vector<limit::Name> shared_names(std::string_view rule,
                                                      std::string_view key) const;

 private:
  std::unique_ptr<SharedState> shared_;
};

}  // namespace headgate::policy
