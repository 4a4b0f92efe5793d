#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "headgate/base/counter.hpp"
#include "headgate/decide/stats.hpp"
#include "headgate/policy/policy.hpp"
#include "rendered_verdict.hpp"

namespace headgate::decide {

/// What tells Headgate that a request of HAProxy's is no longer in flight.
enum class EndReport : uint8_t {
  response,  ///< The start of its response, since no log line will follow.
  log_line,
  none,  ///< Its process is stopping and has closed its log, so it is not counted as in flight.
};

/// Tells a connection's calls apart, and comes back with the answer to one.
struct CallId {
  uint64_t stream = 0;   ///< SPOP's stream id.
  uint64_t frame = 0;    ///< SPOP's frame id.
  uint64_t request = 0;  ///< The module's id, or a hash of HAProxy's.
  EndReport end_report = EndReport::response;
  auto operator<=>(const CallId&) const = default;
};

/// A request, as a terminator describes it.
struct DescribedRequest {
  base::Address peer;  ///< The other end of the terminator's connection.
  uint16_t port = 0;
  std::string_view head;  ///< As HTTP/1.1 text.
};

/// Where a call's outcome goes. None of these may call Broker::ask().
class Caller {
 public:
  virtual ~Caller() = default;
  virtual void on_answer(const CallId& id, const RenderedVerdict& answer, base::Now now) = 0;
  /// The answer comes later, and within this time. It may be said more than once.
  virtual void on_pending(const CallId& /*id*/, base::Duration /*longest*/) {}
  virtual void on_alarm(const CallId& /*id*/) {}
};

/// Written by one thread, and read by any.
struct ThreadCounters {
  struct Verdicts {
    base::Counter allowed, delayed, refused;
  };
  std::array<Verdicts, protocol_count> requests;
  base::Counters<Event> events;
  base::Counter connections;
  base::Counter waiting;
  base::Counter open;
};

/// Stands between one thread's sessions and the policy: asks it about each call, and keeps the
/// calls that must wait for Redis or for a delay. It has no clock or socket.
class Broker {
 public:
  static constexpr size_t max_held_calls = 16384;
  static constexpr size_t max_held_bytes = 64 << 20;

  explicit Broker(policy::Decider& decider) : decider_(decider), writer_(decider) {}

  policy::Decider& decider() { return decider_; }
  ThreadCounters& counters() { return counters_; }
  [[nodiscard]] const ThreadCounters& counters() const { return counters_; }
  void count(Event event) { counters_.events[event].add(); }
  /// Whether a refusal since the last call may have earned a ban.
  bool take_strikes();

  /// The caller gets one answer, before this returns or from next_woken(). `id` must not be held.
  void ask(Caller& caller, Protocol protocol, const CallId& id, const DescribedRequest& call,
           base::Now now);
  /// Counts the event, and gives the refusal for a request that is malformed or oversized.
  RenderedVerdict unreadable(Event why);

  [[nodiscard]] bool has_room() const {
    return held_.size() < max_held_calls && held_bytes_ < max_held_bytes;
  }
  [[nodiscard]] bool holds(Caller& caller, const CallId& id) const {
    return !held_.empty() && held_.contains({&caller, id});
  }
  /// next_woken() will call on_alarm(). `id` must not be held.
  void set_alarm(Caller& caller, const CallId& id, base::Instant when);
  /// Forgets one held call, if there is one, or all of a caller's.
  void abandon(Caller& caller, const CallId& id);
  void abandon_all(Caller& caller);

  /// Goes on with one call whose wait is over, and returns its caller. Null if there is none.
  Caller* next_woken(base::Now now);
  [[nodiscard]] base::Instant next_deadline() const;

 private:
  using Key = std::pair<Caller*, CallId>;
  struct Held {
    std::optional<base::Instant> alarm;  // Without one, it waits for the policy.
    policy::WaitId wait = 0;
    uint32_t cookie = 0;
    Protocol protocol = Protocol::http;
    base::Address peer;
    uint16_t port = 0;
    std::string head;
  };
  using HeldCalls = std::map<Key, Held>;

  policy::Request request_of(const DescribedRequest& call);
  void conclude(const Key& key, Protocol protocol, const DescribedRequest& call,
                const policy::Decision& decision, base::Now now);
  Held take(HeldCalls::iterator place);

  policy::Decider& decider_;
  VerdictWriter writer_;
  http::RequestHead head_;
  ThreadCounters counters_;
  bool has_refused_ = false;
  std::optional<uint64_t> generation_;  // Of the rules that `can_ban_` is about.
  bool can_ban_ = false;

  HeldCalls held_;
  size_t held_bytes_ = 0;
  uint32_t next_cookie_ = 0;
  std::unordered_map<uint32_t, Key> by_cookie_;
  std::set<std::pair<base::Instant, Key>> alarms_;
};

}  // namespace headgate::decide
