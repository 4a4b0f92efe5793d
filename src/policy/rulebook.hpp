#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "headgate/base/counter.hpp"
#include "headgate/limit/host.hpp"
#include "headgate/policy/policy.hpp"
#include "key_reader.hpp"
#include "matcher.hpp"
#include "plan_book.hpp"
#include "replies.hpp"

namespace headgate::policy {

/// One worker's counts for one rule.
struct alignas(64) RuleCounters {
  base::Counter matched;
  base::Counter refused;
  base::Counter delayed;
};

/// A rule's limit, or its limit under one plan.
struct Allowance {
  const limit::Quota* quota = nullptr;  ///< Null: unlimited.
  uint32_t reply_quota = Reply::no_quota;
};

struct CompiledRule {
  CompiledRule(const config::Rule& rule, const std::string& identity, RuleIndex& index);

  [[nodiscard]] const KeyReader& reader(Hit::Basis basis) const {
    return basis == Hit::Basis::address ? address_key : key;
  }

  std::vector<Allowance> allowances;         ///< One, or one for each plan.
  std::shared_ptr<RuleCounters[]> counters;  ///< One for each worker. A reload hands them on.
  uint32_t cost;
  bool by_plan;

  std::array<uint64_t, 2> salts;  ///< Both are for the key, and then for the address.
  std::array<limit::Name, 2> seeds;
  KeyReader key;
  KeyReader address_key;
  const config::Rule& settings;
  uint32_t id;  ///< Of the name.
};

/// All that the common request reads of a rule, in one cache line.
struct alignas(64) PlainRule {
  Allowance allowance;
  RuleCounters* counters = nullptr;
  uint32_t cost = 0;
  /// It has one limit and a fixed cost, is enforced, holds no request and needs no ticket.
  bool is_plain = false;
  bool bans = false;
  config::Action action = config::Action::reply;
};

/// One configuration, compiled. Nothing in it changes, so workers read it without a lock.
struct Rulebook {
  /// Takes over the counts of `earlier`. Throws base::BadInput.
  Rulebook(config::Config source, const Policy::Options& options, limit::Host& buckets,
           const Rulebook* earlier);

  [[nodiscard]] const CompiledRule* find_rule(std::string_view name) const;

  std::shared_ptr<const config::Config> config;
  uint64_t generation;
  bool has_store;
  base::PrefixSet trusted;
  std::vector<CompiledRule> rules;
  std::vector<PlainRule> plain_rules;  ///< One for each of `rules`.
  RuleIndex index;
  PlanBook plans;
  Replies replies;
  std::vector<PortUse> port_uses;
  std::vector<std::string> cost_headers;
  std::map<uint32_t, const CompiledRule*> banning_rules;  ///< By id.
  /// By the index of a quota, also of earlier rulebooks, since a ticket may be older than this one.
  std::map<uint16_t, std::vector<uint16_t>> charging_statuses;
};

}  // namespace headgate::policy
