#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "headgate/base/address.hpp"
#include "headgate/config/config.hpp"

namespace headgate::policy {

/// HTTP requests only. A request that waits for Redis is counted once it has its verdict.
struct RequestTotals {
  uint64_t seen = 0;  ///< The sum of the others.
  uint64_t allowed = 0;
  uint64_t delayed = 0;
  uint64_t refused = 0;
};

/// How long HTTP requests were held: for Redis, a token's check and a rule's delay together. Those
/// that were not held are left out. A delay counts in full from the moment that it is given.
struct HeldTimes {
  static constexpr std::array bounds_ms{1, 5, 25, 100, 500, 1000, 5000};

  /// Each takes the times above the bound before it, up to its own. The last has no bound.
  std::array<uint64_t, bounds_ms.size() + 1> buckets{};
  std::chrono::microseconds sum{};
};

/// One rule's counts for the keys of one plan.
struct PlanStats {
  std::string name;
  uint64_t matched = 0;
  uint64_t refused = 0;
  uint64_t delayed = 0;
};

/// Kept across reloads while the name stays. A dry run counts what it would have done.
struct RuleStats {
  std::string name;
  config::Count count = config::Count::requests;
  bool dry_run = false;
  uint64_t matched = 0;
  uint64_t refused = 0;  ///< By this rule. Several rules can refuse one request.
  uint64_t delayed = 0;
  uint64_t dry_run_refused = 0;  ///< Those of `refused` that were only a dry run.
  std::vector<PlanStats> plans;  ///< By name. Empty unless it goes by plan.
};

struct NamedCount {
  std::string_view name;  ///< A constant in snake case, for JSON and metric labels.
  uint64_t value = 0;
};

/// Summed over the workers, from the start of the process.
struct Stats {
  RequestTotals requests;
  std::vector<RequestTotals> requests_by_worker;
  std::vector<RuleStats> rules;  ///< Those in force, in the order of the file.
  uint64_t keys = 0;
  uint64_t key_capacity = 0;
  uint64_t bans = 0;
  uint64_t ban_capacity = 0;
  /// Whatever overflowed, timed out or was left out. Always the same names, in the same order.
  std::vector<NamedCount> events;
  HeldTimes held;
};

/// Estimates over the last one to two minutes; exact while traffic is light and clients are few.
struct TopClient {
  base::Prefix client;  ///< An IPv4 address or an IPv6 /64.
  uint64_t requests = 0;
  uint64_t refused = 0;
};

struct TopKey {
  std::string key;  ///< Printable; secrets appear as the start of their SHA-256.
  uint64_t requests = 0;
  uint64_t refused = 0;  ///< By this rule, also in a dry run.
};

struct TopKeys {
  std::string rule;
  std::vector<TopKey> heaviest;
  std::vector<TopKey> most_refused;
};

struct Top {
  std::vector<TopClient> heaviest;
  std::vector<TopClient> most_refused;
  std::vector<TopKeys> rules;  ///< Those that have counted anything, in the order of the file.
};

}  // namespace headgate::policy
