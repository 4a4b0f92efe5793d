#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "headgate/base/hash.hpp"
#include "headgate/policy/decision.hpp"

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

enum class Block : uint8_t { none, denied, banned };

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

/// What the workers of one host share: the rules in force, the host's buckets, plans and bans.
class Policy {
 public:
  struct Options {
    unsigned workers = 1;
    base::Hasher hasher{0};
    bool stand_alone = false;  ///< Ignore `redis`: every scope counts as one host.
  };

  /// Throws base::BadInput for what only compiling the rules can find.
  Policy(config::Config config, const Options& options);

  Decider& decider(unsigned worker);

  /// All or nothing; throws base::BadInput. Does not wait for the workers.
  void reload(config::Config config);
};

}  // namespace headgate::policy
