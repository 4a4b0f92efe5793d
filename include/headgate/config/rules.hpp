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

/// `count` per `period`. For open connections the period is zero.
struct Rate {
  uint64_t count = 0;
  Duration period{};
  bool operator==(const Rate&) const = default;
};

struct Plan {
  std::string name;
  std::optional<Rate> limit;  ///< None: unlimited.
  std::optional<uint64_t> burst;
};

struct Plans {
  enum class CountUnknownBy : uint8_t { ip, key };
  std::vector<Plan> limits;
  std::map<std::string, std::string> keys;  ///< API key to plan name.
  std::optional<std::string> default_plan;
  CountUnknownBy count_unknown_by = CountUnknownBy::ip;
  Duration cache = std::chrono::seconds(5);
};

enum class Count : uint8_t { requests, connections, open_connections, handshakes, packets, bytes };
enum class Action : uint8_t { reply, drop, reset };
enum class MissingKey : uint8_t { ip, skip, refuse };

struct Ban {
  uint32_t after = 0;
  Duration within{};
  Duration length{};
  bool global = false;  ///< It holds on every host that shares the Redis prefix.
};

struct Rule {
  std::string name;
  int line = 0;
  Count count = Count::requests;
  Match match;
  std::vector<Alternative> any_of;  ///< In place of `match`, which is then empty: one must hold.
  std::vector<Match> except;        ///< The rule does not apply where any of these holds.
  std::vector<KeyPart> key{KeyPart{}};
  MissingKey missing_key = MissingKey::ip;
  std::optional<Rate> limit;  ///< None: by the key's plan.
  Algorithm algorithm = Algorithm::token_bucket;
  std::optional<uint64_t> burst;  ///< None: the plan's burst, or else the limit's count.
  std::optional<uint64_t> queue;  ///< None: the limit's count.
  Duration max_delay = std::chrono::seconds(5);
  uint64_t cost = 1;
  Scope scope = Scope::local;  ///< As it takes effect: never global for a log or a leaky bucket.
  Action action = Action::reply;
  bool dry_run = false;
  std::optional<Ban> ban;
  std::vector<uint16_t> charge_on_status;
};

}  // namespace headgate::config
