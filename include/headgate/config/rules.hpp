#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "headgate/base/limit_kinds.hpp"
#include "headgate/base/time.hpp"
#include "headgate/config/match.hpp"

// The sections `plans` and `rules`.
namespace headgate::config {

using base::Algorithm;
using base::Duration;
using base::Scope;

/// `count` per `period`. For open connections and requests in flight the period is zero.
struct Rate {
  uint64_t count = 0;
  Duration period{};
  bool monthly = false;  ///< Per UTC calendar month. `period` is then 31 days.
  bool operator==(const Rate&) const = default;
};

/// One entry of a list of limits. No two entries of a list have the same period.
struct Limit {
  Rate rate;
  std::optional<uint64_t> burst;
  std::optional<Algorithm> algorithm;  ///< None: the rule's.
};

struct Plan {
  std::string name;
  std::vector<Limit> limits;  ///< All must admit. Empty: unlimited.
};

struct Plans {
  enum class CountUnknownBy : uint8_t { ip, key };
  std::vector<Plan> limits;
  std::map<std::string, std::string> keys;  ///< API key to plan name.
  std::optional<KeyPart> from;              ///< The header or claim that names a plan.
  std::optional<std::string> default_plan;
  CountUnknownBy count_unknown_by = CountUnknownBy::ip;
  Duration cache = std::chrono::seconds(5);
};

enum class Count : uint8_t {
  requests,
  connections,
  open_connections,
  handshakes,
  packets,
  bytes,
  in_flight
};
enum class Action : uint8_t { reply, drop, reset };
enum class MissingKey : uint8_t { ip, skip, refuse };

struct Ban {
  uint32_t after = 0;
  Duration within{};
  Duration length{};
  bool global = false;  ///< On every host that shares the Redis prefix.
};

struct Cost {
  Match match;
  uint64_t cost = 1;
};

/// `enforce: 100%`, in hundredths of a percent.
constexpr uint32_t all_keys = 10'000;

struct Rule {
  std::string name;
  int line = 0;
  Count count = Count::requests;
  Match match;
  std::vector<Alternative> any_of;  ///< In place of `match`, which is then empty: one must hold.
  std::vector<Match> except;        ///< The rule does not apply where any of these holds.
  std::vector<KeyPart> key{KeyPart{}};
  bool ignore_case = false;  ///< In the values of the key.
  MissingKey missing_key = MissingKey::ip;
  std::vector<Limit> limits;  ///< All must admit. Empty: by the key's plan.
  Algorithm algorithm = Algorithm::token_bucket;
  std::optional<uint64_t> burst;  ///< None: the limit's own burst, or else its count.
  std::optional<uint64_t> queue;  ///< None: the limit's count.
  Duration max_delay = std::chrono::seconds(5);
  uint64_t cost = 1;
  std::vector<Cost> costs;     ///< The first that matches takes the place of `cost`.
  std::string cost_header;     ///< Lower case. Empty: none.
  Scope scope = Scope::local;  ///< As it takes effect: never global for a log or a leaky bucket.
  Action action = Action::reply;
  bool dry_run = false;
  uint32_t enforce = all_keys;  ///< The share of keys for which it is no dry run.
  std::optional<Ban> ban;
  std::vector<uint16_t> charge_on_status;
  bool reserve = false;  ///< Charge at admission, and refund when the status is another.
};

// How one of its limits, or of a plan's, works under a rule.
Algorithm algorithm_of(const Limit& limit, Algorithm of_rule);
uint64_t burst_of(const Limit& limit, const Rule& rule);  ///< What a new key has.
/// A dry run holds no request, not even for a round trip, so it cannot be exact.
Scope scope_of(const Limit& limit, const Rule& rule, bool is_dry_run);

/// It limits how many there are at a time, and not a rate.
bool is_concurrent(Count count);
/// It works only where the response, or its end, is reported.
bool needs_response(const Rule& rule);

}  // namespace headgate::config
